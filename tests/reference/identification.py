"""The identification rules, each run on a table in which the n-th pull of arm k yields `rewards[k, n]`.

`order` gives each arm a priority, and the lower one wins every tie that a rule leaves open. A round that
would pass the budget is not played, and `cut_short` lists those of its arms that would fit, in their order.
No rule says which arm leads a run that has not stopped, so `best` is then only a sensible guess.
"""

import math
from bisect import insort
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .empirical import exact, quantile, share_below
from .mixture import mixture_threshold


class Identified(NamedTuple):
    best: int
    samples: int
    stopped: bool
    pulls: np.ndarray
    cut_short: list[int]


class Run:
    """The rewards that one run has seen, in ascending order for each arm."""

    def __init__(self, rewards, budget, order):
        self.rewards, self.budget = rewards, budget
        self.arms = list(range(len(rewards)))
        self.order = self.arms if order is None else [int(priority) for priority in order]
        self.seen = [[] for _ in self.arms]
        self.totals = np.zeros(len(self.arms))
        self.samples = 0
        self.cut_short = []

    def play(self, arms):
        """Pull each of `arms` once, if the budget allows them all, and say whether it did."""
        if self.samples + len(arms) > self.budget:
            self.cut_short = sorted(arms)[: self.budget - self.samples]
            return False
        for k in arms:
            reward = float(self.rewards[k, len(self.seen[k])])
            insort(self.seen[k], reward)
            self.totals[k] += reward
        self.samples += len(arms)
        return True

    def ranked(self, arms, cost):
        """`arms` from the least cost to the greatest."""
        return sorted(arms, key=lambda k: (cost(k), self.order[k]))

    def least(self, arms, cost):
        return self.ranked(arms, cost)[0]

    def favourite(self):
        """The answer before any data."""
        return self.least(self.arms, lambda k: 0)

    def result(self, best, stopped):
        pulls = np.array([len(arm) for arm in self.seen])
        return Identified(best, self.samples, stopped, pulls, self.cut_short)


def radius(m, delta):
    return math.sqrt(math.log(math.pi**2 * m**2 / (3 * delta)) / (2 * m))


def relaxed_level(tau, epsilon):
    """tau + epsilon, taken as 1 when it is within rounding of 1."""
    level = exact(tau) + exact(epsilon)
    return Fraction(1) if abs(level - 1) <= 1e-12 else level


def qpac(rewards, ends, tau, epsilon, delta, stop="paper", budget=math.inf, order=None):
    """With `stop="rivals"` each arm has its own x+ to beat. Those that pass are compared at the greatest."""
    run = Run(rewards, budget, order)
    seen, active, best = run.seen, run.arms, run.favourite()
    relaxed = float(relaxed_level(tau, epsilon))
    if len(active) == 1 or relaxed > 1:
        return run.result(best, stopped=True)

    while run.play(active):
        c = radius(len(seen[active[0]]), delta / len(run.arms))
        x_minus = max(quantile(seen[k], tau - c, ends) for k in active)
        upper = {k: quantile(seen[k], tau + c, ends) for k in active}
        x_plus = {k: max(upper[j] for j in active if stop == "paper" or j != k) for k in active}
        active = [k for k in active if not quantile(seen[k], relaxed + c, ends) < x_minus]
        passing = [k for k in active if x_plus[k] <= quantile(seen[k], relaxed - c, ends)]
        best = run.least(
            passing or active, {k: share_below(seen[k], max(upper.values())) for k in active}.get
        )
        if passing or (stop == "rivals" and len(active) == 1):
            return run.result(best, stopped=True)
    return run.result(best, stopped=False)


def qlucb(rewards, ends, tau, epsilon, delta, sampling="ordinal", tuned_for=100, budget=math.inf, order=None):
    """`sampling="published"` ignores `order`: its ties go to the lowest index."""
    run = Run(rewards, budget, None if sampling == "published" else order)
    seen, arms, leader = run.seen, run.arms, run.favourite()
    (bottom, top), relaxed = ends, relaxed_level(tau, epsilon)
    if len(arms) == 1 or relaxed > 1:
        return run.result(leader, stopped=True)
    alpha, halfway = delta / len(arms), (exact(tau) + relaxed) / 2

    def upper_bound(ascending):
        needed = mixture_threshold(tau, len(ascending), alpha, tuned_for)
        return ascending[needed - 1] if needed <= len(ascending) else top

    def lower_bound(ascending):
        needed = mixture_threshold(float(1 - relaxed), len(ascending), alpha, tuned_for)
        return ascending[-needed] if needed <= len(ascending) else bottom

    def rivals(k):
        return [j for j in arms if j != k]

    def published_round(lower, upper):
        leader = run.least(arms, lambda k: -lower[k])
        challenger = run.least(rivals(leader), lambda k: -upper[k])
        return leader, [leader if run.samples % 2 == 0 else challenger]

    def ordinal_round(lower, upper):
        target = max(quantile(arm, halfway, ends) for arm in seen)
        leader = run.least(arms, lambda k: share_below(seen[k], target))
        challenger = run.least(rivals(leader), lambda k: (-upper[k], len(seen[k])))
        wanted = {leader: lower[leader] < target, challenger: upper[challenger] > target}
        return leader, [k for k in wanted if wanted[k]]

    next_round = {"published": published_round, "ordinal": ordinal_round}[sampling]
    to_pull = arms[:1]
    while run.play(to_pull):
        lower, upper = [lower_bound(arm) for arm in seen], [upper_bound(arm) for arm in seen]
        certified = {k: -lower[k] for k in arms if all(lower[k] >= upper[j] for j in rivals(k))}
        if certified:
            return run.result(run.least(certified, certified.get), stopped=True)
        # The first sweep goes one arm at a time, and a certificate may cut it short.
        sweeping = run.samples < len(arms)
        leader, to_pull = (leader, [run.samples]) if sweeping else next_round(lower, upper)
    return run.result(leader, stopped=False)


def successive_elimination(rewards, epsilon, delta, budget=math.inf, order=None):
    """`rewards` holds the scale's values."""
    run = Run(rewards, budget, order)
    active, best = run.arms, run.favourite()
    if len(active) == 1:
        return run.result(best, stopped=True)

    while run.play(active):
        t = len(run.seen[best])
        c, means = radius(t, delta / len(run.arms)), run.totals / t
        best, runner_up = run.ranked(active, (-means).item)[:2]
        active = [k for k in active if not means[best] - means[k] > 2 * c]
        if len(active) == 1 or means[best] - means[runner_up] >= 2 * c - epsilon:
            return run.result(best, stopped=True)
    return run.result(best, stopped=False)


def median_elimination(rewards, epsilon, delta, budget=math.inf, order=None):
    """`rewards` holds the scale's values. A round is one pull of each active arm."""
    run = Run(rewards, budget, order)
    active, best = run.arms, run.favourite()
    phase_epsilon, phase_delta = epsilon / 4, delta / 2
    while len(active) > 1:
        run.totals[:] = 0  # A phase judges by its own pulls alone.
        for _ in range(math.ceil(4 / phase_epsilon**2 * math.log(3 / phase_delta))):
            if not run.play(active):
                return run.result(best, stopped=False)
            best = run.least(active, lambda k: -run.totals[k])
        active = run.ranked(active, lambda k: -run.totals[k])[: math.ceil(len(active) / 2)]
        phase_epsilon, phase_delta = 0.75 * phase_epsilon, phase_delta / 2
    return run.result(best, stopped=True)


def quantile_rejects(rewards, ends, tau, budget, order=None):
    """`budget` is the rule's own N, at least the number of arms. Every arm gets at least one pull."""
    run = Run(rewards, budget, order)
    seen, active, arms = run.seen, run.arms, len(run.arms)
    if budget < arms:
        raise ValueError(f"a budget of {budget} cannot pull each of {arms} arms")
    harmonic = Fraction(1, 2) + sum(Fraction(1, i) for i in range(2, arms + 1))

    def weakness(k):
        level = quantile(seen[k], exact(tau), ends)
        return -level, share_below(seen[k], level)

    for phase in range(1, arms):
        quota = max(1, math.ceil((budget - arms) / (harmonic * (arms + 1 - phase))))
        for _ in range(quota - len(seen[active[0]])):
            run.play(active)
        active = run.ranked(active, weakness)[:-1]
    return run.result(active[0], stopped=True)
