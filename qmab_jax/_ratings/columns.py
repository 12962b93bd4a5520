"""From the columns that the user named to their positions in a header."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from .labels import fold, listing, quote, tidy
from .limits import MAX_ARMS
from .options import option

_PUNCTUATION = " .,:;?!_-–—/|"
_WORDS_AND_GAPS = re.compile(r"[^\W_]+(?:[.,'’][^\W_]+)*|.")


@dataclass(frozen=True)
class Request:
    """The columns that the user named."""

    arm: tuple[str, ...] = ()
    outcome: str | None = None
    count: str | None = None
    wide: str | None = None
    by: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.wide is not None and (self.arm or self.outcome is not None):
            raise ValueError(
                f"{option('wide')} takes the place of {option('arm')} and {option('outcome')}; "
                "give one or the other."
            )

    @property
    def names(self) -> list[str]:
        return [name for name in (*self.arm, self.outcome, self.count, *self.by) if name is not None]

    def found_in(self, row: Sequence[str]) -> int:
        """How many of the names and the pattern a row has."""
        cells = set(map(_column_key, row))
        has_pattern = self.wide is not None and bool(matching(self.wide, row))
        return has_pattern + sum(_column_key(name) in cells for name in self.names)


@dataclass(frozen=True)
class Columns:
    """Positions in a row. A wide table has no arm column, and names an arm for each outcome column."""

    arm: tuple[int, ...]
    outcomes: tuple[int, ...]
    count: int | None = None
    wide_arms: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    by: tuple[int, ...] = ()


def locate_columns(header: Sequence[str], request: Request) -> Columns:
    """Find the named columns, and infer the arm and outcome columns where only they are left."""
    by = tuple(_position("by", name, header) for name in request.by)
    header = ["" if at in by else name for at, name in enumerate(header)]
    return replace(_locate(header, request), by=by)


def _locate(header: Sequence[str], request: Request) -> Columns:
    count = None if request.count is None else _position("count", request.count, header)
    if request.wide is not None:
        return _wide_columns(header, request.wide, count)
    arm = [_position("arm", name, header) for name in request.arm]
    outcome = [] if request.outcome is None else [_position("outcome", request.outcome, header)]
    taken = [*arm, *outcome, count]
    if len(set(taken)) < len(taken):
        raise ValueError(
            f"{option('arm')}, {option('outcome')} and {option('count')} need different columns; "
            f"got {listing(request.names)}."
        )
    if arm and outcome:
        return Columns(tuple(arm), tuple(outcome), count)

    spare = [at for at, name in enumerate(header) if tidy(name) and at not in taken]
    flags = [flag for flag, given in ((option("arm"), arm), (option("outcome"), outcome)) if not given]
    if len(spare) != len(flags):
        raise ValueError(
            f"choose the columns with {' and '.join(flags)}, or with {option('wide')} for one arm a column. "
            + _available(header)
        )
    arm, outcome = arm or spare[:1], outcome or spare[-1:]
    names = [tidy(header[at]) for at in arm + outcome]
    note = f"Arms are from {listing(names[:-1])}, and outcomes from {quote(names[-1])}."
    return Columns(tuple(arm), tuple(outcome), count, notes=(note,))


def matching(pattern: str, header: Sequence[str]) -> list[int]:
    """The columns that a pattern matches. Brackets are plain text, as survey headers are full of them."""
    parts = [re.escape(part).replace(r"\?", ".") for part in fold(pattern).split("*")]
    # Atomic groups keep a pattern of many stars from backtracking.
    middle = "".join(f"(?>.*?{part})" for part in parts[1:-1])
    wanted = re.compile(parts[0] if len(parts) == 1 else f"{parts[0]}{middle}.*{parts[-1]}")
    return [at for at, name in enumerate(map(fold, header)) if name and wanted.fullmatch(name)]


def distinctive_parts(headers: Sequence[str]) -> list[str]:
    """Headers without the words that all begin or end with; whole if too little would be left.

    >>> distinctive_parts(["How was the soup?", "How was the fish pie?"])
    ['soup', 'fish pie']
    """
    whole = _evenly_spaced([tidy(header) for header in headers])
    words = [_WORDS_AND_GAPS.findall(header.rstrip(_PUNCTUATION)) for header in whole]
    for _side in ("start", "end"):
        alike = [len(set(map(fold, across))) == 1 for across in zip(*words, strict=False)]
        shared = [*alike, False].index(False)
        words = [header[shared:][::-1] for header in words]
    parts = ["".join(header).rstrip(_PUNCTUATION).lstrip() for header in words]
    is_clear = all(any(map(str.isalpha, part)) and _brackets_pair(part) for part in parts)
    return parts if is_clear and len(set(map(fold, parts))) == len(parts) else whole


def _evenly_spaced(headers: list[str]) -> list[str]:
    """Headers with a space for the odd character that a few have where the others' shared wording has one."""
    at = len(os.path.commonprefix(headers))  # noqa: RUF071
    odd = [header[at : at + 1] for header in headers if header[at : at + 1] != " "]
    if 4 * len(odd) > len(headers) or any(map(str.isascii, odd)):
        return headers
    return [f"{header[:at]} {header[at + 1 :]}" for header in headers]


def _brackets_pair(text: str) -> bool:
    return text.count("(") == text.count(")") and text.count("[") == text.count("]")


def _wide_columns(header: Sequence[str], pattern: str, count: int | None) -> Columns:
    outcomes = tuple(at for at in matching(pattern, header) if at != count)
    if not outcomes:
        raise ValueError(
            f"no column matches {option('wide', pattern)}, in which * stands for any text. "
            f"{_available(header)}"
        )
    if len(outcomes) > MAX_ARMS:
        raise ValueError(
            f"{option('wide')} matches {len(outcomes):,} columns; the limit is {MAX_ARMS:,} arms."
        )
    names = [fold(header[at]) for at in outcomes]
    if repeated := [header[at] for at, name in zip(outcomes, names, strict=True) if names.count(name) > 1]:
        raise ValueError(f"more than one column is named {quote(repeated[0])}. Give each arm its own name.")
    return Columns((), outcomes, count, tuple(distinctive_parts([header[at] for at in outcomes])))


def _column_key(name: str) -> str:
    return fold(name.replace("_", " "))


def _position(flag: str, name: str, header: Sequence[str]) -> int:
    for spelling in (tidy, fold, _column_key):
        found = [at for at, cell in enumerate(header) if spelling(cell) == spelling(name)]
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(f"{option(flag, name)} fits {len(found)} columns. Give them different names.")
    spellings = {fold(cell): tidy(cell) for cell in header}
    close = get_close_matches(fold(name), spellings, n=1)
    hint = f"; the nearest is {quote(spellings[close[0]])}" if close else ""
    raise ValueError(f"there is no column {quote(name)} for {option(flag)}{hint}. {_available(header)}")


def _available(header: Sequence[str]) -> str:
    return f"The columns are {listing(filter(None, map(tidy, header)))}."
