"""QLUCB, with the ordinal sampling rule, as scalar loops."""

import numpy as np
from numba import njit

from .sorted_rewards import FAR, insert, no_rewards, ranked


@njit(fastmath=True, error_model="numpy")
def qlucb_pulls(
    cdf: np.ndarray,
    tau: float,
    epsilon: float,
    upper_needs: np.ndarray,
    lower_needs: np.ndarray,
    budget: int,
) -> np.ndarray:
    """`upper_needs` and `lower_needs` come from `threshold_tables`."""
    if min(len(upper_needs), len(lower_needs)) <= budget:
        raise ValueError("the threshold tables are shorter than the budget")
    arms, levels = cdf.shape
    below = np.zeros((arms, levels), np.int64)
    pulls = np.zeros(arms, np.int64)
    lower, halfway, upper = np.zeros(arms, np.int64), np.zeros(arms, np.int64), np.zeros(arms, np.int64)
    queue, queued = np.arange(arms), arms
    target, moved = 0, True
    while queued <= budget:
        budget -= queued
        for i in range(queued):
            k, uniform = queue[i], np.random.random()
            n = pulls[k] = pulls[k] + 1
            low_rank, high_rank = n + 1 - lower_needs[n], upper_needs[n]
            # The allowance keeps a whole-number rank from rounding up.
            halfway_rank = int(np.ceil((tau + epsilon / 2) * n - 1e-9))
            low = half = high = 0
            for x in range(levels - 1):
                count = below[k, x + 1] = below[k, x + 1] + (uniform < cdf[k, x])
                low += count < low_rank
                half += count < halfway_rank
                high += count < high_rank
            moved |= (low != lower[k]) | (half != halfway[k]) | (high != upper[k])
            lower[k], halfway[k], upper[k] = low, half, high

        # Most pulls leave all three levels where they were, and with them the verdict and the target.
        if moved:
            target = highest = second = 0
            for k in range(arms):
                target = max(target, halfway[k])
                highest, second = max(highest, upper[k]), max(second, min(highest, upper[k]))
            for k in range(arms):
                if lower[k] >= (second if upper[k] == highest else highest):
                    return pulls
            moved = False

        leader, leader_below, leader_pulls = 0, below[0, target], pulls[0]
        for k in range(1, arms):
            if below[k, target] * leader_pulls < leader_below * pulls[k]:
                leader, leader_below, leader_pulls = k, below[k, target], pulls[k]
        challenger, strongest = 0, -(1 << 62)
        for k in range(arms):
            strength = (upper[k] << 40) - pulls[k]  # The highest bound first, then the fewest pulls.
            if k != leader and strength > strongest:
                challenger, strongest = k, strength

        queue[0], queued = leader, int(lower[leader] < target)
        queue[queued] = challenger
        queued += upper[challenger] > target
    return pulls


@njit(fastmath=True, error_model="numpy")
def qlucb_gaussian_pulls(
    mean: np.ndarray,
    std: np.ndarray,
    tau: float,
    epsilon: float,
    upper_needs: np.ndarray,
    lower_needs: np.ndarray,
    budget: int,
    rng: np.random.Generator,
) -> np.ndarray:
    if min(len(upper_needs), len(lower_needs)) <= budget:
        raise ValueError("the threshold tables are shorter than the budget")
    arms = len(mean)
    rewards, first, pulls = no_rewards(arms, budget)
    lower, halfway, upper = np.zeros(arms), np.zeros(arms), np.zeros(arms)
    queue, queued = np.arange(arms), arms
    while 0 < queued <= budget:
        budget -= queued
        for i in range(queued):
            k = queue[i]
            insert(rewards, first, pulls, k, mean[k] + std[k] * rng.standard_normal())
            start, n = first[k], pulls[k]
            lower[k] = ranked(rewards, k, start, n, n + 1 - lower_needs[n])
            halfway[k] = ranked(rewards, k, start, n, int(np.ceil((tau + epsilon / 2) * n - 1e-9)))
            upper[k] = ranked(rewards, k, start, n, upper_needs[n])
        if certifies(lower, upper):
            break

        # Rewards do not tie, so the least share below the target is that of the arm that set it.
        leader, target = 0, halfway[0]
        for k in range(1, arms):
            if halfway[k] > target:
                leader, target = k, halfway[k]
        challenger, highest = 0, -2 * FAR
        for k in range(arms):
            if k != leader and (upper[k] > highest or (upper[k] == highest and pulls[k] < pulls[challenger])):
                challenger, highest = k, upper[k]

        queue[0], queued = leader, int(lower[leader] < target)
        queue[queued] = challenger
        queued += highest > target
    return pulls


@njit(inline="always")
def certifies(lower: np.ndarray, upper: np.ndarray) -> bool:
    """Whether some arm's lower bound reaches every other arm's upper bound."""
    highest, second = max(upper[0], upper[1]), min(upper[0], upper[1])
    for k in range(2, len(upper)):
        highest, second = max(highest, upper[k]), max(second, min(highest, upper[k]))
    found = False
    for k in range(len(upper)):
        found |= lower[k] >= (second if upper[k] == highest else highest)
    return found
