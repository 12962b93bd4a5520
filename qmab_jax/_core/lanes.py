"""Array helpers for tensors whose trailing axes are runs, one to a SIMD lane.

XLA's CPU code vectorises elementwise loops over the last axis, and little else. So short leading axes are
reduced by unrolled elementwise operations, and `hold` says where one loop ends and the next begins.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_Tree = TypeVar("_Tree")

_UNROLLED = 16  # Longer axes are reduced in groups, so that compile time grows with the logarithm.
_GROUPS = 10


def hold(value: _Tree) -> _Tree:
    """Compute `value` once. XLA would otherwise repeat it inside every loop that broadcasts it."""
    return jax.tree.map(lax.optimization_barrier, value)


def positions(length: int, trailing: int) -> np.ndarray:
    """0, 1, … along a new leading axis, ahead of `trailing` others."""
    return np.arange(length, dtype=np.int32).reshape(length, *[1] * trailing)


def fold(combine: Callable[[Any, Any], Any], term: Callable[..., Any], *arrays: Any) -> Any:
    """Reduce `term` of the rows of `arrays` by `combine`, in one pass that stores no term."""
    length = len(arrays[0])
    if length <= _UNROLLED:
        return functools.reduce(combine, [term(*(array[row] for array in arrays)) for row in range(length)])
    size, spare = divmod(length, _GROUPS)
    groups = [term(*(array[group * size :][:size] for array in arrays)) for group in range(_GROUPS)]
    folded = fold(combine, lambda row: row, hold(functools.reduce(combine, groups)))
    return combine(folded, fold(combine, term, *(array[-spare:] for array in arrays))) if spare else folded


def greatest(values: Array) -> Array:
    """The maximum over the leading axis."""
    return hold(fold(jnp.maximum, lambda row: row, hold(values)))


def least(values: Array) -> Array:
    """The minimum over the leading axis."""
    return hold(fold(jnp.minimum, lambda row: row, hold(values)))


def total(values: Array) -> Array:
    """The sum over the leading axis. Booleans count as 0 and 1."""
    dtype = jnp.int32 if values.dtype == bool else values.dtype
    return hold(fold(jnp.add, lambda row: row.astype(dtype), values))


def greatest_of_others(values: Array, floor: Any) -> Array:
    """For each row, the maximum of the other rows, or `floor` if there is none."""
    values = hold(values)
    top = greatest(values)
    tied = hold(fold(jnp.add, lambda row: (row == top).astype(jnp.int32), values)) > 1
    second = hold(fold(jnp.maximum, lambda row: jnp.where(row == top, floor, row), values))
    return jnp.where((values == top) & ~tied, second, top)


def row_at(values: Array, index: Array) -> Array:
    """`values[index]` in each run, by selection, which is faster than a gather on a short axis."""
    rows = positions(len(values), values.ndim - 1)
    return hold(fold(jnp.add, lambda at, row: jnp.where(at == index, row, 0), rows, values))


def lookup(table: Array, index: Array) -> Array:
    """`table[index]` from a flat table that all runs share. The index must be in range."""
    return hold(table.at[hold(index)].get(mode="promise_in_bounds", wrap_negative_indices=False))


def _flat_index(buffer: Array, index: Array) -> Array:
    runs = buffer.shape[1:]
    return index * math.prod(runs) + np.arange(math.prod(runs), dtype=np.int32).reshape(runs)


def read(buffer: Array, index: Array) -> Array:
    """`buffer[index]` in each run, for a long buffer. The index must be in range."""
    flat = buffer.reshape(-1).at[_flat_index(buffer, index)]
    return flat.get(mode="promise_in_bounds", wrap_negative_indices=False)


def write(buffer: Array, index: Array, value: Array, where: Array) -> Array:
    """`buffer[index] = value` in each run, wherever `where` holds."""
    flat = buffer.reshape(-1).at[jnp.where(where, _flat_index(buffer, index), buffer.size)]
    return flat.set(value, mode="drop", wrap_negative_indices=False).reshape(buffer.shape)
