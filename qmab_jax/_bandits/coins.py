"""Rewards of two levels, which need one comparison and no alias table."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from .._base.lanes import hold, is_short, lookup, rows_at
from .base import Source

_CERTAIN = np.uint32(2**32 - 1)


class CoinSource(Source):
    """The upper level comes up when a word is under its row's threshold, or always if that is the largest."""

    thresholds: Any

    @classmethod
    def of(cls, probability: np.ndarray) -> Self:
        return cls(np.minimum(np.rint(probability[..., 1].ravel() * 2.0**32), _CERTAIN).astype(np.uint32))

    def draw(self, row: Array, nth: Array, bits: Array) -> Array:
        if is_short(self.thresholds):
            threshold = rows_at(self.thresholds.reshape(-1, *[1] * row.ndim), row[None])[0]
        else:
            threshold = lookup(self.thresholds, row)
        return hold(((bits < threshold) | (threshold == _CERTAIN)).astype(jnp.int32))
