"""The calls that are timed. They use public names alone, so that an earlier release can make them too."""

from collections.abc import Callable
from typing import Any

import numpy as np

import qmab_jax as qm

from . import own_policies as own

RUNS, HORIZON, BUDGET = 1_024, 20_000, 10**6
TAU, EPSILON, DELTA, BETA = 0.5, 0.05, 0.05, 0.85
CHANCES, MEANS = np.linspace(0.05, 0.95, 10), np.arange(10) / 10
PROBLEMS, TASKS = qm.problems.random(2 * RUNS), qm.problems.gaussian(RUNS)
COINS, GAUSSIAN = qm.Bernoulli(CHANCES), qm.Gaussian(MEANS, 1)

Work = Callable[[], int]  # It does some pulls, and says how many.


def simulated(policy: Any, bandit: Any = PROBLEMS, horizon: int = HORIZON, runs: int = RUNS) -> int:
    return int(qm.simulate(policy, bandit, horizon=horizon, runs=runs).pulls[:, -1].sum())


def identified(policy: Any, bandit: Any = PROBLEMS, runs: int = 2 * RUNS) -> int:
    return int(qm.identify(policy, bandit, budget=BUDGET, runs=runs).samples.sum())


WORKS: dict[str, Work] = {
    "qucb": lambda: simulated(qm.QUCB(TAU), runs=2 * RUNS),
    "qucb-1-run": lambda: simulated(qm.QUCB(TAU), horizon=2 * 10**6, runs=1),
    "qucb-5-runs": lambda: simulated(qm.QUCB(TAU), horizon=10**6, runs=5),
    "ucb1": lambda: simulated(qm.UCB1(), COINS, runs=2 * RUNS),
    "epsilon-greedy": lambda: simulated(qm.EpsilonGreedy(0.1)),
    "softmax": lambda: simulated(qm.Softmax(0.1)),
    "klqucb": lambda: simulated(qm.KLQUCB(TAU), runs=256),
    "thompson": lambda: simulated(qm.QuantileThompson(TAU), runs=64),
    "imed": lambda: simulated(qm.QuantileIMED(TAU), runs=256),
    "fractional": lambda: simulated(qm.FractionalMoments(BETA), runs=512),
    "qpac": lambda: identified(qm.QPAC(TAU, EPSILON, DELTA)),
    "qlucb": lambda: identified(qm.QLUCB(TAU, EPSILON, DELTA)),
    "thrifty": lambda: identified(qm.ThriftyQLUCB(TAU, EPSILON, DELTA)),
    "rejects": lambda: identified(qm.QuantileRejects(TAU, HORIZON)),
    "successive": lambda: identified(qm.SuccessiveElimination(EPSILON, DELTA), runs=RUNS),
    "median": lambda: identified(qm.MedianElimination(0.5, DELTA), runs=RUNS),
    "ucb1-gaussian": lambda: simulated(qm.UCB1(), GAUSSIAN),
    "qucb-gaussian": lambda: simulated(qm.QUCB(TAU), GAUSSIAN, 10**4, 64),
    "qucb-gaussian-long": lambda: simulated(qm.QUCB(TAU), GAUSSIAN, 10**5, 8),
    "imed-gaussian": lambda: simulated(qm.QuantileIMED(TAU), GAUSSIAN, 10**4, 64),
    "fractional-gaussian": lambda: simulated(qm.FractionalMoments(BETA), TASKS, 1_000),
    "qpac-gaussian": lambda: identified(qm.QPAC(TAU, EPSILON, DELTA), GAUSSIAN, 8),
    "qlucb-gaussian": lambda: identified(qm.QLUCB(TAU, EPSILON, DELTA), GAUSSIAN, 64),
    "thrifty-gaussian": lambda: identified(qm.ThriftyQLUCB(TAU, EPSILON, DELTA), GAUSSIAN, 64),
    "own-qucb": lambda: simulated(own.StoreQUCB(TAU), runs=2 * RUNS),
    "own-ucb1-gaussian": lambda: simulated(own.StoreUCB1(), GAUSSIAN),
    "own-arrays-qucb": lambda: simulated(own.ArrayQUCB(TAU), runs=512),
    "own-arrays-ucb1": lambda: simulated(own.ArrayUCB1(), COINS),
    "own-arrays-greedy": lambda: simulated(own.ArrayEpsilonGreedy(0.1), COINS, runs=512),
}
