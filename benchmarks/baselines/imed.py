"""QuantileIMED with guard = 1 as scalar loops.

Logarithms of counts come from a table. What depends on one arm's counts at the target is kept until they
change, and the second term is kept as exp(n kl), so that most pulls take no logarithm at all.
"""

import functools

import numpy as np
from numba import njit

from .sorted_rewards import FAR, count_at_most, count_below, insert, no_rewards, ranked

ROUNDING = 1e-9  # At tau = 1/2 an index can equal ln t, and tau n can be a whole number.


def imed_pulls(cdf: np.ndarray, tau: float, horizon: int) -> np.ndarray:
    return _finite(cdf, tau, horizon, _logarithms(horizon))


def imed_gaussian_pulls(
    mean: np.ndarray, std: np.ndarray, tau: float, horizon: int, rng: np.random.Generator
) -> np.ndarray:
    return _gaussian(mean, std, tau, horizon, _logarithms(horizon), rng)


@functools.lru_cache(maxsize=1)
def _logarithms(last: int) -> np.ndarray:
    return np.log(np.maximum(np.arange(last + 1), 1))


@njit(fastmath=True, error_model="numpy")
def _finite(cdf: np.ndarray, tau: float, horizon: int, ln: np.ndarray) -> np.ndarray:
    arms, levels = cdf.shape
    counts, pulls = np.zeros((arms, levels + 1), np.int64), np.zeros(arms, np.int64)
    below, quantile, next_up = np.zeros(arms, np.int64), np.zeros(arms, np.int64), np.zeros(arms, np.int64)
    share, fit, doubt, gain = np.zeros(arms), np.zeros(arms), np.full(arms, FAR), np.zeros(arms)
    ln_tau, ln_rest = np.log(tau), np.log1p(-tau)
    pulled, target, moved = 0, -1, True
    for t in range(horizon):
        arm = t
        if t >= arms:
            last, target = target, quantile.max() if moved else target
            for k in range(pulled, pulled + 1) if target == last else range(arms):
                s, n, at_most, y = counts[k, target], pulls[k], counts[k, target + 1], target + 1
                below[k], share[k], fit[k] = s, s / n, _fit(s, n, ln)
                doubt[k] = FAR
                if y < levels:
                    doubt[k] = _doubt(at_most, n, ln_tau, ln_rest, ln)
                while y < levels and counts[k, y + 1] == at_most:
                    y += 1
                next_up[k] = y
            leader = _leader(share, pulls)
            per_pull = 1 / pulls[leader]
            for k in range(arms):
                gain[k] = counts[leader, np.uint64(next_up[k])] * per_pull - tau
            arm = _choice(t, leader, pulls, below, fit, doubt, gain, tau, ln)

        uniform, level = np.random.random(), 0
        n = pulls[arm] = counts[arm, levels] = pulls[arm] + 1
        rank = int(tau * n + ROUNDING)
        for x in range(levels - 1):
            count = counts[arm, x + 1] = counts[arm, x + 1] + (uniform < cdf[arm, x])
            level += count <= rank
        moved, quantile[arm] = level != quantile[arm] or t < arms, level
        pulled = arm
    return pulls


@njit(fastmath=True, error_model="numpy")
def _gaussian(
    mean: np.ndarray, std: np.ndarray, tau: float, horizon: int, ln: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    arms = len(mean)
    rewards, first, pulls = no_rewards(arms, horizon)
    below, at_most = np.zeros(arms, np.int64), np.zeros(arms, np.int64)
    fingers = np.zeros((arms, arms), np.int64)  # [h, k] counts h's rewards below k's next one up.
    share, fit, doubt, gain = np.zeros(arms), np.zeros(arms), np.zeros(arms), np.zeros(arms)
    quantile, under, next_up = np.zeros(arms), np.full(arms, FAR), np.zeros(arms)
    ln_tau, ln_rest = np.log(tau), np.log1p(-tau)
    for t in range(horizon):
        arm = t
        if t >= arms:
            target = -FAR
            for k in range(arms):
                target = max(target, quantile[k])
            for k in range(arms):
                if not under[k] < target < next_up[k]:  # Between these two rewards its counts stand.
                    start, n = first[k], pulls[k]
                    s = below[k] = count_below(rewards, k, start, n, target, below[k])
                    through = at_most[k] = count_at_most(rewards, k, start, n, target, s)
                    share[k], fit[k] = s / n, _fit(s, n, ln)
                    doubt[k] = _doubt(through, n, ln_tau, ln_rest, ln)
                    under[k] = ranked(rewards, k, start, n, through) if through == s else FAR
                    next_up[k] = ranked(rewards, k, start, n, through + 1)
            leader = _leader(share, pulls)
            start, n = first[leader], pulls[leader]
            for k in range(arms):
                gain[k] = 1 - tau
                if k != leader and at_most[k] < pulls[k]:
                    count = count_below(rewards, leader, start, n, next_up[k], fingers[leader, k])
                    fingers[leader, k], gain[k] = count, count / n - tau
            arm = _choice(t, leader, pulls, below, fit, doubt, gain, tau, ln)

        insert(rewards, first, pulls, arm, mean[arm] + std[arm] * rng.standard_normal())
        quantile[arm] = ranked(rewards, arm, first[arm], pulls[arm], int(tau * pulls[arm] + ROUNDING) + 1)
        under[arm] = FAR
    return pulls


@njit(inline="always")
def _fit(s: int, n: int, ln: np.ndarray) -> float:
    """n kl(s/n, q) + s ln q + (n - s) ln(1 - q), which does not depend on q."""
    return s * ln[np.uint64(s)] + (n - s) * ln[np.uint64(n - s)] - n * ln[np.uint64(n)]


@njit(inline="always")
def _doubt(s: int, n: int, ln_tau: float, ln_rest: float, ln: np.ndarray) -> float:
    """exp(n kl(s/n, tau))."""
    evidence = _fit(s, n, ln) - s * ln_tau - (n - s) * ln_rest
    return np.exp(evidence) if evidence < 25 else FAR  # No horizon reaches exp(25).


@njit(inline="always")
def _leader(share: np.ndarray, pulls: np.ndarray) -> int:
    leader, least = 0, share[0]
    for k in range(1, len(pulls)):
        if share[k] < least or (share[k] == least and pulls[k] < pulls[leader]):
            leader, least = k, share[k]
    return leader


@njit(inline="always")
def _choice(
    t: int,
    leader: int,
    pulls: np.ndarray,
    below: np.ndarray,
    fit: np.ndarray,
    doubt: np.ndarray,
    gain: np.ndarray,
    tau: float,
    ln: np.ndarray,
) -> int:
    arms, s, n = len(pulls), below[leader], pulls[leader]
    ln_share, ln_rest = ln[s] - ln[n] if s > 0 else -1e9, ln[n - s] - ln[n]
    spread, arm, least = (arms - 1) * tau * (1 - tau), leader, ln[t] - ROUNDING
    for k in range(arms):
        m = min(arms * pulls[k], t - n + pulls[k], t)  # From t up, no index is below ln t.
        index = fit[k] - below[k] * ln_share - (pulls[k] - below[k]) * ln_rest + ln[np.uint64(m)]
        squared = gain[k] * gain[k]
        if doubt[k] * min(m * squared, spread) < t * squared and k != leader:
            index = min(index, np.log(doubt[k] * min(m, max(spread / squared, 1))))
        if index < least and k != leader:
            arm, least = k, index
    return arm
