"""The stacked ratings of each arm, beside its quantile and that quantile's interval."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from .._plots.style import GREY, PALETTE, as_text
from .report import ArmSummary, Decision
from .wording import confidence, quantile_name

_MOST_ARMS = 50
_MOST_LEVEL_LABELS = 11
_MOST_BANDS = 100


def draw(decision: Decision, figure: Figure) -> Figure:
    """Fill an empty figure, with the best arms at the top."""
    position = {level: at for at, level in enumerate(decision.levels)}

    def standing(arm: ArmSummary) -> tuple[bool, int, float]:
        level = position.get(arm.quantile, -1)
        return arm.name in decision.certified, level, sum(arm.counts[level:]) / max(sum(arm.counts), 1)

    arms = sorted(decision.arms, key=standing, reverse=True)[:_MOST_ARMS]
    names = [f"{as_text(arm.name)} (n = {sum(arm.counts):,})" for arm in arms]
    figure.set_layout_engine("constrained")
    figure.set_size_inches(8 + 0.075 * max(map(len, names)), 2.3 + 0.28 * len(arms))
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    left.set_yticks(range(len(arms)), names)
    left.set_ylim(len(arms) - 0.4, -0.6)
    labelled = np.unique(np.linspace(0, len(position) - 1, min(len(position), _MOST_LEVEL_LABELS)).round())
    labels = {int(at): as_text(decision.levels[int(at)]) for at in labelled}
    _stack(left, decision, arms, labels)
    _intervals(right, decision, arms, labels, position)
    for ax in (left, right):
        ax.spines[["top", "right", "left"]].set_visible(False)
        ax.tick_params(left=False)
    if len(arms) < len(decision.arms):
        figure.suptitle(f"The best {len(arms)} of {len(decision.arms):,} arms")
    return figure


def _stack(ax: Axes, decision: Decision, arms: list[ArmSummary], labels: dict[int, str]) -> None:
    levels = len(decision.levels)
    colours = colormaps["RdYlBu"](np.linspace(0.1, 0.9, levels))
    bands = np.arange(0, levels, -(-levels // _MOST_BANDS) or 1)  # A long scale is drawn in groups of levels.
    for row, arm in enumerate(arms):
        if any(arm.counts):
            widths = np.add.reduceat(arm.counts, bands) / sum(arm.counts)
            spans = list(zip(widths.cumsum() - widths, widths, strict=True))
            edge = 0.5 if levels <= _MOST_LEVEL_LABELS else 0
            ax.broken_barh(
                spans, (row - 0.38, 0.76), facecolors=colours[bands], edgecolor="w", linewidth=edge
            )
    ax.axvline(decision.tau, color="black", linestyle="--", linewidth=1)
    ax.set(xlim=(0, 1), xlabel="Share of ratings, worst first")
    ax.set_title(f"Ratings, cut at the {quantile_name(decision.tau)}", fontsize="medium")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    if labels:
        rows = -(-sum(7 + len(label) for label in labels.values()) // 105)
        columns = -(-len(labels) // rows)
        patches = [Patch(color=colours[at], label=label) for at, label in labels.items()]
        ax.figure.legend(handles=patches, loc="outside lower center", ncols=columns, frameon=False)


def _intervals(
    ax: Axes, decision: Decision, arms: list[ArmSummary], labels: dict[int, str], position: dict[Any, int]
) -> None:
    margin = max(0.5, len(position) / 20)
    beyond = (-margin, max(len(position) - 1, 0) + margin)
    for row, arm in enumerate(arms):
        certified = arm.name in decision.certified
        colour = PALETTE[0] if certified else GREY
        ends = [position.get(bound, end) for bound, end in zip((arm.lower, arm.upper), beyond, strict=True)]
        ax.plot(ends, [row, row], color=colour, linewidth=2)
        for end, off_the_scale, arrow in zip(ends, beyond, "<>", strict=True):
            ax.plot(end, row, marker=arrow if end == off_the_scale else "|", color=colour, clip_on=False)
        if any(arm.counts):
            face = colour if certified else "white"
            ax.plot(position[arm.quantile], row, "o", color=colour, markerfacecolor=face, markersize=7)
    slanted = len(labels) * max(map(len, labels.values()), default=0) > 36
    ax.set_xticks(
        list(labels), list(labels.values()), rotation=35 * slanted, ha="right" if slanted else "center"
    )
    ax.set(
        xlim=beyond,
        axisbelow=True,
        xlabel="Filled: certified" if decision.certified else "None certified yet",
    )
    title = f"{quantile_name(decision.tau).capitalize()} and its {confidence(decision.delta)} interval"
    ax.set_title(title, fontsize="medium")
    ax.grid(axis="x", color="#E6E6E6", linewidth=0.6)
