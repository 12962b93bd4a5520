"""Quantiles and shares of one arm's rewards, given in ascending order."""

import math
from bisect import bisect_left
from fractions import Fraction


def exact(number):
    """The decimal that was typed, so that 0.3 * 50 is 15."""
    return Fraction(str(number))


def quantile(ascending, u, ends):
    """min{x : F(x) >= u}, or an end of the scale when u is outside (0, 1]."""
    bottom, top = ends
    if u <= 0:
        return bottom
    if u > 1:
        return top
    return ascending[math.ceil(u * len(ascending)) - 1]


def share_below(ascending, x):
    """P[X < x], as a fraction so that equal shares tie."""
    return Fraction(bisect_left(ascending, x), len(ascending))
