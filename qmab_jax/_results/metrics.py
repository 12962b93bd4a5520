"""Metrics, each the pulls so far weighed by the arms' true distributions, in float64."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from .._base import checks
from .._goals.truth import Truth
from .datasets import from_truth
from .scores import GAP, MET, SHORTFALL


def _checked(result: xr.Dataset) -> xr.Dataset:
    if isinstance(result, xr.Dataset) and "layout_version" in result.attrs and "pulls" not in result:
        raise ValueError("a sweep's root holds its scores; metrics need one of its groups under 'problems'")
    if not isinstance(result, xr.Dataset) or "pulls" not in result or "arm" not in result.pulls.dims:
        raise TypeError(f"result must be a Dataset from simulate or identify, got {type(result).__name__}")
    return result


def _at_tau(
    result: xr.Dataset, tau: float | None, function: Callable[[Truth, float], np.ndarray]
) -> xr.DataArray:
    """A value for each arm at the given τ, or else at the policy's own, along a grid too."""
    if tau is not None:
        return from_truth(result, lambda truth: function(truth, checks.tau(tau)))
    if "tau" not in result.coords:
        raise ValueError(f"{result.attrs.get('policy', 'the policy')} has no tau of its own, so pass tau")
    if result.tau.ndim == 0:
        return _at_tau(result, float(result.tau), function)
    axis = result.tau.dims[0]
    slices = [_at_tau(result.isel({axis: index}), None, function) for index in range(result.sizes[axis])]
    return xr.concat(slices, axis, coords="different", compat="equals", join="exact")


def _weighed(result: xr.Dataset, weights: xr.DataArray, name: str, per_pull: bool = False) -> xr.DataArray:
    # einsum converts the counts piece by piece, where a product would copy them all to float64.
    weighed = xr.apply_ufunc(
        lambda pulls, weight: np.einsum("...k,...k->...", pulls, weight.astype(np.float64)),
        result.pulls,
        weights,
        input_core_dims=[["arm"], ["arm"]],
        keep_attrs=False,
    )
    return (weighed / result.pulls.sum("arm") if per_pull else weighed).rename(name)


def _by_goal(result: xr.Dataset, variable: str) -> xr.DataArray:
    if variable != GAP and "best" not in _checked(result):
        raise ValueError("this metric judges a final answer, so it needs a result of identify")
    if variable not in _checked(result):
        raise ValueError(
            f"the result holds no scores by a goal: give {result.attrs.get('policy', 'the policy')} a "
            "property `goal` and run it again, or use a metric such as quantile_regret"
        )
    return result[variable]


def regret(result: xr.Dataset) -> xr.DataArray:
    """Σ_k n_k Δ_k, where Δ_k is arm k's gap by the policy's own goal."""
    return _weighed(result, _by_goal(result, GAP), "regret")


def error(found: xr.Dataset) -> xr.DataArray:
    """Whether each run's answer is wrong by the policy's goal. Its mean over runs is the error rate."""
    return (~_by_goal(found, MET)).rename("error")


def simple_regret(found: xr.Dataset) -> xr.DataArray:
    """How far each run's answer falls short by the policy's goal. For one arm, that is its gap."""
    return _by_goal(found, SHORTFALL).rename("simple_regret")


def quantile_regret(result: xr.Dataset, tau: float | None = None) -> xr.DataArray:
    """Σ_k n_k ρ_k, where ρ_k is how much less often arm k gives a good outcome than the best arm at that.

    The good outcomes are those at or above max_k inf{x : F_k(x) > τ}. `tau` defaults to the policy's own.
    """
    return _weighed(result, _at_tau(_checked(result), tau, Truth.regret_gaps), "quantile_regret")


def accuracy(result: xr.Dataset, tau: float | None = None) -> xr.DataArray:
    """The share of the pulls so far that cost no quantile regret."""
    return _weighed(result, _at_tau(_checked(result), tau, Truth.regret_gaps) == 0, "accuracy", per_pull=True)


def mean_regret(result: xr.Dataset) -> xr.DataArray:
    """Σ_k n_k (best mean − mean_k)."""
    return _weighed(result, from_truth(_checked(result), Truth.mean_gaps), "mean_regret")


def mean_accuracy(result: xr.Dataset) -> xr.DataArray:
    """The share of the pulls so far that went to an arm with the best mean."""
    return _weighed(
        result, from_truth(_checked(result), Truth.mean_gaps) == 0, "mean_accuracy", per_pull=True
    )


def average_reward(result: xr.Dataset) -> xr.DataArray:
    """The true mean of the arms pulled so far, averaged over those pulls."""
    means = from_truth(_checked(result), lambda truth: truth.means())
    return _weighed(result, means, "average_reward", per_pull=True)


def mean_and_margin(values: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    """The mean over runs and the half-width of its 95% interval (Student's t). NaN for a single run."""
    from scipy.special import stdtrit

    runs, mean = values.sizes["run"], values.mean("run")
    if runs < 2:
        return mean, mean * np.nan
    return mean, stdtrit(runs - 1, 0.975) * values.std("run", ddof=1) / np.sqrt(runs)
