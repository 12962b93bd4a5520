"""QuantileIMED's rating of the arms, once each has a reward."""

import math

import numpy as np

from .empirical import exact, share_below
from .selection import bernoulli_kl


def imed_indices(samples, ends, tau, guard, order):
    """The leader and every arm's index, which for the leader is ln t. The lower `order` wins a tie."""
    seen, arms = [sorted(sample) for sample in samples], range(len(samples))
    pulls = [len(arm) for arm in seen]
    t, x = sum(pulls), max(arm[math.floor(exact(tau) * len(arm))] for arm in seen)
    leader = min(arms, key=lambda k: (share_below(seen[k], x), pulls[k], order[k]))

    def index(k):
        n, above = pulls[k], [reward for reward in seen[k] if reward > x]
        m = min(len(arms) * n, t - pulls[leader] + n)
        shares = [float(share_below(seen[arm], x)) for arm in (k, leader)]
        to_beat_leader = n * bernoulli_kl(*shares) + math.log(m)
        if x == ends[1]:
            return to_beat_leader
        gain = (float(share_below(seen[leader], above[0])) if above else 1) - tau
        cap = max(1, guard * (len(arms) - 1) * tau * (1 - tau) / gain**2)
        return min(to_beat_leader, n * bernoulli_kl(1 - len(above) / n, tau) + math.log(min(m, cap)))

    return leader, np.array([math.log(t) if k == leader else index(k) for k in arms])
