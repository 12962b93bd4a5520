"""CSV, TSV and their like, as rows of cells."""

import csv
from collections import deque
from collections.abc import Iterator
from functools import partial

from ..limits import MAX_CELL_CHARACTERS
from ..table import JoinedRow, Row, Sheet
from .decoding import Text

# Ties go to the first: commas are the likeliest to occur inside cells.
_DELIMITERS = "\t;|,"


def text_sheets(text: Text) -> list[Sheet]:
    """The text as each delimiter would split it."""
    return [Sheet(partial(_rows, text, mark), delimiter=mark, notes=text.notes) for mark in _DELIMITERS]


def split_without_joining(line: str, delimiter: str) -> Row:
    """A line's cells if no quotation mark can hide a delimiter. Marks around a whole cell are dropped."""
    cells = [cell.lstrip(" ") for cell in line.rstrip("\r\n").split(delimiter)]
    return [
        cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
        for cell in cells
    ]


def _rows(text: Text, delimiter: str) -> Iterator[Row]:
    unread, put_back = text.lines(), deque[str]()
    taken: list[str] = []  # The lines of the row being read.
    lines_done = 0
    has_tabs = delimiter == "\t"

    def lines() -> Iterator[str]:
        while put_back:
            taken.append(put_back.popleft())
            yield taken[-1]
        for line in unread:
            taken.append(line)
            yield line

    while True:
        try:
            # Strict, or one stray quotation mark would swallow the rows after it.
            for row in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True):
                if len(taken) > 1 or (has_tabs and row and taken[0].count("\t") >= len(row)):
                    row = JoinedRow(row)
                    row.lines = taken.copy()
                lines_done += len(taken)
                taken.clear()
                yield row
            return
        except csv.Error:
            lines_done += 1
            row = _unquoted(taken, delimiter, lines_done)
            put_back.extendleft(reversed(taken[1:]))
            taken.clear()
            yield row


def _unquoted(lines: list[str], delimiter: str, number: int) -> Row:
    """The first of the lines that broke the rules of quoting, where its meaning is plain all the same."""
    first = lines[0]
    cells = split_without_joining(first, delimiter)
    if max(map(len, cells)) > MAX_CELL_CHARACTERS:
        raise ValueError(f"line {number:,} has a cell over the limit of {MAX_CELL_CHARACTERS:,} characters.")
    # Text after a closing quotation mark is harmless while the row stays on one line.
    if len(lines) == 1 and first.count('"') % 2 == 0 and len(first) <= MAX_CELL_CHARACTERS:
        return next(csv.reader([first], delimiter=delimiter, skipinitialspace=True))
    # Most programs that write tabs give quotation marks no meaning.
    if (
        delimiter == "\t"
        and len(cells) > 1
        and sum(map(len, lines)) <= MAX_CELL_CHARACTERS + len(first) + len(lines[-1])
    ):
        return cells
    raise ValueError(
        f"line {number:,} has a quotation mark that is not closed, or a cell over the limit of "
        f"{MAX_CELL_CHARACTERS:,} characters."
    )
