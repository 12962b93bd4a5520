"""The reader of rating files and DataFrames."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._base import checks
from .columns import Columns, Request, locate_columns
from .counts import ratings_from_counts
from .header import Header, find_header
from .labels import as_text, fold, listing, quote, tidy
from .levels import category_levels, checked_levels, worst_first
from .numerals import parse_number
from .options import ReadOptions, option
from .ratings import Ratings
from .scan import NumberedRows, scan, table_rows
from .sheets import open_sheets
from .tally import Tally

if TYPE_CHECKING:
    import pandas as pd


def read_ratings(source: Any, options: ReadOptions | None = None, /, **keywords: Any) -> Ratings:
    """Count each arm's ratings in a file, a DataFrame or a table of counts.

    The options come as one value or as keywords. A ValueError gives the place of a fault and its remedy.
    """
    return _read(source, options or ReadOptions.of(**keywords), ())[""]


def read_groups(
    source: Any, by: str | Sequence[str], options: ReadOptions | None = None
) -> dict[str, Ratings]:
    """The ratings for each value of the column `by`, or each combination of several, by the group's name."""
    return _read(source, options or ReadOptions(), _texts(by))


def _read(source: Any, options: ReadOptions, by: tuple[str, ...]) -> dict[str, Ratings]:
    lower_is_better = checks.flag("lower_is_better", options.lower_is_better)
    layout = [name for name in options.given() if name not in ("levels", "lower_is_better")] + ["by"] * bool(
        by
    )
    is_path = isinstance(source, str | os.PathLike)
    if not is_path and not (hasattr(source, "columns") and (layout or not _is_crosstab(source))):
        if not isinstance(source, Iterable):
            raise TypeError(f"ratings must be a path, a DataFrame or a table of counts, got {source!r}")
        if layout:
            named = option(layout[0], getattr(options, layout[0], None))
            raise ValueError(f"{named} applies to a file or a DataFrame, not to counts")
        return {"": ratings_from_counts(source, levels=options.levels, lower_is_better=lower_is_better)}
    outcome, count, wide = (
        None if name is None else as_text(name) for name in (options.outcome, options.count, options.wide)
    )
    request = Request(_texts(options.arm), outcome, count, wide, by)
    scale = None if options.levels is None else worst_first(checked_levels(options.levels), lower_is_better)
    missing = _texts(options.missing)
    if not is_path:
        return _read_frame(source, request, scale, lower_is_better, missing)
    try:
        return _read_file(
            Path(source).expanduser(), request, scale, lower_is_better, missing, options.encoding
        )
    except ValueError as error:
        raise ValueError(f"{os.fspath(source)}: {error}") from None


def _is_crosstab(frame: Any) -> bool:
    """Whether a DataFrame has its arms in its index, and nothing but numbers under named levels."""
    if not hasattr(frame, "index") or any(getattr(dtype, "kind", "O") not in "iuf" for dtype in frame.dtypes):
        return False
    return frame.columns.name is not None or frame.index.inferred_type in ("string", "categorical")


def _texts(values: object) -> tuple[str, ...]:
    if values is None:
        return ()
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(as_text, values))
    return (as_text(values),)


def _read_file(
    path: Path,
    request: Request,
    levels: tuple[Any, ...] | None,
    lower_is_better: bool,
    missing: Sequence[str],
    encoding: str | None,
) -> dict[str, Ratings]:
    header = find_header(open_sheets(path, encoding), request)
    sheet = header.sheet
    columns = locate_columns(header.cells, request)
    tally = Tally(levels, lower_is_better, missing, sheet.decimal_mark)
    names, rows_above = header.cells, header.number
    if request == Request() and _is_a_rating(header, columns, tally):
        names, rows_above = [str(at + 1) for at in range(len(names))], rows_above - 1
        columns = replace(columns, notes=("There is no header: arms are from the first column.",))
    rows = islice(enumerate(sheet.rows(), start=1), rows_above, None)
    groups = _count_groups(table_rows(rows, names, sheet.delimiter, tally), names, columns, tally)
    return {name: replace(ratings, notes=sheet.notes + ratings.notes) for name, ratings in groups.items()}


def _count_groups(
    rows: NumberedRows, header: list[str], columns: Columns, tally: Tally
) -> dict[str, Ratings]:
    if not columns.by:
        return {"": _count(rows, header, columns, tally)}
    groups: dict[str, list[Any]] = {}
    for numbered in rows:
        groups.setdefault(" / ".join(tidy(numbered[1][at]) for at in columns.by), []).append(numbered)
    return {name: _count(groups[name], header, columns, deepcopy(tally)) for name in sorted(groups)}


def _count(rows: NumberedRows, header: list[str], columns: Columns, tally: Tally) -> Ratings:
    try:
        scan(rows, header, columns, tally)
        return tally.finish(sort_arms=not columns.wide_arms, notes=columns.notes)
    except ValueError as error:
        if not columns.notes:
            raise
        # The fault may lie in the columns that were inferred.
        raise ValueError(
            f"{error} {' '.join(columns.notes)} {option('arm')} and {option('outcome')} choose others."
        ) from None


def _is_a_rating(header: Header, columns: Columns, tally: Tally) -> bool:
    """Whether what was taken for the header of two columns is already data."""
    arm, outcome = header.cells[columns.arm[0]], header.cells[columns.outcomes[0]]
    if not (tally.is_level(outcome) or tally.is_missing(outcome) or parse_number(outcome) is not None):
        return False
    if any(fold(arm) == fold(cell) for row in header.below for cell in row[columns.arm[0] :][:1]):
        return True
    raise ValueError(
        f"row {header.number} ({listing([arm, outcome])}) could be a header or a rating. "
        f"Add a header, or name the columns with {option('arm')} and {option('outcome')}."
    )


def _read_frame(
    frame: Any,
    request: Request,
    levels: tuple[Any, ...] | None,
    lower_is_better: bool,
    missing: Sequence[str],
) -> dict[str, Ratings]:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"source must be a path or a DataFrame; got {quote(type(frame).__name__)}.")
    row_labels = frame.index
    header = [as_text(name) for name in frame.columns]
    # A groupby leaves the arms in the index.
    index_names = [as_text(name) for name in frame.index.names]
    if request.found_in(header + index_names) > request.found_in(header):
        frame = frame.reset_index(allow_duplicates=True)
        header = [as_text(name) for name in frame.columns]
    columns = locate_columns(header, request)
    if levels is None:
        levels = category_levels([frame.dtypes.iloc[at] for at in columns.outcomes], lower_is_better)

    used = [*columns.by, *columns.arm, *columns.outcomes, *([] if columns.count is None else [columns.count])]
    packed = replace(
        columns,
        arm=tuple(map(used.index, columns.arm)),
        outcomes=tuple(map(used.index, columns.outcomes)),
        by=tuple(range(len(columns.by))),
        count=None if columns.count is None else len(used) - 1,
    )
    rows: Any = zip(*(_column_text(frame.iloc[:, at]) for at in used), strict=True)
    tally = Tally(levels, lower_is_better, missing)
    return _count_groups(zip(row_labels, rows, strict=True), [header[at] for at in used], packed, tally)


def _column_text(column: pd.Series) -> Iterable[str]:
    try:
        codes, values = column.factorize()
    except TypeError:
        raise ValueError(
            f"column {quote(column.name)} holds lists or other collections, not labels."
        ) from None
    texts = [*map(as_text, values.to_numpy()), ""]  # A missing value has the code -1.
    return map(texts.__getitem__, codes.tolist())
