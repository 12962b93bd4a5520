"""QLUCB, with the ordinal sampling rule, as a scalar loop."""

import numpy as np
from numba import njit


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
