"""Each policy's speed through `simulate` or `identify`, as a ratio to a tuned baseline in the same run.

python -m benchmarks.speed [WORK ...] [--repeats N]
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .timing import CAN_PIN, best_speeds, on_cores, print_table, run_pinned, timed, usable_cores

RUNS, HORIZON, BUDGET = 2_048, 20_000, 10**6
TAU, EPSILON, DELTA, BETA = 0.5, 0.05, 0.05, 0.85
WORKS = ["qucb", "ucb1", "qpac", "qlucb", "fractional", "fractional-gaussian", "klqucb", "thompson"]
SMPYBANDITS = Path(__file__).parent.parent / ".venv-smpybandits" / "bin" / "python"


class Work(NamedTuple):
    """Each function does some pulls and says how many."""

    ours: Callable[[], int]
    baselines: dict[str, tuple[Callable[[], int], float]]  # With the ratio to reach.


def work_named(name: str) -> Work:
    import jax

    import qmab_jax as qm

    from . import baselines

    _ = qm.simulate  # Loads its libraries, which the first call's time should leave out.
    problems, tasks = qm.problems.random(RUNS), qm.problems.gaussian(RUNS)
    cdfs, rng = problems.probabilities.cumsum(-1), np.random.default_rng(0)
    means, values, task_means = np.linspace(0.05, 0.95, 10), np.array(problems.scale.values), tasks.means()

    def simulated(policy: Any, bandit: Any = problems, horizon: int = HORIZON, runs: int = RUNS) -> Any:
        return lambda: int(qm.simulate(policy, bandit, horizon=horizon, runs=runs).pulls[:, -1].sum())

    def identified(policy: Any) -> Any:
        return lambda: int(qm.identify(policy, problems, budget=BUDGET, runs=RUNS).samples.sum())

    def looped(play: Callable[[int], np.ndarray], runs: int) -> Any:
        return lambda: sum(int(play(run).sum()) for run in range(runs))

    match name:
        case "qucb":
            numba = looped(lambda run: baselines.qucb_pulls(cdfs[run], TAU, HORIZON), 512)
            chances, key = problems.probabilities[0], jax.random.key(0)
            plain = looped(lambda _: baselines.plain_jax_qucb_pulls(chances, TAU, 1_000, RUNS, key), 1)
            return Work(simulated(qm.QUCB(TAU)), {"numba": (numba, 2), "plain vmap(scan)": (plain, 10)})
        case "ucb1":
            numba = looped(lambda _: baselines.ucb1_pulls(means, HORIZON), 512)
            batched = looped(lambda _: baselines.numpy_ucb1_pulls(means, 2_000, RUNS, rng), 1)
            return Work(
                simulated(qm.UCB1(), qm.Bernoulli(means)), {"numba": (numba, 4), "NumPy": (batched, 15)}
            )
        case "qpac":
            numba = looped(lambda run: baselines.qpac_pulls(cdfs[run], TAU, EPSILON, DELTA, BUDGET), 1_024)
            return Work(identified(qm.QPAC(TAU, EPSILON, DELTA)), {"numba": (numba, 1)})
        case "qlucb":
            tables = baselines.threshold_tables(10, TAU, EPSILON, DELTA, BUDGET // 10)
            numba = looped(
                lambda run: baselines.qlucb_pulls(cdfs[run], TAU, EPSILON, *tables, BUDGET // 10), RUNS
            )
            return Work(identified(qm.QLUCB(TAU, EPSILON, DELTA)), {"numba": (numba, 1)})
        case "fractional":
            numba = looped(
                lambda run: baselines.fractional_finite_pulls(cdfs[run], values, BETA, HORIZON), 512
            )
            return Work(simulated(qm.FractionalMoments(BETA), runs=1_024), {"numba": (numba, 1.5)})
        case "fractional-gaussian":
            numba = looped(
                lambda run: baselines.fractional_gaussian_pulls(task_means[run], np.ones(10), BETA, 1_000),
                1_024,
            )
            return Work(simulated(qm.FractionalMoments(BETA), tasks, 1_000, 1_024), {"numba": (numba, 1.5)})
        case "klqucb":
            numba = looped(lambda run: baselines.klqucb_pulls(cdfs[run], TAU, HORIZON), 256)
            return Work(simulated(qm.KLQUCB(TAU), runs=512), {"numba": (numba, 1)})
        case _:
            numba = looped(lambda run: baselines.thompson_pulls(cdfs[run], TAU, 0.2, HORIZON, rng), 128)
            return Work(simulated(qm.QuantileThompson(TAU), runs=128), {"numba": (numba, 1)})


def on_two_cores_and_one(name: str, repeats: int) -> list[float]:
    work, cores = work_named(name).ours, usable_cores()
    work()
    # A shared host leaves both cores in peace less often than one, so this takes more turns.
    return best_speeds([on_cores(cores, work), on_cores(cores[:1], work)], 3 * repeats)


def measure(name: str, repeats: int) -> dict[str, Any]:
    work = work_named(name)
    first_seconds, pulls = timed(work.ours)
    baselines = [baseline for baseline, _ in work.baselines.values()]
    for baseline in baselines:
        baseline()
    ours, *others = best_speeds([work.ours, *baselines], repeats)
    against = {
        label: (speed, target)
        for (label, (_, target)), speed in zip(work.baselines.items(), others, strict=True)
    }
    return {"ours": ours, "compiling": first_seconds - pulls / ours, "against": against}


def row(name: str, ours: float, label: str, other: float, target: float, compiling: str = "") -> list[str]:
    ratio = ours / other
    figures = [f"{ours / 1e6:.3g}", label, f"{other / 1e6:.3g}", f"{ratio:,.2f}", f"{target:,g}"]
    return [name, *figures, "yes" if ratio >= target else "no", compiling]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("works", nargs="*", metavar="WORK", help=", ".join(WORKS))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--child", choices=["cores", "baselines"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in set(options.works) - set(WORKS):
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
    for name in options.works or WORKS:
        found = child(1, name, "baselines")
        if name == "ucb1" and SMPYBANDITS.exists():
            script = str(Path(__file__).parent / "baselines" / "smpybandits_ucb1.py")
            found["against"]["SMPyBandits"] = (
                run_pinned(1, script, python=str(SMPYBANDITS))["pulls_per_second"],
                2_000,
            )
        for label, (speed, target) in found["against"].items():
            rows.append(row(name, found["ours"], label, speed, target, f"{found['compiling']:.1f}"))
        if name == "qucb" and CAN_PIN and len(usable_cores()) > 1:
            two, one = child(2, name, "cores")
            rows.append(row("qucb, two cores", two, "one core", one, 1.7))
    print_table(
        ["Work", "M pulls/s", "Baseline", "M pulls/s", "Ratio", "Target", "Met", "Compiling, s"], rows
    )


if __name__ == "__main__":
    main()
