"""UCB1 on Bernoulli arms: a scalar loop, and NumPy batched over runs."""

import numpy as np
from numba import njit


@njit(fastmath=True, error_model="numpy")
def ucb1_pulls(p: np.ndarray, horizon: int) -> np.ndarray:
    arms = len(p)
    pulls, wins = np.zeros(arms, np.int64), np.zeros(arms, np.int64)
    mean, per_root = np.zeros(arms), np.zeros(arms)
    for t in range(horizon):
        arm = t
        if t >= arms:
            width, highest = np.sqrt(2 * np.log(t)), -1.0
            for k in range(arms):
                bound = mean[k] + width * per_root[k]
                if bound > highest:
                    highest, arm = bound, k
        wins[arm] += np.random.random() < p[arm]
        pulls[arm] += 1
        per_pull = 1 / pulls[arm]
        mean[arm], per_root[arm] = wins[arm] * per_pull, np.sqrt(per_pull)
    return pulls


def numpy_ucb1_pulls(p: np.ndarray, horizon: int, runs: int, rng: np.random.Generator) -> np.ndarray:
    """The pulls `[runs, arms]` of many runs that step together."""
    arms = len(p)
    pulls, wins = np.zeros(runs * arms, np.int64), np.zeros(runs * arms, np.int64)
    # Flat arrays, because one index array gathers and scatters faster than a pair.
    mean, per_root, bound = np.zeros((3, runs * arms))
    row_starts = np.arange(runs) * arms
    for t in range(horizon):
        arm = t
        if t >= arms:
            np.multiply(per_root, np.sqrt(2 * np.log(t)), out=bound)
            bound += mean
            arm = bound.reshape(runs, arms).argmax(axis=1)
        cell = row_starts + arm
        pulls[cell] = pulled = pulls[cell] + 1
        wins[cell] = won = wins[cell] + (rng.random(runs) < p[arm])
        per_pull = 1 / pulled
        mean[cell], per_root[cell] = won * per_pull, np.sqrt(per_pull)
    return pulls.reshape(runs, arms)
