"""The interface through which policies see their rewards.

Every result has a row for each arm, and runs along any trailing axes. A reward is a level's position on a
finite scale, and the number itself on a continuous one.
"""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from .._base.choice import as_mask, by_arm
from .._base.lanes import hold, rows_at
from .._base.struct import Struct, derived
from .ranks import Share, rank


class Store(Struct):
    """The pulls of each arm. Subclasses keep more, and answer the questions that it allows."""

    pulls: Array
    _kept: Any = derived()  # A policy's summary of each arm.

    @property
    def _run_axes(self) -> int:
        return self.pulls.ndim - 1

    def _pulled(self, arm: Array) -> Array:
        return as_mask(arm, len(self.pulls), self._run_axes)

    def _per_pull(self, amount: Array) -> Array:
        return amount.astype(jnp.float32) / jnp.maximum(self.pulls, 1).astype(jnp.float32)

    def add(self, arm: Array, reward: Array) -> Self:
        """The store with one more reward from an arm, or from each arm of a mask."""
        return self.replace(pulls=self.pulls + self._pulled(arm))

    def mean(self) -> Array:
        """The mean of the rewards' values."""
        raise NotImplementedError

    def _rough_mean(self, per_root: Array) -> Array:
        """The mean, given 1/√n to spare a division. Equal means may come out a last bit apart."""
        return self.mean()

    def order_statistic(self, rank: Array) -> Array:
        """The rank-th lowest reward: the scale's bottom below rank 1, and its top past the last."""
        raise NotImplementedError

    def _count_below(self, x: Array) -> Array:
        raise NotImplementedError

    def quantile(self, share: Share | Any) -> Array:
        """Q̂(share), the least x with F̂(x) ≥ share. Outside (0, 1] it is an end of the scale."""
        return self.order_statistic(rank(share, self.pulls))

    def share_below(self, x: Array) -> Array:
        """p̂(x), the share of rewards strictly below x."""
        return self._per_pull(self._count_below(x))

    def _only(self, arms: Array) -> "Store":
        """A view of the arms `[slots, *runs]`, for their pulls and for questions of rank."""
        return Store(rows_at(self.pulls, arms))


class SumStore(Store):
    """Sums of continuous rewards, compensated so that they neither drift nor stall in float32."""

    sums: Array
    lost: Array

    def add(self, arm: Array, reward: Array) -> Self:
        pulled = self._pulled(arm)
        term = hold(by_arm(arm, reward, len(self.pulls), self._run_axes, 0) + self.lost)
        sums = hold(jnp.where(pulled, self.sums + term, self.sums))
        lost = jnp.where(pulled, term - hold(sums - self.sums), self.lost)
        return super().add(arm, reward).replace(sums=sums, lost=lost)

    def mean(self) -> Array:
        return self._per_pull(self.sums)
