"""QUCB with alpha = 2 as scalar loops."""

import numpy as np
from numba import njit

from .sorted_rewards import FAR, count_below, insert, no_rewards, ranked


@njit(fastmath=True)
def qucb_pulls(cdf: np.ndarray, tau: float, horizon: int) -> np.ndarray:
    arms, levels = cdf.shape
    below = np.zeros((arms, levels + 1), np.int64)
    pulls = np.zeros(arms, np.int64)
    radius, per_pull, per_root = np.zeros(arms), np.zeros(arms), np.zeros(arms)
    for t in range(horizon):
        arm = t
        if t >= arms:
            width = np.sqrt(2 * np.log(t))
            # Only the highest quantile matters, so each arm resumes the climb where the last one left it.
            target = 0
            for k in range(arms):
                radius[k] = width * per_root[k]
                rank = (tau + radius[k]) * pulls[k]
                while target < levels - 1 and below[k, target + 1] < rank:
                    target += 1
            lowest = 1e30
            for k in range(arms):
                bound = below[k, target] * per_pull[k] - radius[k]
                if bound < lowest:
                    lowest, arm = bound, k
        uniform, reward = np.random.random(), 0
        for x in range(levels - 1):
            reward += uniform >= cdf[arm, x]
        for x in range(levels + 1):
            below[arm, x] += reward < x
        pulls[arm] += 1
        per_pull[arm] = 1 / pulls[arm]
        per_root[arm] = np.sqrt(per_pull[arm])
    return pulls


@njit(fastmath=True, error_model="numpy")
def qucb_gaussian_pulls(
    mean: np.ndarray, std: np.ndarray, tau: float, horizon: int, rng: np.random.Generator
) -> np.ndarray:
    arms = len(mean)
    rewards, first, pulls = no_rewards(arms, horizon)
    below, per_pull, per_root = np.zeros(arms, np.int64), np.zeros(arms), np.zeros(arms)
    for t in range(horizon):
        arm = t
        if t >= arms:
            width, target, lowest = np.sqrt(2 * np.log(t)), -FAR, FAR
            for k in range(arms):
                rank = int(np.ceil((tau + width * per_root[k]) * pulls[k]))
                target = max(target, ranked(rewards, k, first[k], pulls[k], rank))
            for k in range(arms):
                share = 1.0
                if target < FAR:  # The fingers stay behind when the target leaps to the top.
                    below[k] = count_below(rewards, k, first[k], pulls[k], target, below[k])
                    share = below[k] * per_pull[k]
                bound = share - width * per_root[k]
                if bound < lowest:
                    lowest, arm = bound, k
        insert(rewards, first, pulls, arm, mean[arm] + std[arm] * rng.standard_normal())
        per_pull[arm] = 1 / pulls[arm]
        per_root[arm] = np.sqrt(per_pull[arm])
    return pulls
