"""Each policy's speed through `simulate` or `identify`, as a ratio to a tuned baseline in the same run.

python -m benchmarks.speed [WORK ...] [--repeats N]
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from . import baselines as loops
from .timing import CAN_PIN, best_speeds, on_cores, print_table, run_pinned, timed, usable_cores
from .works import BETA, BUDGET, CHANCES, DELTA, EPSILON, HORIZON, MEANS, PROBLEMS, TASKS, TAU, WORKS, Work

SMPYBANDITS = Path(__file__).parent.parent / ".venv-smpybandits" / "bin" / "python"

Against = dict[str, tuple[Work, float]]  # Each baseline, with the ratio to reach.


def looped(runs: int, play: Callable[[int], np.ndarray]) -> Work:
    return lambda: sum(int(play(run).sum()) for run in range(runs))


def numba(target: float, runs: int, play: Callable[[int], np.ndarray]) -> Against:
    return {"numba": (looped(runs, play), target)}


def baselines() -> dict[str, Against]:
    cdfs, rng, ones = PROBLEMS.probabilities.cumsum(-1), np.random.default_rng(0), np.ones(10)
    values, task_means, most = np.array(PROBLEMS.scale.values), TASKS.means(), BUDGET // 10
    qlucb, thrifty = (
        (TAU, EPSILON, *tables(10, TAU, EPSILON, DELTA, most), most)
        for tables in (loops.threshold_tables, loops.thrifty_tables)
    )

    def qucb(target: float, runs: int = 256, horizon: int = HORIZON) -> Against:
        return numba(target, runs, lambda run: loops.qucb_pulls(cdfs[run], TAU, horizon))

    def ucb1(target: float) -> Against:
        return numba(target, 512, lambda _: loops.ucb1_pulls(CHANCES, HORIZON))

    def gaussian(target: float, runs: int, loop: Any, *arguments: Any) -> Against:
        return numba(target, runs, lambda _: loop(MEANS, ones, *arguments, rng))

    def plain_jax(_: int) -> np.ndarray:
        return loops.plain_jax_qucb_pulls(PROBLEMS.probabilities[0], TAU, 500, 2_048, jax.random.key(0))

    in_numpy = looped(1, lambda _: loops.numpy_ucb1_pulls(CHANCES, 2_000, 2_048, rng))
    return {
        "qucb": qucb(5) | {"plain vmap(scan)": (looped(1, plain_jax), 10)},
        "qucb-1-run": qucb(0.35, 1, 2 * 10**6),
        "qucb-5-runs": qucb(0.35, 5, 10**6),
        "ucb1": ucb1(4) | {"NumPy": (in_numpy, 15)},
        "klqucb": numba(1, 128, lambda run: loops.klqucb_pulls(cdfs[run], TAU, HORIZON)),
        "thompson": numba(1, 64, lambda run: loops.thompson_pulls(cdfs[run], TAU, 0.2, HORIZON, rng)),
        "imed": numba(1, 256, lambda run: loops.imed_pulls(cdfs[run], TAU, HORIZON)),
        "fractional": numba(
            1.5, 256, lambda run: loops.fractional_finite_pulls(cdfs[run], values, BETA, HORIZON)
        ),
        "qpac": numba(1, 1_024, lambda run: loops.qpac_pulls(cdfs[run], TAU, EPSILON, DELTA, BUDGET)),
        "qlucb": numba(1.5, 2_048, lambda run: loops.qlucb_pulls(cdfs[run], *qlucb)),
        "thrifty": numba(1.5, 2_048, lambda run: loops.thrifty_pulls(cdfs[run], *thrifty)),
        "qucb-gaussian": gaussian(1, 64, loops.qucb_gaussian_pulls, TAU, 10**4),
        "qucb-gaussian-long": gaussian(2, 8, loops.qucb_gaussian_pulls, TAU, 10**5),
        "imed-gaussian": gaussian(1, 64, loops.imed_gaussian_pulls, TAU, 10**4),
        "fractional-gaussian": numba(
            1.5, 1_024, lambda run: loops.fractional_gaussian_pulls(task_means[run], ones, BETA, 1_000)
        ),
        "qpac-gaussian": gaussian(1, 8, loops.qpac_gaussian_pulls, TAU, EPSILON, DELTA, BUDGET),
        "qlucb-gaussian": gaussian(1, 64, loops.qlucb_gaussian_pulls, *qlucb),
        "thrifty-gaussian": gaussian(1, 64, loops.thrifty_gaussian_pulls, *thrifty),
        "own-qucb": qucb(2) | {"the built-in": (WORKS["qucb"], 0.85)},
        "own-ucb1-gaussian": {"the built-in": (WORKS["ucb1-gaussian"], 0.7)},
        "own-arrays-qucb": qucb(1),
        "own-arrays-ucb1": ucb1(1),
    }


def on_two_cores_and_one(name: str, repeats: int) -> list[float]:
    work, cores = WORKS[name], usable_cores()
    work()
    # A shared host leaves both cores in peace less often than one, so this takes more turns.
    return best_speeds([on_cores(cores, work), on_cores(cores[:1], work)], 3 * repeats)


def measure(name: str, repeats: int) -> dict[str, Any]:
    against = baselines()[name]
    works = [WORKS[name], *(baseline for baseline, _ in against.values())]
    for work in works:
        timed(work)
    ours, *others = best_speeds(works, repeats, time.process_time)
    pairs = zip(against.items(), others, strict=True)
    return {"ours": ours, "against": {label: (speed, target) for (label, (_, target)), speed in pairs}}


def row(name: str, ours: float, label: str, other: float, target: float) -> list[str]:
    ratio = ours / other
    figures = [f"{ours / 1e6:.3g}", label, f"{other / 1e6:.3g}", f"{ratio:,.2f}", f"{target:,g}"]
    return [name, *figures, "yes" if ratio >= target else "no"]


def main() -> None:
    names = list(baselines())
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("works", nargs="*", metavar="WORK", help=", ".join(names))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--child", choices=["cores", "baselines"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in set(options.works) - set(names):
        parser.error(f"unknown work {name!r}")
    if options.child:
        task = measure if options.child == "baselines" else on_two_cores_and_one
        print(json.dumps(task(options.works[0], options.repeats)))
        return

    def child(cores: int, name: str, mode: str) -> Any:
        return run_pinned(
            cores, "-m", "benchmarks.speed", name, f"--repeats={options.repeats}", f"--child={mode}"
        )

    rows = []
    for name in options.works or names:
        found = child(1, name, "baselines")
        if name == "ucb1" and SMPYBANDITS.exists():
            script = str(Path(__file__).parent / "baselines" / "smpybandits_ucb1.py")
            speed = run_pinned(1, script, python=str(SMPYBANDITS))["pulls_per_second"]
            found["against"]["SMPyBandits"] = (speed, 2_000)
        rows += [row(name, found["ours"], label, *figures) for label, figures in found["against"].items()]
        if name == "qucb" and CAN_PIN and len(usable_cores()) > 1:
            two, one = child(2, name, "cores")
            rows.append(row("qucb, two cores", two, "one core", one, 1.7))
    print_table(["Work", "M pulls/s", "Baseline", "M pulls/s", "Ratio", "Target", "Met"], rows)


if __name__ == "__main__":
    main()
