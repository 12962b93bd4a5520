"""Fractional moments, with probabilistic selection, as scalar loops.

`sums[i, j]` adds (x - y)^beta over the pairs in which a reward x of arm i beats a reward y of arm j. The
preferences are float64 products, which need no logarithms below a hundred arms or so. A pull changes one
factor of each rival's preference, so that is rescaled, and multiplied out afresh only if the factor was 0.
"""

import numpy as np
from numba import njit


@njit(fastmath=True, error_model="numpy")
def fractional_finite_pulls(cdf: np.ndarray, values: np.ndarray, beta: float, horizon: int) -> np.ndarray:
    arms, levels = cdf.shape
    gain = np.zeros((levels, levels))
    for x in range(levels):
        for y in range(x):
            gain[x, y] = (values[x] - values[y]) ** beta
    # What one reward at level x wins from, and loses to, all of arm j's rewards: a pull then costs O(K + L).
    wins, losses = np.zeros((levels, arms)), np.zeros((levels, arms))
    sums, pulls = np.zeros((arms, arms)), np.zeros(arms, np.int64)
    preference, per_pull = np.zeros(arms), np.zeros(arms)
    for t in range(horizon):
        arm = t if t < arms else _draw_arm(preference, np.random.random())
        uniform, reward = np.random.random(), 0
        for x in range(levels - 1):
            reward += uniform >= cdf[arm, x]
        for x in range(levels):
            wins[x, arm] += gain[x, reward]
            losses[x, arm] += gain[reward, x]
        pulls[arm] += 1
        per_pull[arm] = 1 / pulls[arm]
        _update(sums, preference, per_pull, arm, wins, losses, reward)
    return pulls


@njit(fastmath=True, error_model="numpy")
def fractional_gaussian_pulls(mean: np.ndarray, std: np.ndarray, beta: float, horizon: int) -> np.ndarray:
    """Exact: each new reward meets every stored reward of the other arms."""
    arms = len(mean)
    # Nearly all the time goes to the power, which is much faster in float32.
    rewards, exponent = np.empty((arms, horizon), np.float32), np.float32(beta)
    wins, losses = np.zeros((1, arms)), np.zeros((1, arms))
    sums, pulls = np.zeros((arms, arms)), np.zeros(arms, np.int64)
    preference, per_pull = np.zeros(arms), np.zeros(arms)
    for t in range(horizon):
        arm = t if t < arms else _draw_arm(preference, np.random.random())
        reward = np.float32(mean[arm] + std[arm] * np.random.standard_normal())
        for j in range(arms):
            won = lost = 0.0
            for n in range(0 if j == arm else pulls[j]):
                lead = reward - rewards[j, n]
                gain = abs(lead) ** exponent
                won += gain * np.float32(lead > 0)
                lost += gain * np.float32(lead < 0)
            wins[0, j], losses[0, j] = won, lost
        rewards[arm, pulls[arm]] = reward
        pulls[arm] += 1
        per_pull[arm] = 1 / pulls[arm]
        _update(sums, preference, per_pull, arm, wins, losses, 0)
    return pulls


@njit(fastmath=True, error_model="numpy", forceinline=True)
def _update(
    sums: np.ndarray,
    preference: np.ndarray,
    per_pull: np.ndarray,
    arm: int,
    wins: np.ndarray,
    losses: np.ndarray,
    row: int,
) -> None:
    """Count a reward of `arm` that wins `wins[row, j]` from arm j and loses `losses[row, j]` to it."""
    arms, weight = len(preference), per_pull[arm]
    product, revived = 1.0, False
    for j in range(arms):
        if j != arm:
            sums[arm, j] += wins[row, j]
            product *= sums[arm, j] * per_pull[j] * weight
            before = sums[j, arm]
            sums[j, arm] = after = before + losses[row, j]
            if before > 0:
                preference[j] *= after * (1 - weight) / before
            else:
                revived |= after > 0
    preference[arm] = product
    if revived:
        for i in range(arms):
            product = 1.0
            for j in range(arms):
                product *= 1.0 if j == i else sums[i, j] * per_pull[i] * per_pull[j]
            preference[i] = product


@njit(fastmath=True, error_model="numpy", forceinline=True)
def _draw_arm(preference: np.ndarray, uniform: float) -> int:
    arms, total = len(preference), 0.0
    for k in range(arms):
        total += preference[k]
    arm, running = 0, 0.0
    for k in range(arms - 1):
        running += preference[k]
        arm += uniform * total >= running
    return arm if total > 0 else int(uniform * arms)
