"""The one pass over a table's rows.

Rows are counted by their raw cells, and each different cell is interpreted once, on first sight. So
a large file costs a dictionary look-up a rating, and a fault is reported without reading on.
"""

from collections import deque
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, TypeVar

from .columns import Columns
from .labels import fold, quote, tidy
from .numerals import parse_count
from .sheets import Row
from .tally import Tally

NumberedRows = Iterable[tuple[Any, Row]]
Meaning = TypeVar("Meaning")

_SUMMARY_WORDS = frozenset({"total", "totals", "grand total", "sum", "mean", "average", "median", "count"})
_SUMMARY_SPELLINGS = {
    case(word) for word in _SUMMARY_WORDS for case in (str.lower, str.upper, str.title, str.capitalize)
}
_FOOTER_ROWS = 5
_BLANKS = " \t\r\n\xa0\x1a\ufeff"


def table_rows(rows: NumberedRows, header: Row, delimiter: str | None, tally: Tally) -> NumberedRows:
    """The rows of a file that hold data, each as long as the header."""
    width = len(header)
    last_rows: deque[tuple[int, Row]] = deque()
    words_in_data: set[str] = set()
    for numbered in rows:
        number, row = numbered
        # The first cell alone settles most rows.
        if not row or not (row[0].strip(_BLANKS) or "".join(row).strip(_BLANKS)) or row == header:
            continue
        if len(row) < width:
            row += [""] * (width - len(row))
        elif len(row) > width and delimiter and tidy("".join(row[width:])):
            raise ValueError(
                f"row {number:,} has {len(row)} cells, but the header has {width}. "
                f"Put quotation marks around any cell that contains {delimiter!r}."
            )
        last_rows.append(numbered)
        if len(last_rows) > _FOOTER_ROWS:
            earlier = last_rows.popleft()
            if earlier[1][0] in _SUMMARY_SPELLINGS:
                words_in_data.add(earlier[1][0].lower())
            yield earlier
    yield from _without_summaries(list(last_rows), words_in_data, tally)


def _without_summaries(
    last_rows: list[tuple[int, Row]], words_in_data: set[str], tally: Tally
) -> NumberedRows:
    """Skip a closing "Total" row, unless that word is a level, an arm, or begins other rows too."""
    leads = [next(filter(None, map(tidy, row)), "") for _, row in last_rows]
    words = [fold(lead).rstrip(":") for lead in leads]
    for numbered, lead, word in zip(last_rows, leads, words, strict=True):
        is_data = word in words_in_data or words.count(word) > 1 or tally.is_level(lead) or tally.is_arm(lead)
        if word in _SUMMARY_WORDS and not is_data:
            tally.skips[f"as a summary ({quote(lead)}, row {numbered[0]:,})"] += 1
        else:
            yield numbered


def scan(rows: NumberedRows, header: Row, columns: Columns, tally: Tally) -> None:
    """Add every rating in the rows to the tally."""
    cells = _Cells(header, tally)
    if columns.wide_arms:
        _scan_wide(rows, columns, cells)
    else:
        _scan_long(rows, columns, cells)


class _Cells:
    """What each different cell means, with errors that say where it was first met."""

    def __init__(self, header: Row, tally: Tally) -> None:
        self.header = header
        self.tally = tally
        self.arms: dict[tuple[str, ...], Any] = {}
        self.levels: dict[str, float | None] = {}
        self.weights: dict[str, int | None] = {}

    def meet_arm(self, cells: tuple[str, ...], number: Any, column: int) -> None:
        if cells not in self.arms:
            self.arms[cells] = self._at(number, column, lambda _: self.tally.arm(cells))

    def meet_level(self, cell: str, number: Any, column: int) -> None:
        if cell not in self.levels:
            self.levels[cell] = self._at(number, column, lambda place: self.tally.level(cell, place))

    def weight(self, cell: str, number: Any, column: int) -> int | None:
        if cell.isdecimal() and len(cell) < 15:
            return int(cell)
        if cell not in self.weights:
            self.weights[cell] = self._at(number, column, lambda _: self._count(cell))
        return self.weights[cell]

    def _count(self, cell: str) -> int | None:
        return None if self.tally.is_missing(cell) else parse_count(cell, self.tally.decimal_mark)

    def _at(self, number: Any, column: int, interpret: Callable[[str], Meaning]) -> Meaning:
        place = f"row {number} of column {quote(tidy(self.header[column]))}"
        try:
            return interpret(place)
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None

    def record(self, arm_cells: tuple[str, ...], outcome: str, rows: int, ratings: int) -> None:
        arm, level = self.arms[arm_cells], self.levels[outcome]
        if arm is None:
            self.tally.skips["with no arm"] += rows
        elif level is None:
            cause = f"with the outcome {quote(tidy(outcome))}" if tidy(outcome) else "with a blank outcome"
            self.tally.skips[cause] += rows
            self.tally.name_arm(arm, arm_cells)
        else:
            self.tally.add(arm, arm_cells, level, ratings)


def _scan_long(rows: NumberedRows, columns: Columns, cells: _Cells) -> None:
    (outcome,), count = columns.outcomes, columns.count
    pick = itemgetter(*columns.arm, outcome)
    seen: dict[tuple[str, ...], int] = {}
    weighted: dict[tuple[str, ...], int] = {}
    for number, row in rows:
        key = pick(row)
        if count is not None:
            weight = cells.weight(row[count], number, count)
            if weight is None:
                cells.tally.skips["with no count"] += 1
                continue
            weighted[key] = weighted.get(key, 0) + weight
        try:
            seen[key] += 1
        except KeyError:
            seen[key] = 1
            cells.meet_arm(key[:-1], number, columns.arm[0])
            cells.meet_level(key[-1], number, outcome)
    for key, times in seen.items():
        cells.record(key[:-1], key[-1], times, weighted.get(key, times))


def _scan_wide(rows: NumberedRows, columns: Columns, cells: _Cells) -> None:
    count = columns.count
    seen: dict[int, dict[str, int]] = {column: {} for column in columns.outcomes}
    weighted: dict[int, dict[str, int]] = {column: {} for column in columns.outcomes}
    for number, row in rows:
        if count is not None:
            weight = cells.weight(row[count], number, count)
            if weight is None:
                cells.tally.skips["with no count"] += len(seen)
                continue
            for column, sums in weighted.items():
                sums[row[column]] = sums.get(row[column], 0) + weight
        for column, outcomes in seen.items():
            try:
                outcomes[row[column]] += 1
            except KeyError:
                outcomes[row[column]] = 1
                cells.meet_level(row[column], number, column)
    for name, column in zip(columns.wide_arms, columns.outcomes, strict=True):
        cells.arms[name,] = cells.tally.add_distinct_arm(name)
        for outcome, times in seen[column].items():
            cells.record((name,), outcome, times, weighted[column].get(outcome, times))
