"""Printing results as tables or JSON. Users' labels are always shown, never interpreted."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._base.text import harmless

if TYPE_CHECKING:
    from .._ratings import Ratings

_UNLIMITED_WIDTH = 1_000_000


def print_text(text: str = "") -> None:
    """Print a result on standard output."""
    print(*map(harmless, text.split("\n")), sep="\n")


def print_note(text: str) -> None:
    """Print a remark or an error on standard error."""
    print(*map(harmless, text.split("\n")), sep="\n", file=sys.stderr)


def print_table(
    columns: Sequence[object], rows: Iterable[Sequence[object]], *, title: str | None = None
) -> None:
    """Print a table with its first column on the left and the others on the right. No cell is cut."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, column in enumerate(columns):
        table.add_column(Text(harmless(column)), justify="right" if position else "left", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(harmless(cell)) for cell in row))
    if title:
        print_text(title)
    # Squeezed into the terminal's width, rich would drop digits and whole columns.
    Console(width=_UNLIMITED_WIDTH).print(table)


def print_json(payload: Mapping[str, Any]) -> None:
    """Print one strict JSON object, with null for NaN and infinities."""
    from .._base.schema import plain

    print(json.dumps(plain(payload, nonfinite=lambda _: None)))


def ratings_json(ratings: "Ratings", quantiles: Iterable[int | None], best: Iterable[int]) -> dict[str, Any]:
    """How the JSON of compare and decide begins.

    Args:
        ratings: What was read.
        quantiles: Each arm's quantile as a level's position; None for an arm with no ratings.
        best: The positions of the best arms, not a mask.
    """
    labels = [None if position is None else ratings.levels[position] for position in quantiles]
    return {
        "levels": list(ratings.levels),
        "skipped": ratings.skipped,
        "best": [ratings.arms[position] for position in best],
        "arms": [
            {"name": name, "counts": counts, "quantile": label}
            for name, counts, label in zip(ratings.arms, ratings.counts.tolist(), labels, strict=True)
        ],
    }
