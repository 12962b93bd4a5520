"""Ratings from a table of counts held in memory."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .labels import as_text, listing, quote, tidy
from .levels import category_levels, checked_levels, worst_first
from .limits import MAX_ARMS
from .numerals import parse_count
from .ratings import Ratings
from .tally import Tally


def ratings_from_counts(
    counts: Any,
    *,
    levels: Iterable[Any] | None = None,
    arms: Sequence[Any] | None = None,
    lower_is_better: bool = False,
) -> Ratings:
    """Ratings from counts. Arms keep their order, and an arm may have no ratings yet.

    Args:
        counts: ``{arm: [count, ...]}``, ``{arm: {level: count}}``, an ``[arms, levels]`` array, or a
            DataFrame with a row an arm and a column a level.
        levels: The scale, worst first. Lists of counts follow it; without it they count 0, 1, 2, ...
        arms: Names for the rows of an array; by default "0", "1", ...
        lower_is_better: Whether small numbers are good.

    >>> ratings_from_counts({"old": {1: 4, 3: 2}, "new": {2: 5}}).counts.tolist()
    [[4, 0, 2], [0, 5, 0]]
    """
    given = None if levels is None else checked_levels(levels)
    scale = None if given is None else worst_first(given, lower_is_better)
    if hasattr(counts, "iterrows") and scale is None:
        scale = category_levels([counts.columns.dtype], lower_is_better)
    names, rows = _named_rows(counts, arms)

    tally = Tally(scale, lower_is_better)
    if given is None:
        lengths = {len(row) for row in rows if not hasattr(row, "items")}
        if len(lengths) > 1:
            raise ValueError(f"counts has rows of different lengths: {sorted(lengths)}.")
    positions: dict[str, float | None] = {}
    count_of = functools.cache(parse_count)
    for name, row in zip(names, rows, strict=True):
        arm = tally.add_distinct_arm(name)
        try:
            for label, count in _labelled(row, given):
                number, text = count_of(as_text(count)), as_text(label)
                if text not in positions:
                    positions[text] = tally.level(text, f"arm {quote(name)}")
                level = positions[text]
                if level is not None:
                    tally.add(arm, arm, level, number)
                elif number:
                    tally.skips[f"with the outcome {quote(label)}"] += number
        except ValueError as error:
            raise ValueError(f"counts of arm {quote(name)}: {error}") from None
    return tally.finish(sort_arms=False, keep_unrated=True)


def _named_rows(counts: Any, arms: Sequence[Any] | None) -> tuple[list[str], list[Any]]:
    if hasattr(counts, "iterrows") or isinstance(counts, Mapping):
        if arms is not None:
            raise ValueError(f"arms={arms!r} is not needed, since counts names its own arms.")
        pairs = list(counts.items() if isinstance(counts, Mapping) else counts.iterrows())
        labels, rows = [label for label, _ in pairs], [row for _, row in pairs]
    else:
        table = counts.tolist() if hasattr(counts, "tolist") else counts
        rows = list(table) if _is_collection(table) else [table]
        labels = list(range(len(rows)) if arms is None else arms)
    rows = [row if hasattr(row, "items") or not hasattr(row, "tolist") else row.tolist() for row in rows]
    if not all(map(_is_collection, rows)):
        raise ValueError("counts must have a row of counts for each arm.")
    if isinstance(arms, str) or len(labels) != len(rows):
        raise ValueError(f"arms must list a name for each of the {len(rows)} rows of counts; got {arms!r}.")
    if not 1 <= len(rows) <= MAX_ARMS:
        raise ValueError(f"counts must have from 1 to {MAX_ARMS:,} arms; got {len(rows):,}.")
    parts = [label if isinstance(label, tuple) else (label,) for label in labels]
    names = [tidy(" / ".join(map(as_text, part))) for part in parts]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"more than one arm is named {listing(repeated)}.")
    return names, rows


def _is_collection(value: object) -> bool:
    return hasattr(value, "items") or (isinstance(value, Sequence) and not isinstance(value, str | bytes))


def _labelled(row: Any, levels: tuple[Any, ...] | None) -> Iterable[tuple[Any, Any]]:
    if hasattr(row, "items"):
        return row.items()
    if levels is None:
        return enumerate(row)
    if len(row) != len(levels):
        raise ValueError(f"there are {len(row)} counts for {len(levels)} levels.")
    return zip(levels, row, strict=True)
