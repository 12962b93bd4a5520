"""Spreads waves of runs over the cores, or over the local accelerators."""

import contextlib
import itertools
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from .job import Job, Outcome
from .wave import Wave

Progress = Callable[[int], Any]

_QUIET_SECONDS = 3  # Shorter work shows no progress bar.
_WORTHWHILE_WAVE_PULLS = 2**21  # Starting a wave takes a few milliseconds.


def local_devices() -> list[Any]:
    """Every local device of the default backend, or the one that `jax.default_device` names."""
    chosen = jax.default_device.value
    return jax.local_devices(backend=chosen) if chosen is None or isinstance(chosen, str) else [chosen]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def progress_bar(pulls: int, label: str, may_stop: bool = False) -> Iterator[Progress]:
    """A bar on standard error, which appears only if the work lasts.

    A run that stops counts for all the pulls that it might have made, so then the bar shows only a share.
    """
    watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    timing = {"delay": _QUIET_SECONDS, "mininterval": 0.2 if watched else 10, "maxinterval": 60}
    layout = "{l_bar}{bar}| [{elapsed}<{remaining}]" if may_stop else None
    bar = None

    def advance(done: int) -> None:
        nonlocal bar
        if bar is None:  # Its clock starts after compiling, which would spoil the estimate.
            bar = tqdm(
                total=pulls,
                initial=done,
                desc=label,
                unit=" pulls",
                unit_scale=True,
                leave=False,
                bar_format=layout,
                **timing,
            )
        else:
            bar.update(done)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()


def _tiles_a_wave(job: Job, workers: int) -> Iterator[int]:
    left = -(-len(job.runs) // job.tiling.width)
    waves = min(left, workers * -(-left // (job.tiling.tiles * workers)))
    if not job.traits.in_step or workers == 1:  # Even shares: each wave has to wait for its slowest run.
        yield from (left * (wave + 1) // waves - left * wave // waves for wave in range(waves))
        return
    # Cores differ in speed. With ever smaller waves they still finish together.
    worthwhile = -(-_WORTHWHILE_WAVE_PULLS // (job.tiling.width * int(job.steps[-1])))
    fewest = min(worthwhile, -(-left // waves))
    while left > 0:
        tiles = min(job.tiling.tiles, max(fewest, left * 2 // (3 * workers)))
        yield tiles
        left -= tiles


def _waves(job: Job, workers: int) -> list[range]:
    """The job's runs, in whole tiles."""
    ends = itertools.accumulate(
        (tiles * job.tiling.width for tiles in _tiles_a_wave(job, workers)), initial=0
    )
    return [range(first, min(last, len(job.runs))) for first, last in itertools.pairwise(ends)]


def play(
    jobs: Sequence[Job], devices: Sequence[Any], progress: Progress, threads: int | None = None
) -> Outcome:
    """Play jobs of one shape. The outcome's arrays have a leading axis of jobs."""
    first = jobs[0]
    shape = (len(jobs), len(first.runs))
    outcome = Outcome(
        pulls=np.zeros((*shape, len(first.steps), len(first.bandit.arms)), np.int32),
        best=np.zeros(shape, np.int32),
        samples=np.full(shape, first.steps[-1], np.int64),
        stopped=np.zeros(shape, bool),
    )
    workers = len(devices)
    if devices[0].platform == "cpu":
        workers = min(threads or max(cores(), workers), *(job.waves_at_once for job in jobs))
    waiting: queue.SimpleQueue[tuple[int, range]] = queue.SimpleQueue()
    for number, job in enumerate(jobs):
        for positions in _waves(job, workers):
            waiting.put((number, positions))
    cancelled, reporting = threading.Event(), threading.Lock()

    def report(pulls: int) -> None:
        if cancelled.is_set():
            raise CancelledError
        with reporting:
            progress(pulls)

    def work(device: Any) -> None:
        with contextlib.suppress(queue.Empty):
            while not cancelled.is_set():
                number, positions = waiting.get_nowait()
                Wave(
                    jobs[number], positions, Outcome(*(array[number] for array in outcome)), device, report
                ).play()

    workers = min(workers, waiting.qsize())
    with ThreadPoolExecutor(workers, thread_name_prefix="qmab") as pool:
        try:
            pending = {pool.submit(work, devices[worker % len(devices)]) for worker in range(workers)}
            while pending:  # A timed wait lets Ctrl-C through on every system.
                done, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            cancelled.set()
    return outcome
