"""Arms on a continuous scale. Rewards are float32, drawn from uniform numbers with 23 random bits."""

import hashlib
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .._base import checks
from .._base.arrays import entries
from .._base.noise import standard_normal, unit_interval
from .._base.scales import FLOAT32_MAX, Real, check_rewards
from .._base.struct import static
from .base import Bandit, Source, named_array, named_rows
from .truth import GaussianTruth, TableTruth, UniformTruth

_UNBOUNDED = Real()
_TABLE_POINTS = 2**16
_WIDEST_NORMAL = 6  # No draw lies further than 5.3 standard deviations from its mean.


def _check_real(scale: Any) -> Real:
    if not isinstance(scale, Real):
        raise TypeError(f"scale must be a Real, got {scale!r}")
    return scale


def _parameters(arms: Iterable[Hashable] | None, **given: Any) -> tuple[list[np.ndarray], Any]:
    """Two parameters broadcast to `[arms]` or `[runs, arms]`, and the arms' names."""
    arrays, names = [], arms
    for name, values in given.items():
        array, named = named_array(name, values, arms, ["arms"], scalar=True)
        if arms is None and named is not None and names is not None and named != names:
            raise ValueError(f"{' and '.join(given)} name different arms: {names} and {named}")
        names = names if named is None else named
        arrays.append(array)
    try:
        return [np.array(array, ndmin=1) for array in np.broadcast_arrays(*arrays)], names
    except ValueError:
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise ValueError(f"{' and '.join(given)} must have matching shapes, got {shapes}") from None


class _GaussianSource(Source):
    mean: Any
    std: Any

    def draw(self, arm: Array, nth: Array, bits: Array) -> Array:
        return entries(self.mean, arm) + entries(self.std, arm) * standard_normal(bits)


class Gaussian(Bandit):
    """Normal arms. `mean` and `std` broadcast to `[arms]` or `[runs, arms]`."""

    _truth: GaussianTruth

    def __init__(
        self, mean: Any, std: Any, scale: Real = _UNBOUNDED, arms: Iterable[Hashable] | None = None
    ) -> None:
        (mean, std), arms = _parameters(arms, mean=mean, std=std)
        checks.require("std", std, std >= 0, "must not be negative")
        self.scale = _check_real(scale)
        if scale != _UNBOUNDED and std.any():
            raise ValueError(f"Gaussian rewards are unbounded, and would fall outside the scale {scale}")
        check_rewards("mean", mean, scale)
        checks.require("std", std, np.abs(mean) + _WIDEST_NORMAL * std <= FLOAT32_MAX, "must fit in float32")
        self._name_arms(arms, mean.shape)
        self._truth = GaussianTruth(mean, std)

    def _source(self, problems: np.ndarray) -> Source:
        truth = self._truth
        return _GaussianSource(
            *(self._rows(array, problems).astype(np.float32) for array in (truth.true_mean, truth.true_std))
        )


class _UniformSource(Source):
    low: Any
    high: Any

    def draw(self, arm: Array, nth: Array, bits: Array) -> Array:
        low, high, u = entries(self.low, arm), entries(self.high, arm), unit_interval(bits)
        return jnp.clip((1 - u) * low + u * high, low, high)


class Uniform(Bandit):
    """Uniform arms. `low` and `high` broadcast to `[arms]` or `[runs, arms]`."""

    _truth: UniformTruth

    def __init__(
        self, low: Any, high: Any, scale: Real = _UNBOUNDED, arms: Iterable[Hashable] | None = None
    ) -> None:
        (low, high), arms = _parameters(arms, low=low, high=high)
        checks.require("high", high, high >= low, "must not be below low")
        self.scale = _check_real(scale)
        check_rewards("low", low, scale)
        check_rewards("high", high, scale)
        self._name_arms(arms, low.shape)
        self._truth = UniformTruth(low, high)

    def _source(self, problems: np.ndarray) -> Source:
        truth = self._truth
        return _UniformSource(
            *(self._rows(array, problems).astype(np.float32) for array in (truth.true_low, truth.true_high))
        )


def _each(function: Callable[[Array], Any], u: Array) -> Array:
    """A function of one number at every entry of `u`."""
    return jax.vmap(lambda one: jnp.asarray(function(one), jnp.float32).reshape(()))(u.ravel()).reshape(
        u.shape
    )


@dataclass(frozen=True)
class _Tabulated:
    """A function with a digest of its table. One whose globals have changed since is compiled anew."""

    function: Callable[[Array], Any] = field(hash=False)
    digest: bytes

    def __call__(self, u: Array) -> Any:
        return self.function(u)


class _InverseCdfSource(Source):
    functions: tuple[Callable[[Array], Any], ...] = static()

    def draw(self, arm: Array, nth: Array, bits: Array) -> Array:
        u = unit_interval(bits)
        reward = jnp.zeros_like(u)
        for function in dict.fromkeys(self.functions):
            arms = np.array([other is function for other in self.functions])
            reward = jnp.where(entries(jnp.asarray(arms), arm), _each(function, u), reward)
        return reward


class Continuous(Bandit):
    """Any other arms, each a JAX function from a uniform number u in (0, 1) to its u-quantile.

    Ground truth is each function at the midpoints of 65,536 equal slices of u, so its probabilities are
    within 2⁻¹⁶, and its means leave out the furthest tails.
    """

    _rewards_need_checks = True
    _functions: tuple[Callable[[Array], Any], ...]

    def __init__(
        self, inverse_cdfs: Any, scale: Real = _UNBOUNDED, arms: Iterable[Hashable] | None = None
    ) -> None:
        functions, arms = named_rows(inverse_cdfs, arms)
        self._functions = tuple(functions) if isinstance(functions, Iterable) else ()
        if not self._functions or not all(map(callable, self._functions)):
            raise TypeError(f"inverse_cdfs must be a list of functions, one an arm, got {inverse_cdfs!r}")
        self.scale = _check_real(scale)
        self._name_arms(arms, (len(self._functions),))
        u = jnp.asarray((np.arange(_TABLE_POINTS) + 0.5) / _TABLE_POINTS, jnp.float32)
        try:
            table = np.array([_each(function, u) for function in self._functions], np.float64)
        except TypeError as error:
            raise TypeError(
                f"inverse_cdfs must be JAX functions of one number: {str(error).splitlines()[0]}"
            ) from error
        check_rewards("the rewards of inverse_cdfs", table.astype(np.float32), scale)
        slack = 1e-5 * np.abs(table).mean(-1, keepdims=True) + 1e-5 * np.abs(table)
        rising = table >= np.maximum.accumulate(table, axis=-1) - slack
        checks.require("inverse_cdfs", table, rising, "must not decrease as u grows")
        self._truth = TableTruth(np.sort(table))
        # Equal functions, such as one method fetched twice, become one object and are evaluated once.
        distinct: dict[_Tabulated, _Tabulated] = {}
        keyed = map(_Tabulated, self._functions, (hashlib.sha256(row.tobytes()).digest() for row in table))
        self._functions = tuple(distinct.setdefault(function, function) for function in keyed)

    def _source(self, problems: np.ndarray) -> Source:
        return _InverseCdfSource(self._functions)
