"""Indexing for code whose indices are never negative, and so needs none of NumPy's wrapping."""

from typing import Any

import jax.numpy as jnp
from jax import Array


def entries(array: Any, index: Any) -> Array:
    """`array[index]`. An index out of range gives the nearest entry."""
    return jnp.asarray(array).at[index].get(mode="clip", wrap_negative_indices=False)


def with_entries(array: Array, index: Any, values: Any) -> Array:
    """`array` with `values` at `index`. An index out of range, such as `NO_ARM`, changes nothing."""
    return array.at[index].set(values, mode="drop", wrap_negative_indices=False)


def with_added(array: Array, index: Any, values: Any) -> Array:
    """`array` with `values` added at `index`. An index out of range changes nothing."""
    return array.at[index].add(values, mode="drop", wrap_negative_indices=False)
