"""Howard and Ramdas's one-sided beta-binomial mixture bound."""

import math
from bisect import bisect_left
from functools import cache

from scipy.special import betaincc, betaln

# The tuning formula needs alpha < 1/2.
LARGEST_TUNING_ALPHA = 0.49


@cache
def mixture_threshold(p, n, alpha, tuned_for):
    """S_p(n): the fewest successes in n draws that rule out a frequency <= p, or n + 1 if none do."""
    if p == 0:
        return 1
    ell = 2 * math.log(1 / (2 * min(alpha, LARGEST_TUNING_ALPHA)))
    r = p * (1 - p) * max(tuned_for / (ell + math.log(1 + ell)) - 1, 0.001)
    a, b = r / (1 - p), r / p

    def log_j(a, b):
        tail = betaincc(a, b, p)
        return betaln(a, b) + math.log(tail) if tail > 0 else -math.inf

    def log_mixture(s):
        return log_j(a + s, b + n - s) - log_j(a, b) - s * math.log(p) - (n - s) * math.log(1 - p)

    # The mixture grows with s, because it averages likelihood ratios of frequencies above p.
    return bisect_left(range(n + 1), math.log(1 / alpha), key=log_mixture)
