"""The beta-binomial mixture bound of Howard and Ramdas, *Sequential estimation of quantiles* (2022).

S_p(n) or more successes in n draws rule out a frequency of p or less, at every n at once. S depends on no
data, so it is tabulated on the host in float64.
"""

import functools
import math
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy import special

from .._core.lanes import lookup
from .._core.struct import Struct

TOLERANCE = 1e-12  # A sum of shares this near 1 is 1.

_EXACT_UP_TO = 2**14
# Past that, the grid is the float32 numbers with 7 bits of mantissa: steps of under 1%, indexed by a shift.
_GRID_SHIFT = 16
_GRID_START = int(np.float32(_EXACT_UP_TO).view(np.int32)) >> _GRID_SHIFT
_GRID_END = int(np.float32(2**31).view(np.int32)) >> _GRID_SHIFT


def _log_evidence(
    p: float, alpha: float, tuned_for: float, successes: np.ndarray, n: np.ndarray
) -> np.ndarray:
    """ln M_p(s, n)."""
    ell = 2 * math.log(1 / (2 * min(alpha, 0.49)))
    r = p * (1 - p) * max(tuned_for / (ell + math.log1p(ell)) - 1, 0.001)
    a, b = r / (1 - p), r / p

    def log_tail(a: Any, b: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return special.betaln(a, b) + np.log(special.betainc(b, a, 1 - p))

    failures = n - successes
    likelihood = successes * math.log(p) + failures * math.log1p(-p)
    return log_tail(a + successes, b + failures) - log_tail(a, b) - likelihood


def threshold(p: float, n: Any, alpha: float, tuned_for: float) -> np.ndarray:
    """S_p(n): the least s ≤ n with M_p(s, n) ≥ 1/α, or n + 1 if there is none.

    >>> threshold(0.5, [10, 100, 1000], alpha=0.005, tuned_for=1000).tolist()
    [11, 72, 557]
    """
    n = np.asarray(n, np.int64)
    if p < TOLERANCE:
        return np.ones_like(n)
    if p > 1 - TOLERANCE:
        return n + 1
    return _bisect(p, alpha, tuned_for, n, np.floor(p * n).astype(np.int64), n + 1)


def _bisect(p: float, alpha: float, tuned_for: float, n: np.ndarray, few: Any, enough: Any) -> np.ndarray:
    """S_p(n), given that it is over `few` and at most `enough`."""
    few, enough = np.array(few), np.array(enough)
    while (unsettled := enough - few > 1).any():
        middle = (few[unsettled] + enough[unsettled]) // 2
        passes = _log_evidence(p, alpha, tuned_for, middle, n[unsettled]) >= -math.log(alpha)
        enough[unsettled] = np.where(passes, middle, enough[unsettled])
        few[unsettled] = np.where(passes, few[unsettled], middle)
    return enough


def _exact_table(p: float, alpha: float, tuned_for: float) -> np.ndarray:
    """S_p(0), …, S_p(2¹⁴). One more draw raises S by 0 or 1, so a coarse pass brackets the rest."""
    n, stride = np.arange(_EXACT_UP_TO + 1), 8
    if not TOLERANCE <= p <= 1 - TOLERANCE:
        return threshold(p, n, alpha, tuned_for)
    coarse = threshold(p, n[::stride], alpha, tuned_for)
    before, after = coarse[n // stride], coarse[-(-n // stride)]
    few, enough = np.maximum(before, after - -n % stride) - 1, np.minimum(after, before + n % stride)
    return _bisect(p, alpha, tuned_for, n, few, enough)


class MixtureTable(Struct):
    """S_p(n) for every count that fits a counter: exact up to 2¹⁴, and never too low beyond.

    Entries are S/n, less 1 where p is over ½ so that they stay small. Past 2¹⁴ one entry serves a step of the
    grid: the larger of its two ends, with room for the rounding of S and of float32.
    """

    p: Any
    ratios: Any

    @classmethod
    @functools.lru_cache(maxsize=256)
    def of(cls, p: float, alpha: float, tuned_for: float) -> Self:
        n, whole = np.arange(_EXACT_UP_TO + 1), bool(np.float32(p) > 0.5)
        exact = (_exact_table(p, alpha, tuned_for) + 0.5 - whole * n) / np.maximum(n, 1)
        grid = (np.arange(_GRID_START, _GRID_END + 2, dtype=np.int32) << _GRID_SHIFT).view(np.float32)
        grid = grid.astype(np.int64)
        at_grid = (threshold(p, grid, alpha, tuned_for) + (1.5 if p >= TOLERANCE else 0.5)) / grid - whole
        beyond = np.maximum(at_grid[:-1], at_grid[1:]) + np.abs(at_grid[1:]) * 2.0**-22
        return cls(np.float32(max(p, 0)), np.concatenate([exact, beyond]).astype(np.float32))

    def __call__(self, n: Array) -> Array:
        count = jnp.maximum(n, 1).astype(jnp.float32)
        step = (lax.bitcast_convert_type(count, jnp.int32) >> _GRID_SHIFT) - _GRID_START
        index = jnp.where(n <= _EXACT_UP_TO, n, _EXACT_UP_TO + 1 + step)
        part = jnp.floor(count * lookup(jnp.asarray(self.ratios), index)).astype(jnp.int32)
        return part + jnp.where(self.p > 0.5, n, 0)
