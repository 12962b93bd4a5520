"""Finding the table in a file: its sheet or delimiter, and its header row."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from .columns import Request, locate_columns, matching
from .labels import listing, tidy
from .limits import HEADER_SEARCH_ROWS
from .sheets import Row, Sheet


@dataclass(frozen=True)
class Header:
    """A sheet's likeliest header, with its row number from 1 and the first rows under it."""

    sheet: Sheet
    number: int
    cells: Row
    below: list[Row]
    fit: tuple[int, int]


def find_header(sheets: Sequence[Sheet], request: Request) -> Header:
    """The header that has the most of the requested columns, then the most regular rows under it."""
    headers = [header for sheet in sheets if (header := _likeliest_header(sheet, request))]
    if not headers:
        for sheet in sheets:
            next(sheet.rows(), None)  # A first row that cannot be read explains itself.
        raise ValueError(f"there is no table in the first {HEADER_SEARCH_ROWS} rows; is the file empty?")
    usable = [header for header in headers if header.sheet.title and _is_usable(header, request)]
    if len(usable) > 1:
        titles = listing(header.sheet.title for header in usable)
        raise ValueError(f"the sheets {titles} could each hold the ratings. Hide or remove all but one.")
    return usable[0] if usable else max(headers, key=lambda header: header.fit)


def _is_usable(header: Header, request: Request) -> bool:
    try:
        locate_columns(header.cells, request)
    except ValueError:
        return False
    return bool(header.below)


def _likeliest_header(sheet: Sheet, request: Request) -> Header | None:
    rows: dict[int, Row] = {}
    # A wrong delimiter can break the quoting. With the right one, the full reading reports the fault.
    with suppress(ValueError):
        for number, row in enumerate(islice(sheet.rows(), HEADER_SEARCH_ROWS), start=1):
            if _filled(row) and not tidy(row[0]).lower().startswith("sep="):
                rows[number] = row
    if not rows:
        return None
    usual = Counter(map(_filled, rows.values())).most_common(1)[0][0]

    def likelihood(number: int) -> tuple[int, bool, bool]:
        row = rows[number]
        # A title has few cells, though it may begin like the columns of a wide table.
        is_full = _filled(row) >= 2 and 2 * _filled(row) > usual
        is_wide = request.wide is not None and len(matching(request.wide, row)) > 1
        return request.found_in(row), is_full, is_wide

    number = max(rows, key=likelihood)
    cells = rows[number]
    below = [row for later, row in rows.items() if later > number]
    # Rows that fit count for a delimiter, and rows lost as titles count against it.
    titles = len(rows) - len(below) - 1
    regular = sum(len(row) > 1 and not _filled(row[len(cells) :]) for row in [cells, *below]) - titles
    return Header(
        sheet, number, cells, below, (request.found_in(cells), regular if len(cells) > 1 else -titles - 1)
    )


def _filled(row: Row) -> int:
    return sum(bool(tidy(cell)) for cell in row)
