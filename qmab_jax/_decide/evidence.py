"""What a table of counts shows about each arm's quantile, worked out on the host.

Levels are positions. A bound that the data do not give is an end of the scale: its first or last level if it
was declared, and otherwise a position beyond every level seen.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .._base.shares import TOLERANCE, any_answer_is_right
from .._bounds.mixture import threshold

TUNED_FOR = 100  # QLUCB's default. It must not depend on the data.
MAX_RATINGS_AN_ARM = 10**12  # Beyond it, float64 no longer resolves the mixture's log-evidence.


class Flip(NamedTuple):
    """`ratings` more at `level` would move the quantile there."""

    level: int
    ratings: int
    share: float  # At or below the lower of the two levels.


class Evidence:
    """The quantiles, intervals and certificates for `counts[arms, levels]`."""

    def __init__(self, counts: np.ndarray, declared: bool, tau: float, epsilon: float, delta: float) -> None:
        arms, levels = counts.shape
        self._at_most, self._pulls = counts.cumsum(axis=1), counts.sum(axis=1)
        self._bottom, self._top = (0, levels - 1) if declared else (-1, levels)
        self._tau = _fraction(tau)

        ranks = np.array([math.ceil(self._tau * n) for n in self._pulls.tolist()])
        self.quantiles = np.where(self._pulls > 0, self._order_statistic(ranks), -1)  # −1 with no ratings.
        self.best = (self.quantiles == self.quantiles.max()) & (self._pulls > 0)
        self.lower, self.upper = self._bounds(tau, tau, delta / (2 * arms))

        lower, upper = self._bounds(tau + epsilon, tau, delta / arms)
        runner_up, highest = np.sort(np.append(upper, self._bottom))[-2:]
        self.certified = lower >= np.where(upper == highest, runner_up, highest)
        self.certified |= any_answer_is_right(arms, tau, epsilon)

    def _order_statistic(self, rank: np.ndarray) -> np.ndarray:
        level = (self._at_most < rank[:, None]).sum(axis=1)
        return np.where(rank < 1, self._bottom, np.where(rank > self._pulls, self._top, level))

    def _bounds(self, below: float, above: float, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """A lower bound on Q(below) and an upper one on Q(above), each wrong at most `alpha` of the time."""
        n = self._pulls
        return (
            self._order_statistic(n + 1 - threshold(1 - below, n, alpha, TUNED_FOR)),
            self._order_statistic(threshold(above, n, alpha, TUNED_FOR)),
        )

    def flip(self, arm: int) -> Flip | None:
        """The easiest change of the arm's quantile, if a share lies within one standard error of τ."""
        tau, n, at_most = self._tau, int(self._pulls[arm]), self._at_most[arm]
        if not n:
            return None
        level = self.quantiles[arm]
        through, before = int(at_most[level]), int(at_most[level - 1]) if level else 0

        def near(count: int) -> bool:
            return 0 < count < n and (count - tau * n) ** 2 <= tau * (1 - tau) * n

        flips = []
        if near(through):
            higher = int(np.searchsorted(at_most, through, side="right"))
            flips.append(Flip(higher, math.floor(through / tau) + 1 - n, through / n))
        if near(before):
            lower = int(np.searchsorted(at_most, before))
            flips.append(Flip(lower, math.ceil((tau * n - before) / (1 - tau)), before / n))
        return min(flips, key=lambda flip: flip.ratings, default=None)


def _fraction(share: float) -> Fraction:
    """The fraction that a float stands for, so that 0.3 of 50 is 15 and 5/6 of 6 is 5."""
    simple = Fraction(share).limit_denominator(10**6)
    return simple if 0 < simple < 1 and abs(simple - share) < TOLERANCE else Fraction(str(share))
