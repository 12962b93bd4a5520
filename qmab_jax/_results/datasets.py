"""Labelled datasets from what the engine counted. Each carries the ground truth that its metrics need."""

import dataclasses
import numbers
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import numpy as np
import xarray as xr

from .. import __version__
from .._bandits.base import Bandit
from .._bandits.truth import GaussianTruth, LevelTruth, TableTruth, UniformTruth
from .._base.scales import Ordinal
from .._goals.truth import Truth
from .._policies.grid import Grid
from .scores import GAP, MET, SHORTFALL, Variables

FORMAT_VERSION = 1

_TRUTHS = (LevelTruth, TableTruth, GaussianTruth, UniformTruth)
_OWN_AXES = {"probability": ("arm", "level"), "value": ("level",), "quantile_table": ("arm", "point")}
_TAKEN_NAMES = {"run", "step", "arm", "level", "point", "pulls", "best", "samples", "stopped", *_OWN_AXES}
_GIVING_WAY = {"answer", GAP, MET, SHORTFALL}  # A policy's parameter of the same name takes their place.


def _axes(variable: str) -> tuple[str, ...]:
    return _OWN_AXES.get(variable, ("arm",))


def as_coordinate(labels: Sequence[Hashable]) -> np.ndarray:
    """Numbers stay numbers, and flags flags. Anything else becomes text, which netCDF can hold."""
    array = np.array(labels if all(isinstance(label, numbers.Real) for label in labels) else [None])
    return array if array.dtype != object else np.array([str(label) for label in labels])


def provenance(backend: str) -> dict[str, Any]:
    versions = {
        "qmab_jax_version": __version__,
        "jax_version": jax.__version__,
        "numpy_version": np.__version__,
    }
    return {"format_version": FORMAT_VERSION, **versions, "backend": backend}


def truth_of_runs(bandit: Bandit, runs: int) -> Truth:
    """The bandit's true distributions, for its first runs alone if each has its own."""
    arrays = vars(bandit._truth).items()
    return type(bandit._truth)(
        *(array[:runs] if array.ndim > len(_axes(name)) else array for name, array in arrays)
    )


def truth_variables(bandit: Bandit, runs: int) -> xr.Dataset:
    """Those distributions, with a `run` dimension if each run has its own."""
    variables = {
        name: (("run", *_axes(name))[-array.ndim :], array.copy())
        for name, array in vars(truth_of_runs(bandit, runs)).items()
    }
    coordinates = {"arm": as_coordinate(bandit.arms)}
    if isinstance(bandit.scale, Ordinal):
        coordinates["level"] = as_coordinate(bandit.scale.levels)
    return xr.Dataset(variables, coordinates)


def _coordinate_name(parameter: str) -> str:
    return "policy_level" if parameter == "level" else parameter  # `level` runs along the scale.


def check_axis_names(grid: Grid) -> None:
    for name in _TAKEN_NAMES.intersection(map(_coordinate_name, grid.axes)):
        raise ValueError(f"a grid axis cannot be called {name!r}, which results already use")


def labelled(
    variables: Variables,
    grid: Grid,
    bandit: Bandit,
    runs: range,
    **attrs: Any,
) -> xr.Dataset:
    """A result from arrays whose leading axis is the grid's policies."""
    shape, policy = [len(values) for values in grid.axes.values()], grid.policies[0]
    fixed = {
        _coordinate_name(name): value
        for name, value in policy._parameters().items()
        if isinstance(value, numbers.Real | str) and _coordinate_name(name) not in _TAKEN_NAMES
    }
    axes = {_coordinate_name(name): as_coordinate(values) for name, values in grid.axes.items()}
    result = xr.Dataset(
        {
            name: ((*axes, *dims), array.reshape(*shape, *array.shape[1:]))
            for name, (dims, array) in variables.items()
            if name not in _GIVING_WAY.intersection([*fixed, *axes])
        },
        coords={**fixed, **axes, "run": np.arange(runs.start, runs.stop)},
        attrs={"policy": type(policy).__name__, **attrs},
    )
    truth = truth_variables(bandit, len(runs))
    return result.assign_coords(truth.coords).assign(truth.data_vars)


def from_truth(result: xr.Dataset, function: Callable[[Truth], np.ndarray]) -> xr.DataArray:
    """A value for each arm, computed from the distributions that a result carries."""
    for kind in _TRUTHS:
        names = [field.name for field in dataclasses.fields(kind)]
        if all(name in result for name in names):
            return xr.apply_ufunc(
                lambda *arrays, kind=kind: function(kind(*arrays)),
                *(result[name] for name in names),
                input_core_dims=[_axes(name) for name in names],
                output_core_dims=[["arm"]],
                keep_attrs=False,
            )
    raise ValueError(
        "the result does not carry its arms' distributions; pass all that simulate or identify gave"
    )
