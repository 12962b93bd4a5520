"""How time and memory grow with the size of the work, on one core.

python -m benchmarks.growth [POLICY ...]
"""

import json
import resource
import subprocess
import sys
from typing import Any

from .timing import print_table, run_pinned, timed

BASE = {"runs": 256, "arms": 10, "levels": 10, "horizon": 2_000}
FINITE = ["QUCB", "UCB1", "KLQUCB", "QuantileThompson", "FractionalMoments", "QPAC", "QLUCB"]
CONTINUOUS = ["QUCB", "QPAC", "QLUCB"]


def _policy(name: str) -> Any:
    import qmab_jax as qm

    # At ε = 0 on identical arms the identification rules never stop, so that every pull is a real one.
    arguments = {"UCB1": (), "FractionalMoments": (), "QPAC": (0.5, 0, 0.05), "QLUCB": (0.5, 0, 0.05)}
    return getattr(qm, name)(*arguments.get(name, (0.5,)))


def _seconds(name: str, bandit: Any, runs: int, horizon: int, repeats: int = 3) -> tuple[float, float]:
    """Of the first call, and of the best later one."""
    import qmab_jax as qm

    times = [
        timed(lambda: qm.simulate(_policy(name), bandit, horizon=horizon, runs=runs))[0]
        for _ in range(1 + repeats)
    ]
    return times[0], min(times[1:])


def _finite(
    name: str, runs: int, arms: int, levels: int, horizon: int, repeats: int = 3
) -> tuple[float, float]:
    import qmab_jax as qm

    bandit = qm.problems.random(arms=arms, levels=levels)
    if hasattr(_policy(name), "delta"):  # Identical arms whose CDF meets τ exactly.
        bandit = qm.Categorical([[1] * levels] * arms)
    return _seconds(name, bandit, runs, horizon, repeats)


def measure(name: str) -> list[str]:
    import qmab_jax as qm

    if name == "memory":
        qm.simulate(qm.QUCB(0.5), qm.problems.random(), horizon=1_000, runs=100_000)
        unit = 1e9 if sys.platform == "darwin" else 1e6
        return [f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit:.2f}"]
    base = _finite(name, **BASE)[1]
    cells = [f"{_finite(name, **BASE | {size: 10 * BASE[size]})[1] / base:.1f}" for size in BASE]
    for size in ("arms", "levels"):
        first, later = _finite(name, **BASE | {size: 1_000, "runs": 1, "horizon": 1_000}, repeats=1)
        cells.append(f"{first - later:.1f}")
    if name not in CONTINUOUS:
        return [*cells, ""]
    short, long = (_seconds(name, qm.Uniform([0] * 10, 1), 16, horizon, 1)[1] for horizon in (10**4, 10**5))
    return [*cells, f"{long / short:.1f}"]


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(measure(sys.argv[2])))
        return
    rows = [
        [name, *run_pinned(1, "-m", "benchmarks.growth", "--child", name)] for name in sys.argv[1:] or FINITE
    ]
    tenfold = [f"10x {size}" for size in BASE]
    print_table(
        ["Policy", *tenfold, "Compiling 1,000 arms, s", "1,000 levels, s", "10x continuous pulls"], rows
    )
    print("Limits: 13 times the time on a finite scale, 10 s to compile, and 20 times on a continuous scale.")
    (peak,) = run_pinned(2, "-m", "benchmarks.growth", "--child", "memory")
    print(f"Peak memory of 100,000 runs x 1,000 pulls: {peak} GB")
    command = [sys.executable, "-m", "qmab_jax", "--help"]
    seconds = min(
        timed(lambda: subprocess.run(command, capture_output=True, check=True))[0] for _ in range(3)
    )
    print(f"qmab --help: {seconds:.2f} s")


if __name__ == "__main__":
    main()
