"""Array helpers for tensors whose trailing axes are runs, one to a SIMD lane.

XLA's CPU code vectorises elementwise loops over the last axis, and little else. So short leading axes are
reduced by unrolled elementwise operations, and `hold` says where one loop ends and the next begins.
"""

import contextlib
import contextvars
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

_UNROLLED = 24  # Longer axes are reduced in groups, so that compile time grows with the logarithm.
_GROUPS = 10


_one_kernel = contextvars.ContextVar("one_kernel", default=False)
_barrier_call = jax.jit(lambda value: lax.optimization_barrier(value))


@contextlib.contextmanager
def for_one_kernel() -> Iterator[None]:
    """Trace a program that is to be compiled as one CPU kernel, which can hold no barrier and no scatter."""
    token = _one_kernel.set(True)
    try:
        yield
    finally:
        _one_kernel.reset(token)


def hold(value: Any) -> Array:
    """Compute `value` once. XLA would otherwise repeat it inside every loop that broadcasts it."""
    if _one_kernel.get():  # Fusion stops at a call, and LLVM then inlines it to nothing.
        return set_xla_metadata(_barrier_call(value), inlineable="false")
    return lax.optimization_barrier(value)


def positions(length: int, trailing: int) -> np.ndarray:
    """0, 1, … along a new leading axis, ahead of `trailing` others."""
    return np.arange(length, dtype=np.int32).reshape(length, *[1] * trailing)


def is_short(array: Any) -> bool:
    """Whether `fold` takes its rows one by one."""
    return len(array) <= _UNROLLED


def _pairwise(combine: Callable[[Any, Any], Any], terms: list[Any]) -> Any:
    half = len(terms) // 2
    return combine(_pairwise(combine, terms[:half]), _pairwise(combine, terms[half:])) if half else terms[0]


def fold(combine: Callable[[Any, Any], Any], term: Callable[..., Any], *arrays: Any) -> Any:
    """Reduce `term` of the rows of `arrays` by `combine`, in one pass that stores no term."""
    length = len(arrays[0])
    if is_short(arrays[0]):
        return _pairwise(combine, [term(*(array[row] for array in arrays)) for row in range(length)])
    size, spare = divmod(length, _GROUPS)
    groups = [term(*(array[group * size :][:size] for array in arrays)) for group in range(_GROUPS)]
    folded = fold(combine, lambda row: row, hold(_pairwise(combine, groups)))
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


def rows_at(values: Array, indices: Array) -> Array:
    """`row_at` for a few indices `[slots, *runs]`, along the axis of `values` that is next to the runs."""
    axis = values.ndim - indices.ndim
    length = values.shape[axis]
    if length > _UNROLLED:
        return hold(jnp.take_along_axis(values, indices[(None,) * axis], axis, mode="clip"))
    rows, bit = [lax.slice_in_dim(values, at, at + 1, axis=axis) for at in range(length)], 1
    while len(rows) > 1:  # Each bit of an index halves the rows that it may mean.
        halved = [
            jnp.where(indices & bit != 0, odd, even) for even, odd in zip(rows[::2], rows[1::2], strict=False)
        ]
        rows, bit = halved + rows[2 * len(halved) :], 2 * bit
    return hold(jnp.broadcast_to(rows[0], values.shape[:axis] + indices.shape))


def stacked(first: Array, second: Array) -> Array:
    """`jnp.stack` of two rows by selection, because XLA concatenates in a scalar loop."""
    return jnp.where(positions(2, first.ndim) == 0, hold(first), hold(second))


def padded(table: np.ndarray, least: int = 0) -> np.ndarray:
    """A flat table, lengthened to the power of two at which `lookup` is fastest."""
    return np.pad(table, (0, (1 << (max(len(table), least) - 1).bit_length()) - len(table)))


def lookup(table: Array, index: Array) -> Array:
    """`table[index]` from a flat table that all runs share. An index out of range gives some entry."""
    index = hold(index)  # A gather is a scalar loop, so it should do nothing else.
    if len(table) & (len(table) - 1) == 0:
        index = index & (len(table) - 1)  # Lets LLVM drop the clamp that XLA puts on every index.
    return hold(table.at[index].get(mode="clip", wrap_negative_indices=False))


def table_row(table: Array, index: Array) -> Array:
    """`table[index]` from a matrix that all runs share, `[columns, *runs]`."""
    if is_short(table):
        return row_at(table.reshape(*table.shape, *[1] * index.ndim), index)
    return lookup(table.ravel(), index * table.shape[1] + positions(table.shape[1], index.ndim))


def _flat_index(buffer: Array, index: Array) -> Array:
    runs = buffer.shape[1:]
    return index * math.prod(runs) + np.arange(math.prod(runs), dtype=np.int32).reshape(runs)


def read(buffer: Array, index: Array) -> Array:
    """`buffer[index]` in each run, for a long buffer. The index must be in range."""
    flat = buffer.reshape(-1).at[_flat_index(buffer, index)]
    return flat.get(mode="promise_in_bounds", wrap_negative_indices=False)


def write(buffer: Array, index: Array, value: Array, where: Array) -> Array:
    """`buffer[index] = value` in each run, wherever `where` holds."""
    if not _one_kernel.get():
        flat = buffer.reshape(-1).at[jnp.where(where, _flat_index(buffer, index), buffer.size)]
        return flat.set(value, mode="drop", wrap_negative_indices=False).reshape(buffer.shape)
    lanes = np.arange(math.prod(buffer.shape[1:]), dtype=np.int32).reshape(buffer.shape[1:])
    entries = [hold(array).ravel() for array in jnp.broadcast_arrays(index, lanes, value, where)]

    def write_one(entry: Array, buffer: Array) -> Array:
        row, lane, new, wanted = (
            lax.dynamic_index_in_dim(array, entry, allow_negative_indices=False)[0] for array in entries
        )
        place, cell = (row, lane)[: buffer.ndim], (1,) * buffer.ndim
        old = lax.dynamic_slice(buffer, place, cell, allow_negative_indices=False)
        return lax.dynamic_update_slice(
            buffer, jnp.where(wanted, new, old), place, allow_negative_indices=False
        )

    return lax.fori_loop(0, len(entries[0]), write_one, buffer)
