"""ThriftyQLUCB as scalar loops. An arm's guesses at a level are kept until its counts there change."""

import numpy as np
from numba import njit

from .qlucb import certifies
from .sorted_rewards import FAR, count_at_most, count_below, insert, no_rewards, ranked


@njit(fastmath=True, error_model="numpy")
def thrifty_pulls(
    cdf: np.ndarray,
    tau: float,
    epsilon: float,
    upper_needs: np.ndarray,
    lower_needs: np.ndarray,
    budget: int,
) -> np.ndarray:
    """`upper_needs` and `lower_needs` come from `thrifty_tables`."""
    if min(len(upper_needs), len(lower_needs)) <= budget:
        raise ValueError("the threshold tables are shorter than the budget")
    arms, levels = cdf.shape
    below, pulls = np.zeros((arms, levels), np.int64), np.zeros(arms, np.int64)
    lower, upper, offers = np.zeros(arms, np.int64), np.zeros(arms, np.int64), np.zeros((3, arms), np.int64)
    to_lead, to_trail = np.zeros((levels, arms)), np.zeros((levels, arms))
    guessed_at, tried = np.zeros((levels, arms), np.int64), np.zeros(3, np.int64)
    queue, queued, moved = np.arange(arms), arms, True
    while 0 < queued <= budget:
        budget -= queued
        for i in range(queued):
            k, uniform = queue[i], np.random.random()
            n = pulls[k] = pulls[k] + 1
            low_rank, middle_rank, high_rank = _ranks(n, tau + epsilon, lower_needs[n])
            low = middle = high = bound = 0
            for x in range(levels - 1):
                count = below[k, x + 1] = below[k, x + 1] + (uniform < cdf[k, x])
                low += count < low_rank
                middle += count < middle_rank
                high += count < high_rank
                bound += count < upper_needs[n]
            moved |= (low != lower[k]) | (bound != upper[k])
            moved |= (middle != offers[1, k]) | (high != offers[2, k])
            lower[k], upper[k], offers[0, k], offers[1, k], offers[2, k] = low, bound, low, middle, high

        if moved:
            if certifies(lower, upper):
                break
            for plan in range(3):
                tried[plan] = _highest(offers, plan)
            moved = False

        least, level, leader = FAR, 0, 0
        for plan in range(3):
            x = tried[plan]
            if plan > 0 and x == tried[plan - 1]:
                continue
            for k in range(arms):
                n = pulls[k]
                if guessed_at[x, k] != n:
                    guessed_at[x, k] = n
                    if x > 0:
                        to_lead[x, k] = _pulls_left(n - below[k, x], n, 1 - tau - epsilon, lower_needs[n])
                    if x < levels - 1:
                        to_trail[x, k] = _pulls_left(below[k, x + 1], n, tau, upper_needs[n])
            cost, arm = _price(to_lead, to_trail, x)
            if cost < least:
                least, level, leader = cost, x, arm
        queued = _next_round(to_lead, to_trail, level, leader, pulls, queue)
    return pulls


@njit(fastmath=True, error_model="numpy")
def thrifty_gaussian_pulls(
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
    lower, upper, offers = np.zeros(arms), np.zeros(arms), np.zeros((3, arms))
    to_lead, to_trail, tried = np.zeros((3, arms)), np.zeros((3, arms)), np.zeros(3)
    below, at_most = np.zeros((3, arms), np.int64), np.zeros((3, arms), np.int64)
    guessed_at = np.zeros((3, arms), np.int64)
    queue, queued = np.arange(arms), arms
    while 0 < queued <= budget:
        budget -= queued
        for i in range(queued):
            k = queue[i]
            insert(rewards, first, pulls, k, mean[k] + std[k] * rng.standard_normal())
            start, n = first[k], pulls[k]
            for plan, rank in enumerate(_ranks(n, tau + epsilon, lower_needs[n])):
                offers[plan, k] = ranked(rewards, k, start, n, rank)
            lower[k], upper[k] = offers[0, k], ranked(rewards, k, start, n, upper_needs[n])
        if certifies(lower, upper):
            break

        least, cheapest, leader = FAR, 0, 0
        for plan in range(3):
            x, last = _highest(offers, plan), tried[plan]
            tried[plan] = x
            for k in range(arms):
                start, n = first[k], pulls[k]
                stale = guessed_at[plan, k] != n or (x == -FAR) != (last == -FAR)
                if stale or x != last:
                    under = count_below(rewards, k, start, n, x, below[plan, k])
                    through = count_at_most(rewards, k, start, n, x, under)
                    if stale or under != below[plan, k] or through != at_most[plan, k]:
                        guessed_at[plan, k], below[plan, k], at_most[plan, k] = n, under, through
                        lead = _pulls_left(n - under, n, 1 - tau - epsilon, lower_needs[n])
                        to_lead[plan, k] = lead if x > -FAR else 0.0
                        to_trail[plan, k] = _pulls_left(through, n, tau, upper_needs[n])
            cost, arm = _price(to_lead, to_trail, plan)
            if cost < least:
                least, cheapest, leader = cost, plan, arm
        queued = _next_round(to_lead, to_trail, cheapest, leader, pulls, queue)
    return pulls


@njit(inline="always")
def _ranks(n: int, relaxed: float, needed: int) -> tuple[int, int, int]:
    """The ranks of the three levels that an arm offers. The allowance keeps a whole number from rising."""
    low, high = n + 1 - needed, int(np.ceil(relaxed * n - 1e-9))
    return low, high - ((high - low) >> 1), high


@njit(inline="always")
def _highest(offers: np.ndarray, plan: int) -> float:
    highest = offers[plan, 0]
    for k in range(1, offers.shape[1]):
        highest = max(highest, offers[plan, k])
    return highest


@njit(inline="always")
def _pulls_left(successes: int, n: int, p: float, needed: int) -> float:
    excess = successes - p * n
    spread = np.sqrt(excess * excess + max(n * p * (1 - p), 1e-6))
    return max(needed - successes, 0) * 2 * n / (excess + spread)


@njit(inline="always")
def _price(to_lead: np.ndarray, to_trail: np.ndarray, row: int) -> tuple[float, int]:
    """The pulls left for a certificate at one level, and the leader that makes them fewest."""
    total, extra, leader = 0.0, FAR, 0
    for k in range(to_lead.shape[1]):
        total += to_trail[row, k]
        if to_lead[row, k] - to_trail[row, k] < extra:
            extra, leader = to_lead[row, k] - to_trail[row, k], k
    return total + extra, leader


@njit(inline="always")
def _next_round(
    to_lead: np.ndarray, to_trail: np.ndarray, row: int, leader: int, pulls: np.ndarray, queue: np.ndarray
) -> int:
    """Queue the leader and the rival with the most pulls left for each pull made, and say how many."""
    rival, left, made = leader, 0.0, 1
    for k in range(len(pulls)):
        if k != leader and to_trail[row, k] * made > left * pulls[k]:
            rival, left, made = k, to_trail[row, k], pulls[k]
    queued = int(to_lead[row, leader] > 0)
    queue[0] = leader
    queue[queued] = rival
    return queued + (rival != leader)
