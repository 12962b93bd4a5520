"""Walker's alias method in 32-bit integers: one lookup a reward, however many levels there are.

Probabilities are rounded to multiples of 2⁻³², and one of 0 is never drawn.
"""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from .._core.lanes import hold, lookup
from .._core.struct import static
from .base import Source


class AliasSource(Source):
    """A word's top bits pick a column. Its entry holds a threshold for the other bits, above an alias."""

    entries: Any
    column_bits: int = static()

    @classmethod
    def of(cls, probability: np.ndarray) -> Self:
        levels = probability.shape[-1]
        column_bits = max(1, (levels - 1).bit_length())
        cdf = np.ones((probability.size // levels, 1 << column_bits))
        running = probability.reshape(-1, levels).cumsum(-1)
        cdf[:, :levels] = running / running[:, -1:]
        mass = np.diff(np.rint(cdf * 2.0**32).astype(np.int64), prepend=0)
        return cls(_entries(mass.ravel(), column_bits), column_bits)

    def draw(self, row: Array, nth: Array, bits: Array) -> Array:
        alias_mask = np.uint32((1 << self.column_bits) - 1)
        column = (bits >> (32 - self.column_bits)).astype(jnp.int32)
        entry = lookup(self.entries, (row << self.column_bits) + column)
        keeps = (bits << self.column_bits) < (entry & ~alias_mask)
        return hold(jnp.where(keeps, column, (entry & alias_mask).astype(jnp.int32)))


def _entries(mass: np.ndarray, column_bits: int) -> np.ndarray:
    """Fill each light column from a heavy one. Every row balances, so one sweep serves all the rows."""
    full = 1 << (32 - column_bits)
    light, heavy = np.flatnonzero(mass < full), np.flatnonzero(mass > full)
    lacking = full - mass[light]
    lacked, spared = lacking.cumsum(), (mass[heavy] - full).cumsum()
    kept, alias = mass.copy(), np.arange(len(mass))
    alias[light] = heavy[np.searchsorted(spared, lacked - lacking, side="right")]
    # A heavy column that gave too much is made up by the next one.
    overdrawn = lacked[np.searchsorted(lacked, spared)] - spared
    kept[heavy] = full - overdrawn
    alias[heavy] = np.where(overdrawn > 0, np.roll(heavy, -1), heavy)
    return ((kept & (full - 1)) << column_bits | alias & ((1 << column_bits) - 1)).astype(np.uint32)
