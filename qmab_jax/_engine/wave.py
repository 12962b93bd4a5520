"""Drives one wave of runs from the host, in calls short enough for a progress bar and Ctrl-C."""

import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from .._base.lanes import padded
from .._base.noise import seed_words
from . import programs
from .batching import pulls_of
from .compiling import compiled
from .job import Job, Outcome
from .programs import AT_LIMIT, CHOSE_NOTHING, GOING, STOPPED

_CALL_SECONDS = 0.1
_FEWEST_ROUNDS = 64
_LARGE_WAVE_BYTES = 2**23
_IDLE = -1


class Wave:
    """Plays the job's runs at `positions`, and writes what they did into `outcome`.

    `report` hears of the pulls done since it was last called, and may raise to end the work.
    """

    def __init__(
        self, job: Job, positions: range, outcome: Outcome, device: Any, report: Callable[[int], None]
    ) -> None:
        self._job, self._outcome, self._device, self._report = job, outcome, device, report
        self._span = slice(positions.start, positions.stop)
        self._capacity = job.capacity
        self._tiles = -(-len(positions) // job.tiling.width)
        self._rounds = 0
        self._reported = 0

        lane = np.arange(np.prod(job.tiling), dtype=np.int32).reshape(job.tiling)
        self._occupant = np.where(lane < len(positions), positions.start + lane, _IDLE)
        runs = np.where(self._occupant == _IDLE, _IDLE, job.runs.start + self._occupant).astype(np.int32)
        problems = lane * (job.bandit._problems is not None)
        source = job.bandit._source(np.asarray(positions))
        # Every wave's tables have one size, whatever its share of the problems, and so one program.
        room = lane.size / len(positions) if job.bandit._problems else 0
        source = jax.tree.map(
            lambda table: padded(table, round(table.size * room)) if table.ndim == 1 else table, source
        )
        self._policy, self._source = jax.device_put((job.policy, source), device)
        self._options = programs.Options(job.traits._replace(state_bytes=0), job.bandit._rewards_need_checks)
        arguments = (self._policy, seed_words(job.seed), runs, problems)
        self._lanes = compiled(programs.start, arguments, device, (self._options,))(*arguments)
        self._compile()

    def play(self) -> None:
        if self._job.traits.in_step:
            self._play_in_step()
        else:
            for index, limit in enumerate(self._job.steps.tolist()):
                self._play_apart(index, limit)
        self._progress(len(self._outcome.best[self._span]) * int(self._job.steps[-1]))
        if not self._job.wants_best:  # In a simulation, the pulls after stopping need rewards too.
            self._check_supply(self._outcome.pulls[self._span, -1])

    def _call(self, program: Callable[..., Any], *arguments: Any) -> Any:
        return compiled(program, arguments, self._device)(*arguments)

    def _compile(self) -> None:
        arguments = (self._lanes, self._policy, self._source, programs.call_order(0))
        self._program = compiled(programs.advance, arguments, self._device, (self._options,), reuse=True)
        # A call may copy a large state. If that passed for the rounds' cost, calls would shrink to one.
        large = sum(leaf.nbytes for leaf in jax.tree.leaves(self._lanes)) > _LARGE_WAVE_BYTES
        self._overhead = self._timed_call() if large else 0.0
        self._rounds_a_call = 1 if large else _FEWEST_ROUNDS

    def _timed_call(self, *span: int) -> float:
        began, order = time.perf_counter(), programs.call_order(self._tiles, *span)
        self._lanes = self._program(self._lanes, self._policy, self._source, order)
        self._lanes.status.block_until_ready()
        return time.perf_counter() - began

    def _advance(self, rounds: int, *span: int) -> None:
        seconds = max(self._timed_call(*span) - self._overhead, 1e-6)
        affordable = rounds * max(_CALL_SECONDS, 4 * self._overhead) / seconds
        self._rounds_a_call = max(1, int(min(affordable, max(8 * rounds, self._rounds_a_call))))
        self._rounds += rounds
        if self._job.bandit._rewards_need_checks and self._fetch(self._lanes.bad_reward).any():
            raise ValueError(
                f"an arm gave a reward that is NaN, infinite or outside the scale {self._job.bandit.scale}"
            )
        if self._job.bandit._rewards_an_arm is not None:
            self._check_supply(self._fetch(pulls_of(self._lanes.state)))

    def _fetch(self, leaf: jax.Array) -> np.ndarray:
        """A host copy of the occupied lanes, runs first."""
        return np.moveaxis(np.asarray(leaf)[: self._tiles], -1, 1)[self._occupant[: self._tiles] != _IDLE]

    def _progress(self, done: int) -> None:
        self._report(done - self._reported)
        self._reported = done

    def _check_supply(self, pulls: np.ndarray) -> None:
        bandit = self._job.bandit
        if bandit._rewards_an_arm is not None and pulls.max(initial=0) > bandit._rewards_an_arm:
            arm = bandit.arms[pulls.max(axis=0).argmax()]
            raise ValueError(
                f"the Replay ran out: arm {arm!r} was pulled more often than its "
                f"{bandit._rewards_an_arm:,} rewards allow"
            )

    def _refuse_choice(self) -> None:
        raise ValueError(f"{type(self._job.given).__name__}.select chose no arm, or one that does not exist")

    def _play_in_step(self) -> None:
        steps, pulls, index = self._job.steps, self._outcome.pulls[self._span], 0
        while index < len(steps):
            ahead = steps[index : index + programs.STOPS_A_CALL].tolist()
            end = min(self._rounds + self._rounds_a_call, ahead[-1])
            stops = [step for step in ahead if step < end] + [end]
            self._advance(end - self._rounds, len(stops), self._rounds, *stops)
            if reached := len(stops) - (end not in ahead):
                recorded = np.asarray(self._lanes.recorded)[: self._tiles, :reached]
                by_run = np.moveaxis(recorded, -1, 1).reshape(-1, reached, pulls.shape[-1])
                pulls[:, index : index + reached] = by_run[: len(pulls)]
                del recorded, by_run  # A view of a buffer would keep the next call from reusing it.
                index += reached
            self._progress(len(pulls) * self._rounds)
        if (pulls[:, -1].sum(-1) != steps[-1]).any():
            self._refuse_choice()
        if self._job.wants_best:
            self._outcome.best[self._span] = self._inspect()[0]

    def _inspect(self) -> list[np.ndarray]:
        return [
            self._fetch(leaf)
            for leaf in self._call(programs.inspect, self._lanes, self._policy, np.int32(self._tiles))
        ]

    def _play_apart(self, index: int, limit: int) -> None:
        while self._tiles:
            room = limit if self._capacity is None else min(limit, self._capacity)
            # Look in often while runs are young, so that finished ones soon give up their lanes.
            rounds = min(self._rounds_a_call, max(_FEWEST_ROUNDS, self._rounds // 6))
            self._advance(rounds, rounds, room)
            status, t = self._fetch(self._lanes.status), self._fetch(self._lanes.t)
            if (status == CHOSE_NOTHING).any():
                self._refuse_choice()
            unfinished, horizon = status != STOPPED, int(self._job.steps[-1])
            self._progress(
                (self._span.stop - self._span.start - int(unfinished.sum())) * horizon
                + int(t[unfinished].sum())
            )
            resting = not (status == GOING).any()
            if resting and room < limit and (status == AT_LIMIT).any():
                self._grow(room)
            elif resting or -(-unfinished.sum() // self._job.tiling.width) <= self._tiles * 0.85:
                self._record(index, limit, status, t, resting)
                if resting:
                    return

    def _grow(self, capacity: int) -> None:
        policy, self._capacity = self._job.grown(capacity)
        self._policy = jax.device_put(policy, self._device)
        self._lanes = self._call(programs.enlarge, self._lanes, self._policy)
        self._compile()

    def _record(self, index: int, limit: int, status: np.ndarray, t: np.ndarray, at_limit: bool) -> None:
        """Write down the stopped runs, and free their lanes. At a limit, write down the rest too."""
        outcome, runs = self._outcome, self._occupant[self._occupant != _IDLE]
        (best, wanted), pulls = self._inspect(), self._fetch(pulls_of(self._lanes.state))
        done = status == STOPPED
        if ((best[done] < 0) | (best[done] >= pulls.shape[1])).any():
            raise ValueError(
                f"{type(self._job.given).__name__}.verdict stopped on an arm that does not exist"
            )
        outcome.best[runs] = best
        outcome.samples[runs[done]], outcome.stopped[runs[done]] = t[done], True
        outcome.pulls[runs[done], index:] = pulls[done, None]
        outcome.pulls[runs[done], index:, best[done]] += (self._job.steps[index:] - t[done, None]).astype(
            np.int32
        )
        if at_limit:
            # The limit falls inside the next round, whose first pulls count towards it.
            begun = (pulls + (wanted & (wanted.cumsum(-1) <= (limit - t)[:, None])))[~done]
            self._check_supply(begun)
            outcome.pulls[runs[~done], index] = begun
        self._occupant[self._occupant != _IDLE] = np.where(done, _IDLE, runs)
        self._pack()

    def _pack(self) -> None:
        """Move the runs of the last tiles into the free lanes of the first."""
        occupied = self._occupant != _IDLE
        tiles = -(-int(occupied.sum()) // self._job.tiling.width)
        from_tile, from_lane = np.nonzero(occupied[tiles:])
        from_tile, self._tiles = from_tile + tiles, tiles
        if len(occupied) == 1:  # Other waves go on even with nothing to move, so that no later call compiles.
            return
        to_tile, to_lane = (axis[: len(from_tile)] for axis in np.nonzero(~occupied[:tiles]))
        self._occupant[to_tile, to_lane] = self._occupant[from_tile, from_lane]
        self._occupant[tiles:] = _IDLE
        moves = np.zeros((occupied.size // 2, 4), np.uint32)
        moves[: len(from_tile)] = np.stack([from_tile, from_lane, to_tile, to_lane], axis=1)
        arguments = (self._lanes, np.int32(len(from_tile)), moves)
        self._lanes = compiled(programs.move, arguments, self._device, reuse=True)(*arguments)
