"""The rows under a sheet's header. Each reaches the scan, or is reported with the reason why not."""

from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter

from .cells import Meanings
from .formats.delimited import split_without_joining
from .header import Header
from .labels import fold, quote, tidy
from .layout import MARGIN_WORDS, Layout
from .table import BLOCK_CELLS, SUMMARY_WORDS, Block, JoinedRow, Remarks, Row

_FOOTER_ROWS = 5
_BLANKS = " \t\r\n\xa0\x1a\ufeff"


class Body:
    def __init__(
        self, header: Header, layout: Layout, meanings: Meanings, remarks: Remarks, is_counts: bool
    ) -> None:
        self._header, self._layout, self._meanings, self._remarks = header, layout, meanings, remarks
        self._width, self._delimiter = len(header.columns), header.sheet.delimiter
        self._summary_words = MARGIN_WORDS - {"n", "base"} if is_counts else SUMMARY_WORDS
        self._outcomes, self._last_used = layout.outcomes, max(layout.used)
        self._repeats: list[int] = []
        self._parted: list[int] = []
        self._swallowing: list[int] = []

    def blocks(self, used: Sequence[int]) -> Iterator[Block]:
        """The rows of data. The last few wait until the rest are scanned, to tell a total from an arm."""
        size = BLOCK_CELLS // self._width + 100
        rows, waiting = self._rows(), list[tuple[int, Row]]()
        first_cells: set[str] = set()
        spellings = {
            case(word) for word in self._summary_words for case in (str, str.upper, str.title, str.capitalize)
        }
        while more := list(islice(rows, size)):
            waiting += more
            ready, waiting = waiting[:-_FOOTER_ROWS], waiting[-_FOOTER_ROWS:]
            first_cells |= spellings.intersection([row[0] for _, row in ready])
            yield _block(ready, used)
        yield _block(list(self._without_summaries(waiting, set(map(fold, first_cells)))), used)
        self._report()

    def _rows(self) -> Iterator[tuple[int, Row]]:
        """The rows that are neither empty nor the header again, each at least as long as the header."""
        header, width, probe = self._header, self._width, self._last_used
        # A row that equals a header such as "1,2" is a rating all the same.
        again = [
            _folded(row)
            for row in header.rows.values()
            if not (self._outcomes and self._has_ratings(row + [""] * width))
        ]
        suspects = {cell for row in header.rows.values() for cell in row[probe : probe + 1]}
        number = header.start
        for row in islice(header.sheet.rows(), header.start, None):
            number += 1
            if type(row) is JoinedRow and (parts := self._parts(row, number)):
                yield from enumerate(parts, start=number)
                number += len(parts) - 1
                continue
            # The first cell alone settles most rows.
            if not row or not (row[0].strip(_BLANKS) or "".join(row).strip(_BLANKS)):
                continue
            if len(row) != width:
                row = self._evened(row, number)
            if row[probe] in suspects and _folded(row) in again:
                self._repeats.append(number)
            else:
                yield number, row

    def _evened(self, row: Row, number: int) -> Row:
        if self._delimiter and tidy("".join(row[self._width :])):
            raise ValueError(
                f"row {number:,} has {len(row):,} cells, but the header has {self._width:,}. "
                f"Put quotation marks around any cell that contains {self._delimiter!r}."
            )
        return row + [""] * (self._width - len(row))

    def _has_ratings(self, row: Row) -> bool:
        return all(self._meanings.is_rating(row[at]) for at in self._outcomes)

    def _parts(self, row: JoinedRow, number: int) -> list[Row] | None:
        """The rows that two stray quotation marks have joined; None if the marks enclose one true cell."""
        delimiter = self._delimiter or ""
        cells = [line.count(delimiter) + 1 for line in row.lines if line.strip(_BLANKS)]
        if sum(count > self._last_used for count in cells) < min(2, len(cells)):
            return None
        parts = [split_without_joining(line, delimiter) for line in row.lines if line.strip(_BLANKS)]
        if len(parts) == 1:
            return parts if len(parts[0]) == self._width != len(row) else None
        numeric = self._outcomes or [slot.count for slot in self._layout.slots if slot.count is not None]
        shaped = [part for part in parts if self._last_used < len(part) <= self._width]
        is_rating, is_missing = self._meanings.is_rating, self._meanings.is_missing
        rows = [part for part in shaped if all(is_rating(part[at]) or is_missing(part[at]) for at in numeric)]
        rated = [part for part in rows if part is not parts[0] and any(is_rating(part[at]) for at in numeric)]
        if not rated or len(rows) < 2:
            return None
        if len(rows) == len(parts):
            if delimiter == "\t":  # Most programs that write tabs give quotation marks no meaning.
                self._parted.append(number)
                return [self._evened(part, number) for part in parts]
            if all(len(part) == self._width for part in parts):
                raise ValueError(
                    f"row {number:,} has a quotation mark that joins {len(parts):,} lines, though each "
                    "looks like a row of its own. If the mark is stray, remove it. If not, save the file "
                    "as xlsx."
                )
        self._swallowing.append(number)
        self._remarks.skips["inside another row's quotation marks"] += (len(rows) - 1) * len(
            self._layout.slots
        )
        return None

    def _without_summaries(self, rows: list[tuple[int, Row]], in_data: set[str]) -> Iterator[tuple[int, Row]]:
        """Skip a closing "Total" row, unless that word is a level, an arm, or begins other rows too."""
        leads = [next(filter(None, map(tidy, row)), "") for _, row in rows]
        words = [fold(lead).rstrip(":") for lead in leads]
        for (number, row), lead, word in zip(rows, leads, words, strict=True):
            is_summary = word in self._summary_words and word not in in_data and words.count(word) == 1
            if is_summary and not (self._meanings.is_level(lead) or self._meanings.is_arm(lead)):
                self._remarks.skips[f"as a summary ({quote(lead)}, row {number:,})"] += 1
            else:
                yield number, row

    def _report(self) -> None:
        if self._repeats:
            self._remarks.notes.append(
                f"The header comes again, and is passed over, in {_rows(self._repeats)}."
            )
        if self._parted:
            self._remarks.notes.append(
                f"The quotation mark in {_rows(self._parted)} is taken as text, as whole rows follow it."
            )
        if self._swallowing:
            self._remarks.cautions.append(
                f"A quoted cell in {_rows(self._swallowing)} holds lines that look like rows of their own, "
                "and they were not counted. If its first quotation mark is stray, remove it."
            )


def _block(numbered: list[tuple[int, Row]], used: Sequence[int]) -> Block:
    rows = list(map(itemgetter(1), numbered))
    return Block(list(map(itemgetter(0), numbered)), {at: list(map(itemgetter(at), rows)) for at in used})


def _folded(row: Row) -> list[tuple[int, str]]:
    return [(at, cell) for at, cell in enumerate(map(fold, row)) if cell]


def _rows(numbers: list[int]) -> str:
    return f"row {numbers[0]:,}" + (f" and {len(numbers) - 1:,} more" if len(numbers) > 1 else "")
