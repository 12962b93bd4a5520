"""The reader of rating files and DataFrames."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .columns import Columns, Request, locate_columns
from .header import Header, find_header
from .labels import as_text, fold, listing, quote
from .levels import category_levels, checked_levels, worst_first
from .numerals import parse_number
from .ratings import Ratings
from .scan import NumberedRows, scan, table_rows
from .sheets import open_sheets
from .tally import Tally

if TYPE_CHECKING:
    import pandas as pd


def read_ratings(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    arm: str | Sequence[str] | None = None,
    outcome: str | None = None,
    count: str | None = None,
    levels: Iterable[Any] | None = None,
    lower_is_better: bool = False,
    missing: str | Sequence[str] | None = None,
    wide: str | None = None,
) -> Ratings:
    """Count each arm's ratings in a CSV, TSV or xlsx file, or in a DataFrame.

    Args:
        source: A path or a DataFrame. With only two columns, they are the arm and the outcome.
        arm: The column that names the arm, or several that do so together.
        outcome: The column of ratings.
        count: A column that says how many ratings each row stands for.
        levels: The scale, worst first. Needed unless the outcomes are numbers or an ordered categorical.
        lower_is_better: Whether small numbers are good.
        missing: Further text that means no rating. A declared level is never missing.
        wide: A pattern with ``*`` and ``?``. Each column that matches is an arm.

    Raises:
        ValueError: If the table is faulty or ambiguous. The message gives the place and the remedy.
        FileNotFoundError: If there is no such file.
    """
    outcome, count, wide = (None if name is None else as_text(name) for name in (outcome, count, wide))
    request = Request(_texts(arm), outcome, count, wide)
    scale = None if levels is None else worst_first(checked_levels(levels), lower_is_better)
    if not isinstance(source, str | os.PathLike):
        return _read_frame(source, request, scale, lower_is_better, _texts(missing))
    try:
        return _read_file(Path(source).expanduser(), request, scale, lower_is_better, _texts(missing))
    except ValueError as error:
        raise ValueError(f"{os.fspath(source)}: {error}") from None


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
) -> Ratings:
    expected_words = [*request.names, *(request.wide or "").split("*"), *_texts(levels), *missing]
    header = find_header(open_sheets(path, expected_words), request)
    sheet = header.sheet
    columns = locate_columns(header.cells, request)
    tally = Tally(levels, lower_is_better, missing, sheet.decimal_mark)
    names, rows_above = header.cells, header.number
    if request == Request() and _is_a_rating(header, columns, tally):
        names, rows_above = [str(at + 1) for at in range(len(names))], rows_above - 1
        columns = replace(columns, notes=("There is no header: arms are from the first column.",))
    rows = islice(enumerate(sheet.rows(), start=1), rows_above, None)
    ratings = _count(table_rows(rows, names, sheet.delimiter, tally), names, columns, tally)
    return replace(ratings, notes=sheet.notes + ratings.notes)


def _count(rows: NumberedRows, header: list[str], columns: Columns, tally: Tally) -> Ratings:
    try:
        scan(rows, header, columns, tally)
        return tally.finish(sort_arms=not columns.wide_arms, notes=columns.notes)
    except ValueError as error:
        if not columns.notes:
            raise
        # The fault may lie in the columns that were inferred.
        raise ValueError(f"{error} {' '.join(columns.notes)} --arm and --outcome choose others.") from None


def _is_a_rating(header: Header, columns: Columns, tally: Tally) -> bool:
    """Whether what was taken for the header of two columns is already data."""
    arm, outcome = header.cells[columns.arm[0]], header.cells[columns.outcomes[0]]
    if not (tally.is_level(outcome) or tally.is_missing(outcome) or parse_number(outcome) is not None):
        return False
    if any(fold(arm) == fold(cell) for row in header.below for cell in row[columns.arm[0] :][:1]):
        return True
    raise ValueError(
        f"row {header.number} ({listing([arm, outcome])}) could be a header or a rating. "
        "Add a header, or name the columns with --arm and --outcome."
    )


def _read_frame(
    frame: Any,
    request: Request,
    levels: tuple[Any, ...] | None,
    lower_is_better: bool,
    missing: Sequence[str],
) -> Ratings:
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

    used = [*columns.arm, *columns.outcomes, *([] if columns.count is None else [columns.count])]
    packed = replace(
        columns,
        arm=tuple(map(used.index, columns.arm)),
        outcomes=tuple(map(used.index, columns.outcomes)),
        count=None if columns.count is None else len(used) - 1,
    )
    rows: Any = zip(*(_column_text(frame.iloc[:, at]) for at in used), strict=True)
    tally = Tally(levels, lower_is_better, missing)
    return _count(zip(row_labels, rows, strict=True), [header[at] for at in used], packed, tally)


def _column_text(column: pd.Series) -> Iterable[str]:
    try:
        codes, values = column.factorize()
    except TypeError:
        raise ValueError(
            f"column {quote(column.name)} holds lists or other collections, not labels."
        ) from None
    texts = [*map(as_text, values.to_numpy()), ""]  # A missing value has the code -1.
    return map(texts.__getitem__, codes.tolist())
