"""ThriftyQLUCB, run on a table as the rules in `identification` are."""

import math
from bisect import bisect_left, bisect_right

from .empirical import quantile
from .identification import Run, relaxed_level
from .mixture import mixture_threshold


def thrifty_qlucb(rewards, ends, tau, epsilon, delta, tuned_for=100, budget=math.inf, order=None):
    run = Run(rewards, budget, order)
    seen, arms, leader = run.seen, run.arms, run.favourite()
    (bottom, top), relaxed = ends, relaxed_level(tau, epsilon)
    if len(arms) == 1 or relaxed > 1:
        return run.result(leader, stopped=True)
    above = (tau, delta / 2)
    below = (float(1 - relaxed), delta / 2 / (len(arms) - 1))

    def needed(test, k):
        p, alpha = test
        return mixture_threshold(p, len(seen[k]), alpha, tuned_for)

    def ranked(k, rank):
        return bottom if rank < 1 else top if rank > len(seen[k]) else seen[k][rank - 1]

    def lower_rank(k):
        return len(seen[k]) + 1 - needed(below, k)

    def pulls_to_pass(test, k, successes):
        p, n = test[0], len(seen[k])
        excess = successes - p * n
        rate = (excess + math.sqrt(excess**2 + max(n * p * (1 - p), 1e-6))) / (2 * n)
        return max(needed(test, k) - successes, 0) / rate

    def plan(x):
        to_lead = [
            pulls_to_pass(below, k, len(seen[k]) - bisect_left(seen[k], x)) * (x > bottom) for k in arms
        ]
        to_trail = [pulls_to_pass(above, k, bisect_right(seen[k], x)) * (x < top) for k in arms]
        leader = run.least(arms, lambda k: to_lead[k] - to_trail[k])
        return leader, [to_lead[k] if k == leader else to_trail[k] for k in arms]

    def next_round():
        halfway = [math.ceil((lower_rank(k) + math.ceil(relaxed * len(seen[k]))) / 2) for k in arms]
        levels = [
            max(ranked(k, lower_rank(k)) for k in arms),
            max(ranked(k, halfway[k]) for k in arms),
            max(quantile(seen[k], relaxed, ends) for k in arms),
        ]
        leader, left = min(map(plan, levels), key=lambda plan: sum(plan[1]))
        rival = run.least(set(arms) - {leader}, lambda k: -left[k] / len(seen[k]))
        return leader, [k for k in (leader, rival) if left[k] > 0]

    to_pull = arms[:1]
    while run.play(to_pull):
        lower = [ranked(k, lower_rank(k)) for k in arms]
        upper = [ranked(k, needed(above, k)) for k in arms]
        certified = {k: -lower[k] for k in arms if all(lower[k] >= upper[j] for j in arms if j != k)}
        if certified:
            return run.result(run.least(certified, certified.get), stopped=True)
        leader, to_pull = (leader, [run.samples]) if run.samples < len(arms) else next_round()
    return run.result(leader, stopped=False)
