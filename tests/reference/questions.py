"""TopArms, Threshold and BestShare. The first two run on a table as the rules in `identification` do."""

import itertools
import math
from bisect import bisect_left, bisect_right

import numpy as np

from .empirical import exact, quantile, share_below
from .identification import Run, relaxed_level
from .mixture import mixture_threshold
from .selection import kl_lower_bound


def top_arms(rewards, ends, tau, m, epsilon, delta, tuned_for=100, budget=math.inf, order=None):
    """The pulls, and every set that is certified at the end."""
    run = Run(rewards, budget, order)
    seen, arms, relaxed = run.seen, run.arms, relaxed_level(tau, epsilon)
    alpha, p_lead = delta / (2 * (len(arms) - 1)), float(1 - relaxed)

    def needed(p, k):
        return mixture_threshold(p, len(seen[k]), alpha, tuned_for)

    def ranked(k, rank):
        return ends[0] if rank < 1 else ends[1] if rank > len(seen[k]) else seen[k][rank - 1]

    def ranks(k):
        low, high = len(seen[k]) + 1 - needed(p_lead, k), math.ceil(relaxed * len(seen[k]))
        return low, math.ceil((low + high) / 2), high

    def pulls_to_pass(p, k, successes):
        n, excess = len(seen[k]), successes - p * len(seen[k])
        rate = (excess + math.sqrt(excess**2 + max(n * p * (1 - p), 1e-6))) / (2 * n)
        return max(needed(p, k) - successes, 0) / rate

    def pulls_left(x):
        to_lead = [
            pulls_to_pass(p_lead, k, len(seen[k]) - bisect_left(seen[k], x)) * (x > ends[0]) for k in arms
        ]
        to_trail = [pulls_to_pass(tau, k, bisect_right(seen[k], x)) * (x < ends[1]) for k in arms]
        inside = run.ranked(arms, lambda k: to_lead[k] - to_trail[k])[:m]
        return [to_lead[k] if k in inside else to_trail[k] for k in arms]

    def next_arm():
        levels = [sorted(ranked(k, ranks(k)[plan]) for k in arms)[-m] for plan in range(3)]
        left = min(map(pulls_left, levels), key=sum)
        return run.least(arms, lambda k: -left[k] / len(seen[k]))

    sets = []
    while not sets and run.play([run.samples if run.samples < len(arms) else next_arm()]):
        lower, upper = [ranked(k, ranks(k)[0]) for k in arms], [ranked(k, needed(tau, k)) for k in arms]
        sets = [
            set(inside)
            for inside in itertools.combinations(arms, m)
            if all(lower[k] >= upper[j] for k in inside for j in arms if j not in inside)
        ]
    return list(map(len, seen)), sets


def threshold(rewards, tau, level, epsilon, delta, tuned_for=100):
    """Each arm's pulls, and whether it reaches `level`, a reward. The arms' tests are separate."""

    def test(row):
        p_lead, alpha = float(1 - relaxed_level(tau, epsilon)), delta / len(rewards)
        for n, reached in enumerate(np.cumsum(row >= level).tolist(), start=1):
            if reached >= mixture_threshold(p_lead, n, alpha, tuned_for):
                return n, True
            if n - reached >= mixture_threshold(tau, n, alpha, tuned_for):
                return n, False
        raise AssertionError("the table is too short")

    return tuple(map(list, zip(*map(test, rewards), strict=True)))


def best_share_conditions(samples, levels, tau, epsilon, delta, order):
    """The leader, and for each condition by how much it fails and the arm that serves it."""
    seen, arms = [sorted(sample) for sample in samples], range(len(samples))
    x = max(quantile(arm, exact(tau) + exact(epsilon) / 2, (0, levels - 1)) for arm in seen)
    leader = min(arms, key=lambda k: (share_below(seen[k], x), share_below(seen[k], x + 1), order[k]))

    def least(share, k, alpha):
        n = len(seen[k])
        return kl_lower_bound(float(share), n, math.log(2 * math.sqrt(n) / alpha)) if share else 0

    def up(k, level):
        return 1 - least(share_below(seen[k], level), k, delta / 2)

    lo = least(1 - share_below(seen[leader], x), leader, delta / (4 * len(arms))) if x > 0 else 1
    none_higher = [(up(j, x + 1) - (1 - tau), j) for j in arms if x < levels - 1]
    ahead = [
        (up(j, x) - epsilon - lo, leader if len(seen[leader]) < 2 * len(seen[j]) else j)
        for j in arms
        if j != leader
    ]
    return leader, [*none_higher, (1 - tau - epsilon - lo, leader), *ahead]
