"""A file as rows of text cells, before anything is known of its header."""

import csv
import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .decoding import decoded
from .labels import as_text
from .limits import MAX_BYTES
from .options import option

Row = list[str]

# Ties go to the first: commas are the likeliest to occur inside cells.
_DELIMITERS = "\t;|,"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls or password-protected workbook",
    b"\x1f\x8b": "a compressed file",
    b"%PDF": "a PDF",
    b"PAR1": "a Parquet file",
}


@dataclass(frozen=True)
class Sheet:
    """A worksheet, or a text file as split by one delimiter. Each call of ``rows`` starts afresh."""

    rows: Callable[[], Iterator[Row]]
    title: str | None = None
    delimiter: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def decimal_mark(self) -> str:
        # Spreadsheets write semicolons where the comma is taken.
        return "," if self.delimiter == ";" else "."


def open_sheets(path: Path, encoding: str | None) -> list[Sheet]:
    """Every way to read the file. Its content decides the format, since extensions often mislead."""
    data = _contents(path)
    if data.startswith(b"PK\x03\x04"):
        return _worksheets(data)
    for signature, kind in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise ValueError(f"this is {kind}. Save it as CSV, TSV or xlsx.")
    text, notes = decoded(data, encoding)
    return [
        Sheet(partial(_text_rows, text, delimiter), delimiter=delimiter, notes=notes)
        for delimiter in _DELIMITERS
    ]


def _contents(path: Path) -> bytes:
    if not path.exists():
        raise FileNotFoundError(f"There is no file {str(path)!r}.")
    if path.is_dir():
        raise ValueError("this is a folder, not a file of ratings.")
    _check_size(path.stat().st_size)
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    _check_size(len(data))  # A pipe has no size until it is read.
    return data


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"the data are over the limit of {MAX_BYTES // 10**6} MB. "
            f"Total the ratings by arm and level, and pass {option('count')}."
        )


def _text_rows(text: str, delimiter: str) -> Iterator[Row]:
    line = ""

    def lines() -> Iterator[str]:
        nonlocal line
        for latest in io.StringIO(text, newline=""):
            line = latest
            yield latest

    # Strict, or one stray quotation mark would swallow the rows after it.
    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    lines_done = 0
    while True:
        try:
            for row in reader:
                lines_done = reader.line_num
                yield row
            return
        except csv.Error:
            lines_done += 1
            # Text after a closing quotation mark is harmless while the row stays on one line.
            if reader.line_num > lines_done or line.count('"') % 2 or len(line) > csv.field_size_limit():
                raise ValueError(
                    f"line {lines_done:,} has a quotation mark that is not closed, "
                    f"or a cell of over {csv.field_size_limit():,} characters."
                ) from None
            yield next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _worksheets(data: bytes) -> list[Sheet]:
    import openpyxl

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
    except zipfile.BadZipFile as error:
        raise _unreadable(error) from error
    _check_size(unpacked)
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles, which are not read.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except Exception as error:  # openpyxl lets out whatever its parsers raise.
        raise _unreadable(error) from error
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return [Sheet(partial(_worksheet_rows, sheet), title=sheet.title) for sheet in visible]


def _worksheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
    try:
        for cells in sheet.iter_rows(values_only=True):
            yield [as_text(cell) for cell in cells]
    except Exception as error:
        raise _unreadable(error) from error


def _unreadable(error: Exception) -> ValueError:
    return ValueError(f"this is not a readable xlsx workbook ({error}). Save it as CSV, TSV or xlsx.")
