"""Intervals for shares and their differences, from the definitions, in plain float64."""

import numpy as np


def log_urn_ratio(p, s, n, prior):
    """A Pólya urn's chance of the ratings, over their chance at the share p: one factor for each rating."""
    p = np.asarray(p, float)[..., None]
    hits, misses = np.arange(s), np.arange(n - s)
    urn = np.log(prior * p + hits).sum(-1) + np.log(prior * (1 - p) + misses).sum(-1)
    return urn - np.log(prior + np.arange(n)).sum() - (s * np.log(p) + (n - s) * np.log(1 - p))[..., 0]


GRID = (np.arange(1000) + 0.5) / 1000


def band(s, n, alpha):
    kept = GRID[log_urn_ratio(GRID, s, n, 7) < -np.log(alpha)]
    return kept[0], kept[-1]


def pooled(s, n, t, m, alpha):
    kept = log_urn_ratio(GRID, s, n, 50)[:, None] + log_urn_ratio(GRID, t, m, 50) < -np.log(alpha)
    differences = (GRID[:, None] - GRID)[kept]
    return differences.min(), differences.max()


def difference(s, n, t, m, arms, levels, delta, shared_raters):
    """The interval for s/n − t/m, at one of `levels` levels."""
    (low, high), (other_low, other_high) = (
        band(*counts, (1 if shared_raters else 0.2) * delta / (arms * levels)) for counts in [(s, n), (t, m)]
    )
    lower, upper = low - other_high, high - other_low
    if shared_raters:
        return lower, upper
    together = pooled(s, n, t, m, 0.8 * delta / ((arms - 1) * levels))
    return max(lower, together[0]), min(upper, together[1])
