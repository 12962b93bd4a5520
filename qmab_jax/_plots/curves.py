"""Means over runs, drawn as lines with their 95% bands."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from .._base import checks
from .._results.metrics import mean_and_margin
from .series import Results, named_results, series, shown
from .style import GREY, as_text, axis_or_new, finish, line_style, plain_numbers

BAND_TITLE = "Mean, with 95% band"
_UNFINISHED = "some runs did not stop: a lower bound"


def band(ax: Axes, x: Any, values: xr.DataArray, label: str, **style: Any) -> None:
    """One line in the next free style. `values` has `run` and one more dimension."""
    mean, margin = (part.values for part in mean_and_margin(values))
    style = line_style(sum(line.get_gid() == "mean" for line in ax.lines)) | style
    ax.plot(x, mean, label=label, gid="mean", **{"marker": "o" if len(mean) == 1 else None, **style})
    if values.sizes["run"] == 1:
        return
    if len(mean) == 1:
        ax.vlines(x, mean - margin, mean + margin, color=style["color"], alpha=0.3, linewidth=8)
    else:
        ax.fill_between(x, mean - margin, mean + margin, color=style["color"], alpha=0.2, linewidth=0)


def _legend_title(ax: Axes) -> str:
    return BAND_TITLE if ax.collections else "One run"


def over_time(
    results: Results, metric: Callable[[xr.Dataset], xr.DataArray], name: str, ax: Axes | None, log: bool
) -> Axes:
    log, curves = checks.flag("log", log), []
    for label, result in named_results(results):
        if "step" not in result.pulls.dims:
            raise ValueError(f"{label} has no steps to draw against: pass a whole result of simulate")
        curves += [(text, metric(point)) for text, point in series(label, result, "step")]
    ax = axis_or_new(ax)
    for text, values in curves:
        band(ax, values.step.values, values, text)
    if log:
        ax.set_xscale("log")
    else:
        ax.xaxis.set_major_formatter(plain_numbers())
        ax.locator_params("x", nbins=5)
    ax.yaxis.set_major_formatter(plain_numbers())
    return finish(ax, "Pulls", name, _legend_title(ax))


def samples_against(results: Results, against: str, ax: Axes | None) -> Axes:
    curves: list[tuple[str, xr.Dataset]] = []
    for label, result in named_results(results):
        if "samples" not in result or "stopped" not in result:
            raise ValueError(f"{label} has no samples to draw: pass a result of identify")
        known = [str(name) for name in {*result.samples.coords, *result.samples.dims} if name != "run"]
        checks.one_of(f"parameter of {label}", against, sorted(known))
        if result[against].ndim == 0:
            result = result.expand_dims(against)
        (along,) = result[against].dims
        numeric = result[against].dtype.kind in "iuf"
        curves += series(label, result.sortby(against) if numeric else result, along)
    ax, places = axis_or_new(ax), []
    for text, point in curves:
        x = point[against].values
        x = x if x.dtype.kind in "iuf" else np.array([as_text(shown(value)) for value in x])
        band(ax, x, point.samples, text, marker="o", markersize=4)
        places.append(x)
    for x, (_, point) in zip(places, curves, strict=True):
        _mark_unfinished(ax, x, point)
    ax.yaxis.set_major_formatter(plain_numbers())
    return finish(ax, as_text(against), "Samples", _legend_title(ax))


def _mark_unfinished(ax: Axes, x: np.ndarray, point: xr.Dataset) -> None:
    unfinished, mean = (point.stopped == 0).sum("run").values, point.samples.mean("run").values
    for at in np.flatnonzero(unfinished):
        label = None if _UNFINISHED in ax.get_legend_handles_labels()[1] else _UNFINISHED
        ax.plot(x[at], mean[at], "^", color="black", fillstyle="none", markersize=11, label=label)
        ax.annotate(
            f"{unfinished[at]} of {point.sizes['run']}",
            (x[at], mean[at]),
            xytext=(0, -8),
            textcoords="offset points",
            ha="center",
            va="top",
            fontsize="x-small",
            color=GREY,
        )
