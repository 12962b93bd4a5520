"""What late feedback, traces and each kind of arm cost, as ratios of speeds in processor time on one core.

Run `python -m benchmarks.studies`.
"""

import os
import time
from collections.abc import Callable
from typing import Any

from .timing import CAN_PIN, print_table, usable_cores

REPEATS = 5


def ratio(plain: Callable[[], int], other: Callable[[], int]) -> tuple[float, float]:
    """The best pulls a second of each work, which gives its pulls. The first turn of each compiles it."""
    speeds = []
    for work in (plain, other) * (1 + REPEATS):
        began = time.process_time()
        speeds.append(work() / (time.process_time() - began))
    return max(speeds[2::2]), max(speeds[3::2])


def main() -> None:
    if CAN_PIN:  # Before JAX starts any thread.
        os.sched_setaffinity(0, usable_cores()[:1])
    import numpy as np
    from scipy import stats

    import qmab_jax as qm

    def playing(policy: qm.Policy, bandit: Any, runs: int = 512, **options: Any) -> Callable[[], int]:
        if hasattr(policy, "delta"):
            return lambda: int(qm.identify(policy, bandit, budget=20_000, runs=runs, **options).samples.sum())
        return lambda: (
            runs * qm.simulate(policy, bandit, horizon=20_000, runs=runs, record=8, **options).horizon
        )

    levels, shifts = qm.problems.random(), np.linspace(0, 1, 10)
    normal, ucb1, qucb = qm.Gaussian(shifts, 1), qm.UCB1(), qm.QUCB(0.5)
    same = qm.Distributions([stats.norm(shift) for shift in shifts])
    heavy = qm.Distributions([stats.pareto(1.5, shift) for shift in shifts])
    data = qm.Resampled(np.random.default_rng(0).normal(shifts[:, None], 1, (10, 1_000)))
    changing = qm.Piecewise([levels, qm.problems.random(seed=1)], at=[10_000])
    rows = [
        ("delay=100", "prompt, 10 levels", 0.4, (policy, levels), {"delay": 100})
        for policy in (qucb, qm.KLQUCB(0.5), ucb1, qm.QLUCB(0.5, 0.02, 0.05), qm.QPAC(0.5, 0.02, 0.05))
    ]
    rows += [
        ("delay=100", "prompt, Gaussian", 0.4, (qucb, normal, 16), {"delay": 100}),
        ("batch=100", "prompt, 10 levels", None, (qucb, levels), {"batch": 100}),
        ("trace=True", "no trace", None, (qucb, levels), {"trace": True}),
    ]
    works = [
        (name, plain, aim, play[0], playing(*play), playing(*play, **options))
        for name, plain, aim, play, options in rows
    ]
    for name, plain, aim, policy, base, other, runs in [
        ("Distributions, normal", "Gaussian", 0.5, qucb, normal, same, 16),
        ("Distributions, normal", "Gaussian", 0.5, ucb1, normal, same, 512),
        ("Distributions, Pareto", "Gaussian", 0.5, ucb1, normal, heavy, 512),
        ("Resampled", "Gaussian", None, ucb1, normal, data, 512),
        ("Piecewise", "one piece", None, qucb, levels, changing, 512),
    ]:
        works.append((name, plain, aim, policy, playing(policy, base, runs), playing(policy, other, runs)))
    table = []
    for name, plain, aim, policy, *pair in works:
        before, after = ratio(*pair)
        figures = f"{before / 1e6:.1f}", f"{after / 1e6:.1f}", f"{after / before:.2f}", str(aim or "")
        table.append([type(policy).__name__, name, plain, *figures])
    print_table(["Policy", "With", "Against", "M pulls/s without", "With", "Ratio", "Aim"], table)


if __name__ == "__main__":
    main()
