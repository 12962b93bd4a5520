"""QPAC, with the paper's stopping rule, as scalar loops."""

import numpy as np
from numba import njit

from .sorted_rewards import FAR, insert, no_rewards, ranked


@njit(fastmath=True, error_model="numpy")
def qpac_pulls(cdf: np.ndarray, tau: float, epsilon: float, delta: float, budget: int) -> np.ndarray:
    arms, levels = cdf.shape
    below = np.zeros((arms, levels), np.int64)
    pulls = np.zeros(arms, np.int64)
    active, remaining = np.arange(arms), arms
    log_confidence = np.log(np.pi**2 * arms / (3 * delta))
    t = 0
    while remaining <= budget:
        t, budget = t + 1, budget - remaining
        # Active arms all have t pulls, so they share their ranks. The margin is t times the radius.
        margin = np.sqrt(t * (0.5 * log_confidence + np.log(t)))
        low_rank, high_rank = int(np.ceil(tau * t - margin)), int(np.ceil(tau * t + margin))
        relaxed = (tau + epsilon) * t
        stop_rank, drop_rank = int(np.ceil(relaxed - margin)), int(np.ceil(relaxed + margin))

        x_minus = x_plus = 0
        for i in range(remaining):
            k, uniform = active[i], np.random.random()
            for x in range(levels - 1):
                below[k, x + 1] += uniform < cdf[k, x]
            pulls[k] = t
            while x_minus < levels - 1 and below[k, x_minus + 1] < low_rank:
                x_minus += 1
            while x_plus < levels - 1 and below[k, x_plus + 1] < high_rank:
                x_plus += 1

        kept = 0
        for i in range(remaining):
            k = active[i]
            if x_plus == 0 or below[k, x_plus] < stop_rank:
                return pulls
            active[kept] = k
            kept += below[k, x_minus] < drop_rank
        remaining = kept
    return pulls


@njit(fastmath=True, error_model="numpy")
def qpac_gaussian_pulls(
    mean: np.ndarray,
    std: np.ndarray,
    tau: float,
    epsilon: float,
    delta: float,
    budget: int,
    rng: np.random.Generator,
    rivals: bool = False,
) -> np.ndarray:
    """With `rivals`, it stops as `stop="rivals"` does."""
    arms = len(mean)
    rewards, first, pulls = no_rewards(arms, budget)
    active, remaining = np.arange(arms), arms
    log_confidence = np.log(np.pi**2 * arms / (3 * delta))
    t = 0
    while remaining <= budget:
        t, budget = t + 1, budget - remaining
        margin = np.sqrt(t * (0.5 * log_confidence + np.log(t)))
        low_rank, high_rank = int(np.ceil(tau * t - margin)), int(np.ceil(tau * t + margin))
        relaxed = (tau + epsilon) * t
        stop_rank, drop_rank = int(np.ceil(relaxed - margin)), int(np.ceil(relaxed + margin))

        x_minus, x_plus, second, highest = -FAR, -FAR, -FAR, -1
        for i in range(remaining):
            k = active[i]
            insert(rewards, first, pulls, k, mean[k] + std[k] * rng.standard_normal())
            x_minus = max(x_minus, ranked(rewards, k, first[k], t, low_rank))
            upper = ranked(rewards, k, first[k], t, high_rank)
            highest = k if upper > x_plus else highest
            x_plus, second = max(x_plus, upper), max(second, min(x_plus, upper))

        kept = 0
        for i in range(remaining):
            k = active[i]
            if ranked(rewards, k, first[k], t, stop_rank) >= (second if rivals and k == highest else x_plus):
                return pulls
            active[kept] = k
            kept += ranked(rewards, k, first[k], t, drop_rank) >= x_minus
        remaining = kept
        if rivals and remaining == 1:
            break
    return pulls
