"""How each regret policy rates the arms for its next pull. Higher is better, and t is the pulls so far."""

import math
from functools import wraps

import numpy as np
from scipy.optimize import brentq
from scipy.special import rel_entr, softmax

from .empirical import exact, quantile, share_below


def after_first_sweep(rule):
    """Until every arm has a reward, split a weight of 1 among those with none and give the rest 0."""

    @wraps(rule)
    def swept(samples, *args, **kwargs):
        unpulled = pulls_of(samples) == 0
        return unpulled / unpulled.sum() if unpulled.any() else rule(samples, *args, **kwargs)

    return swept


def pulls_of(samples):
    return np.array([len(sample) for sample in samples])


@after_first_sweep
def qucb_scores(samples, ends, tau, alpha=2):
    ascending, pulls = [np.sort(sample) for sample in samples], pulls_of(samples)
    radius = np.sqrt(alpha * math.log(pulls.sum()) / pulls)
    target = max(
        quantile(arm, tau + c if c > 0 else exact(tau), ends)
        for arm, c in zip(ascending, radius, strict=True)
    )
    return radius - [float(share_below(arm, target)) for arm in ascending]


def bernoulli_kl(f, p):
    return rel_entr(f, p) + rel_entr(1 - f, 1 - p)


def kl_upper_quantile(ascending, top, tau, log_t):
    """min{x : F(x) > tau and n kl(F(x), tau) >= ln t}, else the top."""
    n = len(ascending)
    # kl(f, tau) grows with f above tau, so the first rank that passes holds the least such x.
    ranks = np.arange(math.floor(exact(tau) * n) + 1, n + 1)
    # Equality does occur, as at tau = 1/2, F = 1 and t = 2^n, and rounding must not decide it.
    passing = ranks[n * bernoulli_kl(ranks / n, tau) >= log_t - 1e-9]
    return ascending[passing[0] - 1] if passing.size else top


def kl_lower_bound(share, n, log_t):
    """min{q : n kl(share, q) <= ln t}, for a share above 0."""
    return brentq(lambda q: n * bernoulli_kl(share, q) - log_t, 1e-300, share, xtol=1e-14)


@after_first_sweep
def klqucb_scores(samples, ends, tau):
    """Minus each arm's lower bound.

    Arms with nothing below the target tie at a bound of 0, and the fewest pulls win that tie. So they score
    1, 2, ... by how many pulls they lack, which no tolerance for rounding can blur.
    """
    ascending, pulls = [np.sort(sample) for sample in samples], pulls_of(samples)
    log_t = math.log(pulls.sum())
    target = max(kl_upper_quantile(arm, ends[1], tau, log_t) for arm in ascending)
    shares = [float(share_below(arm, target)) for arm in ascending]
    return np.array(
        [
            -kl_lower_bound(share, n, log_t) if share > 0 else 1.0 + pulls.max() - n
            for share, n in zip(shares, pulls, strict=True)
        ]
    )


def thompson_choice_shares(samples, levels, tau, prior, draws, rng):
    """How often each arm wins in `draws` posterior draws, on a scale of `levels` levels. Ties are split."""
    counts = [np.bincount(sample, minlength=levels) for sample in samples]
    drawn = np.stack([rng.dirichlet(arm + prior, draws) for arm in counts], axis=1)
    at_most = drawn.cumsum(axis=2)[..., :-1]
    target = (at_most <= tau).sum(axis=2).max(axis=1)
    # The least P[X < x] is the greatest P[X >= x], and it is exactly 0 for every arm at the bottom level.
    below = np.pad(at_most, [(0, 0), (0, 0), (1, 0)])[np.arange(draws), :, target]
    winners = below == below.min(axis=1, keepdims=True)
    return (winners / winners.sum(axis=1, keepdims=True)).mean(axis=0)


@after_first_sweep
def mean_scores(valued_samples):
    return np.array([np.mean(sample, dtype=np.float64) for sample in valued_samples])


@after_first_sweep
def ucb1_scores(valued_samples):
    pulls = pulls_of(valued_samples)
    return mean_scores(valued_samples) + np.sqrt(2 * math.log(pulls.sum()) / pulls)


@after_first_sweep
def softmax_probabilities(valued_samples, temperature):
    return softmax(mean_scores(valued_samples) / temperature)


@after_first_sweep
def epsilon_greedy_probabilities(valued_samples, epsilon):
    """Arms that tie for the best mean split the greedy share."""
    means = mean_scores(valued_samples)
    best = means == means.max()
    return epsilon / len(means) + (1 - epsilon) * best / best.sum()


def log_preferences(counts, values, beta):
    """log A_i, where `counts[i, x]` is the weight that arm i puts on `values[x]`."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    lead = np.subtract.outer(values, values, dtype=np.float64)
    gain = np.power(lead, beta, out=np.zeros_like(lead), where=lead > 0)
    pairs = shares @ gain @ shares.T
    np.fill_diagonal(pairs, 1)
    with np.errstate(divide="ignore"):
        return np.log(pairs).sum(axis=1)


@after_first_sweep
def fractional_log_preferences(valued_samples, beta):
    """log A_i, which is -inf for an arm that has never beaten one of its rivals."""
    values = np.unique(np.concatenate(valued_samples))
    counts = [np.bincount(values.searchsorted(arm), minlength=len(values)) for arm in valued_samples]
    return log_preferences(np.array(counts), values, beta)


@after_first_sweep
def optimistic_log_preferences(samples, values, beta):
    """log A_i with pseudo-counts: 1/L a level, and on the top 1 more at the start and at t = 2K, 4K, ..."""
    levels, t = len(values), pulls_of(samples).sum()
    counts = np.array([np.bincount(sample, minlength=levels) for sample in samples]) + 1 / levels
    counts[:, -1] += 1
    milestone = 2 * len(samples)
    while milestone <= t:
        counts[:, -1] += 1
        milestone *= 2
    return log_preferences(counts, values, beta)
