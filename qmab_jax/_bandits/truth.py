"""Ground truth: the arms' true distributions, in float64 on the host.

Arrays have arms on their last axis, or just before the levels, and may have leading axes for runs.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from .._base.shares import TOLERANCE


class Truth(ABC):
    """The distributions of some arms. Here a reward on a finite scale is a level's position."""

    @abstractmethod
    def quantile(self, u: float) -> np.ndarray:
        """Q_k(u) = min{x : F_k(x) ≥ u}, for 0 < u ≤ 1."""

    def strict_quantile(self, u: float) -> np.ndarray:
        """inf{x : F_k(x) > u}."""
        return self.quantile(u)

    @abstractmethod
    def cdf(self, x: np.ndarray) -> np.ndarray:
        """F_k(x), where x broadcasts against the arms."""

    @abstractmethod
    def share_below(self, x: np.ndarray) -> np.ndarray:
        """p_k(x) = P[X_k < x]."""

    @abstractmethod
    def means(self) -> np.ndarray:
        """The mean of each arm's values."""

    @abstractmethod
    def _sizes(self) -> np.ndarray:
        """How large each arm's values are. Rounding goes by this, even where they cancel to about 0."""

    def _quantile_rounding(self) -> np.ndarray | float:
        """How far rounding may move each arm's quantiles. One that is looked up is exact."""
        return 0

    def optimal(self, tau: float, epsilon: float = 0) -> np.ndarray:
        """Whether Q_k(τ + ε) ≥ max_j Q_j(τ)."""
        rounding = self._quantile_rounding()  # U[0.05, 1.05] against U[0, 1] at ε = 0.05 is a tie.
        best = (self.quantile(tau) - rounding).max(-1, keepdims=True)
        reach = self.quantile(1 if epsilon and tau + epsilon > 1 - TOLERANCE else tau + epsilon)
        return (reach + rounding >= best) | (tau + epsilon > 1 + TOLERANCE)

    def least_good(self, tau: float) -> np.ndarray:
        """The least good outcome, min L_τ, with an axis of length 1 for the arms."""
        quantiles, rounding = self.strict_quantile(tau), self._quantile_rounding()
        # The least of those that tie for the top, or rounding could put a constant arm just below it.
        tied = quantiles + rounding >= (quantiles - rounding).max(-1, keepdims=True)
        return np.where(tied, quantiles, quantiles.max(-1, keepdims=True)).min(-1, keepdims=True)

    def regret_gaps(self, tau: float) -> np.ndarray:
        """ρ_k = max_j P[X_j ∈ L_τ] − P[X_k ∈ L_τ]."""
        return _gaps(-self.share_below(self.least_good(tau)), TOLERANCE)

    def mean_gaps(self) -> np.ndarray:
        means, sizes = np.broadcast_arrays(self.means(), self._sizes())
        size_of_best = np.take_along_axis(sizes, means.argmax(-1, keepdims=True), -1)
        return _gaps(means, TOLERANCE * np.maximum(sizes, size_of_best))


def _gaps(merit: np.ndarray, tolerance: float | np.ndarray) -> np.ndarray:
    gaps = merit.max(-1, keepdims=True) - merit
    return np.where(gaps <= tolerance, 0.0, gaps)


@dataclass(frozen=True)
class LevelTruth(Truth):
    probability: np.ndarray  # [..., arms, levels]
    value: np.ndarray  # [..., levels]

    def _inner_cdf(self) -> np.ndarray:
        """F at every level but the top, which a sum rounded below 1 must not be able to pass."""
        return self.probability[..., :-1].cumsum(-1)

    def quantile(self, u: float) -> np.ndarray:
        return (self._inner_cdf() < u - min(TOLERANCE, u / 2)).sum(-1)

    def strict_quantile(self, u: float) -> np.ndarray:
        return (self._inner_cdf() <= u + min(TOLERANCE, (1 - u) / 2)).sum(-1)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return self.share_below(np.floor(x) + 1)

    def share_below(self, x: np.ndarray) -> np.ndarray:
        return (self.probability * (np.arange(self.probability.shape[-1]) < np.asarray(x)[..., None])).sum(-1)

    def means(self) -> np.ndarray:
        return (self.probability * self.value[..., None, :]).sum(-1)

    def _sizes(self) -> np.ndarray:
        return (self.probability * np.abs(self.value)[..., None, :]).sum(-1)


@dataclass(frozen=True)
class TableTruth(Truth):
    """Each arm puts an equal share on each entry of its sorted row."""

    quantile_table: np.ndarray  # [..., arms, points]

    def _entry(self, index: float) -> np.ndarray:
        return self.quantile_table[..., int(np.clip(index, 0, self.quantile_table.shape[-1] - 1))]

    def quantile(self, u: float) -> np.ndarray:
        return self._entry(np.ceil((u - TOLERANCE) * self.quantile_table.shape[-1]) - 1)

    def strict_quantile(self, u: float) -> np.ndarray:
        return self._entry(np.floor((u + TOLERANCE) * self.quantile_table.shape[-1]))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return (self.quantile_table <= np.asarray(x)[..., None]).mean(-1)

    def share_below(self, x: np.ndarray) -> np.ndarray:
        return (self.quantile_table < np.asarray(x)[..., None]).mean(-1)

    def means(self) -> np.ndarray:
        return self.quantile_table.mean(-1)

    def _sizes(self) -> np.ndarray:
        return np.abs(self.quantile_table).mean(-1)


@dataclass(frozen=True)
class GaussianTruth(Truth):
    true_mean: np.ndarray
    true_std: np.ndarray

    def quantile(self, u: float) -> np.ndarray:
        return self.true_mean + self.true_std * np.where(self.true_std > 0, special.ndtri(u), 0)

    def _spread_share(self, x: np.ndarray) -> np.ndarray:
        return special.ndtr((x - self.true_mean) / np.where(self.true_std > 0, self.true_std, 1))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return np.where(self.true_std > 0, self._spread_share(x), self.true_mean <= x)

    def share_below(self, x: np.ndarray) -> np.ndarray:
        return np.where(self.true_std > 0, self._spread_share(x), self.true_mean < x)

    def means(self) -> np.ndarray:
        return self.true_mean

    def _sizes(self) -> np.ndarray:
        return np.abs(self.true_mean) + self.true_std

    def _quantile_rounding(self) -> np.ndarray:
        return TOLERANCE * self._sizes()


@dataclass(frozen=True)
class UniformTruth(Truth):
    true_low: np.ndarray
    true_high: np.ndarray

    def quantile(self, u: float) -> np.ndarray:
        return self.true_low + u * (self.true_high - self.true_low)

    def share_below(self, x: np.ndarray) -> np.ndarray:
        width = self.true_high - self.true_low
        return np.where(
            width > 0, np.clip((x - self.true_low) / np.where(width > 0, width, 1), 0, 1), self.true_low < x
        )

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return np.where(x >= self.true_high, 1.0, self.share_below(x))

    def means(self) -> np.ndarray:
        return (self.true_low + self.true_high) / 2

    def _sizes(self) -> np.ndarray:
        return np.maximum(np.abs(self.true_low), np.abs(self.true_high))

    def _quantile_rounding(self) -> np.ndarray:
        return TOLERANCE * self._sizes()
