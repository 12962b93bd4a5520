"""A picture of each problem, drawn from the means so that it takes no more memory for more runs."""

import logging
import warnings
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._plots.style import PALETTE, as_text, finish, line_style, plain_numbers
from .entries import label_of
from .folder import writing
from .problems import file_stems
from .scores import Means, Moments
from .study import Study

_POLICIES_A_PICTURE = 12
_MOST_PICTURES = 50
_CURVES = {"quantile_regret": "Quantile regret", "accuracy": "Accuracy"}
_BARS = {"samples": "Samples", "correct": "Share correct", "stopped": "Share stopped"}

_Page = list[tuple[str, dict[str, Moments]]]

log = logging.getLogger("qmab_jax")


def draw(study: Study, means: Means, folder: Path) -> list[Path]:
    labels = [as_text(label_of(policy)) for policy in study.policies]
    stems, starts = file_stems(study.problems), range(0, len(labels), _POLICIES_A_PICTURE)
    pages = [(page, index) for page in range(len(starts)) for index in range(len(stems))]
    if len(pages) > _MOST_PICTURES:
        log.warning("Only the first %d of %d plots are drawn.", _MOST_PICTURES, len(pages))
    folder.mkdir(exist_ok=True)
    paths = []
    for page, index in pages[:_MOST_PICTURES]:
        shown = list(zip(labels, means[index], strict=True))[starts[page] :][:_POLICIES_A_PICTURE]
        figure = _bars(shown) if study.identifying else _curves(shown, study.steps)
        spread = f"means of {study.runs:,} runs, with 95% intervals" if study.runs > 1 else "one run"
        figure.suptitle(f"{as_text(study.problems[index].label)}: {spread}")
        paths.append(folder / f"{stems[index]}-{page + 1}.png")
        with writing(paths[-1]) as scratch, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(scratch, format="png", dpi=120)
    return paths


def _curves(page: _Page, steps: tuple[int, ...]) -> Figure:
    figure = Figure(figsize=(12, 4.2), layout="constrained")
    for column, (name, title) in enumerate(_CURVES.items(), start=1):
        ax = figure.add_subplot(1, len(_CURVES), column)
        finish(ax, "Pulls", title)
        for index, (label, scores) in enumerate(page):
            mean, margin, style = scores[name].mean, scores[name].margin, line_style(index)
            ax.plot(steps, mean, label=label, marker="o" if len(steps) == 1 else None, **style)
            ax.fill_between(steps, mean - margin, mean + margin, color=style["color"], alpha=0.2, linewidth=0)
        _plain_ticks(ax)
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside right center", fontsize="small", frameon=False
    )
    return figure


def _bars(page: _Page) -> Figure:
    figure, places = Figure(figsize=(12, 1.5 + 0.35 * len(page)), layout="constrained"), np.arange(len(page))
    for column, (name, title) in enumerate(_BARS.items(), start=1):
        ax = figure.add_subplot(1, len(_BARS), column)
        means, margins = zip(*((scores[name].mean, scores[name].margin) for _, scores in page), strict=True)
        ax.barh(places, means, 0.6, xerr=np.nan_to_num(margins), color=PALETTE[0])
        ax.set_yticks(places, [label if column == 1 else "" for label, _ in page])
        ax.set(ylim=(len(page) - 0.5, -0.5), xlim=(0, None if name == "samples" else 1.02))
        finish(ax, title, "").grid(False, axis="y")
        _plain_ticks(ax)
    return figure


def _plain_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_formatter(plain_numbers())
    ax.locator_params("x", nbins=4)
