"""The colours, dashes and text handling that every picture shares. Nothing here touches `rcParams`."""

import unicodedata
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import Formatter, FuncFormatter

# Okabe and Ito's palette, less the yellow that vanishes on white.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#777777"
# Four dashes against seven colours: 28 distinct lines, and neighbours differ in print too.
_DASHES = ("-", "--", "-.", ":")
_LONGEST_LABEL = 60
_ZERO_WIDTH_SPACE = "\u200b"


def line_style(index: int) -> dict[str, Any]:
    """The colour and dashes of the line with this number."""
    return {"color": PALETTE[index % len(PALETTE)], "linestyle": _DASHES[index % len(_DASHES)]}


def as_text(label: object) -> str:
    """A user's label in the form that matplotlib shows as typed. A very long one loses its middle."""
    text = "".join(
        letter.encode("unicode_escape").decode() if unicodedata.category(letter) in ("Cc", "Cs") else letter
        for letter in str(label)
    )
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL // 2]}…{text[1 - _LONGEST_LABEL // 2 :]}"
    text = text.replace("$", r"\$")
    # A legend leaves out labels that are empty or begin with an underscore.
    return _ZERO_WIDTH_SPACE + text if text[:1] in ("", "_") else text


def axis_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=(6.4, 4), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib axis or None, got {type(ax).__name__}")
    return ax


def plain_numbers() -> Formatter:
    """Ticks with thousands separated, and no offset or exponent in the corner."""
    return FuncFormatter(lambda value, _: f"{round(value, 12) + 0:,.10g}".replace("-", "−"))


def finish(ax: Axes, x: str, y: str, legend_title: str | None = None) -> Axes:
    """Name the axes, and add a legend if anything is labelled."""
    ax.set(xlabel=x, ylabel=y, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(True, color="#E6E6E6", linewidth=0.6)
    entries = len(ax.get_legend_handles_labels()[0])
    if entries:
        ax.legend(
            title=legend_title,
            fontsize="small",
            title_fontsize="small",
            alignment="left",
            edgecolor="none",
            ncols=1 + entries // 13,
        )
    return ax
