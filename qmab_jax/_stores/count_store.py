"""Rewards on a finite scale, as cumulative integer counts."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from .._base.choice import by_arm
from .._base.lanes import fold, hold, is_short, positions, rows_at
from .store import Store


class CountStore(Store):
    """`at_most[x, k]` counts arm k's rewards at or below level x, for every level but the top.

    Each question is then one pass of comparisons, with no scatter, sort or cumulative sum.
    """

    at_most: Array
    values: Array

    @property
    def _levels(self) -> np.ndarray:
        return positions(len(self.at_most), self.pulls.ndim)

    def add(self, arm: Array, reward: Array) -> Self:
        level = by_arm(arm, reward, len(self.pulls), self._run_axes, otherwise=len(self.values))
        level = hold(level) if len(self.at_most) > 1 else level
        return super().add(arm, reward).replace(at_most=self.at_most + (level <= self._levels))

    def _gained(self) -> Array:
        """The sum of the rewards' values above the bottom one."""
        if len(self.values) == 1:
            return jnp.zeros_like(self.pulls)
        rises = (self.values[1:] - self.values[:-1])[:, None]
        return fold(jnp.add, lambda rise, count: rise * (self.pulls - count), rises, self.at_most)

    def mean(self) -> Array:
        return self.values[0] + self._per_pull(self._gained())

    def _rough_mean(self, per_root: Array) -> Array:
        return self.values[0] + self._gained() * per_root * per_root

    def order_statistic(self, rank: Array) -> Array:
        if len(self.values) == 1:
            return jnp.zeros_like(self.pulls)
        rank = rank if is_short(self.at_most) else hold(rank)
        return hold(fold(jnp.add, lambda count: (count < rank).astype(jnp.int32), self.at_most))

    def _only(self, arms: Array) -> Self:
        return self.replace(pulls=rows_at(self.pulls, arms), at_most=rows_at(self.at_most, arms))

    def _count_below(self, x: Array) -> Array:
        def count_if_below(level: Array, count: Array) -> Array:
            return jnp.where(level < x, count, 0)

        inner = fold(jnp.maximum, count_if_below, self._levels, self.at_most) if len(self.at_most) else 0
        return jnp.where(x > len(self.at_most), self.pulls, inner)
