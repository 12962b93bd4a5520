"""What a sweep costs beside `simulate`, in time and in memory: `python -m benchmarks.sweep [--small]`.

The sweep's time covers everything: checks, shards, merging, the summary and the plots.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import qmab_jax as qm

TAUS = [0.25, 0.5]
MEMORY_SHARD_RUNS = 2_048


def study(horizon: int, runs: int) -> dict[str, Any]:
    policy, problem = {"name": "QUCB", "tau": TAUS}, {"name": "random", "arms": 10, "levels": 10}
    return {"horizon": horizon, "runs": runs, "policy": [policy], "problem": [problem]}


def simulate(horizon: int, runs: int) -> None:
    qm.simulate(qm.grid(qm.QUCB, tau=TAUS), qm.problems.random(runs), horizon=horizon, runs=runs)


def sweep(horizon: int, runs: int, folder: str | None, shard_runs: int | None = None) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as out:
        qm.sweep(study(horizon, runs), out, shard_runs=shard_runs).close()


def seconds(function: Callable[..., None], *arguments: Any) -> tuple[float, float]:
    """On the clock, and of CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    function(*arguments)
    return time.perf_counter() - wall, time.process_time() - cpu


def compare_speed(horizon: int, runs: int, repeats: int, folder: str | None) -> None:
    pulls = len(TAUS) * horizon * runs
    print(f"QUCB at {len(TAUS)} values of tau, {runs:,} runs of {horizon:,} pulls: {pulls:.1e} pulls")
    sweep(100, 10, folder)  # Compiles and imports, for both.
    turns = [
        (seconds(simulate, horizon, runs), seconds(sweep, horizon, runs, folder)) for _ in range(repeats)
    ]
    direct, swept = (min(times) for times in zip(*turns, strict=True))
    for name, (wall, cpu) in (("simulate", direct), ("sweep", swept)):
        print(f"  {name:<9}{wall:7.1f} s{cpu:8.1f} CPU s{pulls / wall / 1e6:8.1f} million pulls a second")
    by_clock, by_cpu = direct[0] / swept[0], direct[1] / swept[1]
    print(f"  The sweep keeps {by_clock:.0%} of the speed, and {by_cpu:.0%} by CPU time.")


def peak_bytes(shards: int, folder: str | None) -> int:
    sweep(200, shards // len(TAUS) * MEMORY_SHARD_RUNS, folder, MEMORY_SHARD_RUNS)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def compare_memory(shard_counts: tuple[int, int], folder: str | None) -> None:
    print(f"Peak resident memory of a fresh process, with {MEMORY_SHARD_RUNS:,} runs a shard")
    for shards in shard_counts:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            peak = pool.submit(peak_bytes, shards, folder).result()
        with tempfile.TemporaryDirectory(dir=folder) as out:
            plan = qm.sweep(study(200, shards // len(TAUS) * MEMORY_SHARD_RUNS), out, dry_run=True)
        result = plan["result_bytes"] / 2**20
        print(f"  {shards:4} shards{peak / 2**20:7.0f} MiB, for a result of {result:,.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="10^9 pulls in place of 10^10, and fewer shards")
    parser.add_argument(
        "--horizon", type=int, default=100_000, help="a shorter one stores more for each pull"
    )
    parser.add_argument(
        "--repeats", type=int, default=1, help="time each this often, in turn, and keep the best"
    )
    parser.add_argument("--folder", help="where the sweeps write; by default the temporary folder")
    options = parser.parse_args()
    # A child inherits its parent's peak, so this comes while the parent is still small.
    compare_memory((8, 32) if options.small else (20, 400), options.folder)
    runs = (10**9 if options.small else 10**10) // (len(TAUS) * options.horizon)
    compare_speed(options.horizon, runs, options.repeats, options.folder)


if __name__ == "__main__":
    main()
