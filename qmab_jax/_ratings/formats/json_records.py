"""JSON Lines, or one JSON array, of objects. Each key is a column; a nested one is named "outer.inner"."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..labels import as_text
from ..limits import HEADER_SEARCH_ROWS, MAX_JSON_ARRAY_BYTES
from ..table import BLOCK_CELLS, Block, Column, Table, check_width, numbered_apart
from .decoding import Text

_MOST_DEPTH = 8


def lines_table(text: Text) -> Table:
    lines = ((number, line) for number, line in enumerate(text.lines(), start=1) if line.strip(" \t\r\n\x1a"))
    return _table(((number, _parsed(line, number)) for number, line in lines), text)


def array_table(text: Text) -> Table:
    if len(text.data) > MAX_JSON_ARRAY_BYTES:
        raise ValueError(
            f"a JSON array is limited to {MAX_JSON_ARRAY_BYTES // 10**6} MB. Save it with one object on "
            "each line."
        )
    return _table(enumerate(_parsed("".join(text.lines()), None), start=1), text)


def _parsed(text: str, number: int | None) -> Any:
    try:
        return json.loads(text.lstrip("\ufeff") if number else text)
    except (ValueError, RecursionError) as error:
        line = number or getattr(error, "lineno", 1)
        reason = getattr(error, "msg", "too deep, or a number is too long")
        form = " Each line must hold one whole object." if number else ""
        raise ValueError(f"line {line:,} is not JSON: {reason}.{form}") from None


def _table(records: Iterable[tuple[int, Any]], text: Text) -> Table:
    keys: dict[str, None] = {}
    numbers, rows = [], []
    for number, record in records:
        if not isinstance(record, dict):
            raise ValueError(f"row {number:,} is not a JSON object.")
        row = dict(_flattened(record, "", 0)) if dict in map(type, record.values()) else record
        if not row.keys() <= keys.keys():
            keys |= dict.fromkeys(row)
            check_width(len(keys))
        numbers.append(number)
        rows.append(row)
    names = list(keys)

    def blocks(used: Sequence[int]) -> Iterator[Block]:
        size = BLOCK_CELLS // len(used) + 100
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            cells: dict[int, Sequence[str]] = {at: [_cell(row.get(names[at])) for row in part] for at in used}
            yield Block(numbers[start : start + size], cells)

    first = rows[: min(HEADER_SEARCH_ROWS, BLOCK_CELLS // max(len(names), 1) + 4)]
    sample = [[_cell(row.get(name)) for name in names] for row in first]
    return Table(numbered_apart([Column(name) for name in names]), sample, blocks, text.notes)


def _flattened(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth < _MOST_DEPTH:
            yield from _flattened(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, value


def _cell(value: Any) -> str:
    return value if type(value) is str else as_text(value)
