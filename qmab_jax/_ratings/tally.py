"""Turning the cells of a table into counts: what is an arm, a level, or missing."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from .labels import fold, label_key, listing, quote, tidy
from .levels import LevelMatcher
from .limits import MAX_ARMS, MAX_LEVELS, MAX_RATINGS
from .numerals import parse_number, parse_outcome
from .options import option
from .ratings import Ratings

# "NA" and "None" are absent here: they name real arms, such as a region or no treatment.
_MISSING_ARMS = frozenset({"", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
_MISSING_OUTCOMES = _MISSING_ARMS | {"na", "n.a.", "-", "--", ".", "?"}
_MOST_LABELS_LISTED = 20
_ZERO_DECIMALS = re.compile(r"^(-?\d+)[.,]0+$")

Arm = tuple[str, ...]


class Tally:
    """Collects ratings. ``arm`` and ``level`` interpret cells, and refuse as soon as a limit is passed."""

    def __init__(
        self,
        levels: tuple[Any, ...] | None,
        lower_is_better: bool,
        missing: Sequence[str] = (),
        decimal_mark: str = ".",
    ) -> None:
        self.matcher = None if levels is None else LevelMatcher(levels)
        self.decimal_mark = decimal_mark
        self.skips: Counter[str] = Counter()
        self._lower_is_better = lower_is_better
        self._missing_words = set(_MISSING_OUTCOMES) | set(map(fold, missing))
        self._missing_numbers = {parse_number(text) for text in missing} - {None}
        # A code such as 0 or 99 for a missing outcome must not remove the arm of that number.
        self._missing_arms = _MISSING_ARMS | {fold(text) for text in missing if parse_number(text) is None}
        # Among worded levels "None" is more likely a level left out by mistake.
        if levels is None or all(parse_number(str(level)) is not None for level in levels):
            self._missing_words.add("none")
        self._spellings: dict[Arm, Counter[str]] = {}
        self._numbers: set[float] = set()
        self._words: dict[str, str] = {}
        self._first_word_at = ""
        self._counts: defaultdict[Arm, Counter[float]] = defaultdict(Counter)

    def arm(self, cells: Sequence[str]) -> Arm | None:
        """The arm that the cells name, or None if it is missing."""
        if any(fold(cell) in self._missing_arms for cell in cells):
            return None
        arm = _arm_key(cells)
        if arm not in self._spellings:
            if len(self._spellings) == MAX_ARMS:
                raise ValueError(
                    f"{quote(_arm_name(cells))} passes the limit of {MAX_ARMS:,} arms. "
                    f"Is {option('arm')} a column of IDs or free text?"
                )
            self._spellings[arm] = Counter()
        return arm

    def add_distinct_arm(self, name: str) -> Arm:
        """An arm that has a column or an entry of its own, so is neither missing nor merged."""
        self._spellings[name,] = Counter()
        return (name,)

    def is_level(self, cell: str) -> bool:
        return self.matcher is not None and self.matcher.find(cell) is not None

    def is_arm(self, cell: str) -> bool:
        return any(label_key(cell) in arm for arm in self._spellings)

    def is_missing(self, cell: str) -> bool:
        return fold(cell) in self._missing_words

    def level(self, cell: str, place: str) -> float | None:
        """A position on the declared scale, else the number itself; None if the cell has no rating."""
        if self.matcher and (position := self.matcher.find(cell)) is not None:
            return position
        if self.is_missing(cell) or parse_number(cell) in self._missing_numbers:
            if fold(cell) == "none":
                self._words.setdefault("none", tidy(cell))
            return None
        if self.matcher:
            try:
                return self.matcher.position(tidy(cell))
            except ValueError as error:
                raise ValueError(
                    f"{error} Correct it, or add it to {option('levels')} or {option('missing')}."
                ) from None
        number = parse_outcome(cell, self.decimal_mark)
        if number is None:
            self._note_word(cell, place)
            return None
        self._numbers.add(number)
        if len(self._numbers) > MAX_LEVELS:
            raise ValueError(
                f"{quote(cell)} passes the limit of {MAX_LEVELS:,} levels. "
                "Is the outcome a column of IDs, or a measurement that could be rounded?"
            )
        return number

    def _note_word(self, cell: str, place: str) -> None:
        """Keep reading after a word, so that the refusal can list every label."""
        self._first_word_at = self._first_word_at or f"{place} has {quote(tidy(cell))}"
        self._words.setdefault(fold(cell), tidy(cell))
        if len(self._words) > _MOST_LABELS_LISTED:
            raise ValueError(
                f"the outcomes have over {_MOST_LABELS_LISTED} different labels, such as "
                f"{listing(list(self._words.values())[:5])}. Is this a column of free text? "
                f"If it is a scale, list it worst first with {option('levels')}."
            )

    def name_arm(self, arm: Arm, cells: Sequence[str]) -> None:
        """Remember a spelling that came without a rating."""
        self._spellings[arm].setdefault(_arm_name(cells), 0)

    def add(self, arm: Arm, cells: Sequence[str], level: float, ratings: int) -> None:
        self._spellings[arm][_arm_name(cells)] += ratings
        self._counts[arm][level] += ratings

    def finish(self, *, sort_arms: bool, keep_unrated: bool = False, notes: Sequence[str] = ()) -> Ratings:
        if self._first_word_at:
            raise ValueError(self._unordered_words())
        totals = {arm: spellings.total() for arm, spellings in self._spellings.items()}
        if sum(totals.values()) > MAX_RATINGS:
            raise ValueError(f"the counts add up to more than the limit of {MAX_RATINGS:.0e}.")
        arms = [arm for arm, total in totals.items() if total or keep_unrated]
        if not arms or not (self.matcher or self._numbers):
            causes = "".join(f"; skipped {number:,} {cause}" for cause, number in self.skips.items())
            raise ValueError(f"there are no ratings{causes}.")
        if sort_arms:
            arms.sort(key=_natural_order)
        names = [self._name(arm) for arm in arms]
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            raise ValueError(f"different arms would share the name {listing(repeated)}.")

        keys: Sequence[float]
        if self.matcher:
            levels, keys = self.matcher.levels, range(len(self.matcher.levels))
        else:
            seen = {level for arm in arms for level in self._counts[arm]}
            levels = keys = tuple(sorted(seen or self._numbers, reverse=self._lower_is_better))
        counts = np.array([[self._counts[arm][key] for key in keys] for arm in arms])
        skips = dict(self.skips.most_common())
        notes = (*notes, *self._arm_notes(set(arms)))
        return Ratings(tuple(names), levels, counts, self.skips.total(), bool(self.matcher), skips, notes)

    def _name(self, arm: Arm) -> str:
        spellings = self._spellings[arm]
        return max(sorted(spellings), key=spellings.__getitem__, default=_arm_name(arm))

    def _arm_notes(self, kept: set[Arm]) -> list[str]:
        merged = [listing(spellings, 5) for spellings in self._spellings.values() if len(spellings) > 1]
        notes = [f"The spellings {spellings} count as one arm." for spellings in merged[:5]]
        if unrated := [self._name(arm) for arm in self._spellings if arm not in kept]:
            notes.append(f"Left out for having no ratings: {listing(unrated)}.")
        return notes

    def _unordered_words(self) -> str:
        labels = listing([*sorted(self._numbers)[:_MOST_LABELS_LISTED], *self._words.values()], most=40)
        if self._numbers:
            return (
                f"{self._first_word_at} among numbers. Correct it, "
                f"pass {option('missing')} if it means no rating, "
                f"or list every level worst first with {option('levels')}. The labels found are {labels}."
            )
        return (
            f"{self._first_word_at}, and the order of text is never guessed. In alphabetical order, the "
            f"labels are {listing(sorted(self._words.values(), key=fold))}. "
            f"Put them in order from worst to best, and pass them with {option('levels')}."
        )


def _arm_key(cells: Sequence[str]) -> Arm:
    # 1 and 1.0 are one arm, but versions 1.1 and 1.10 are two.
    return tuple(_ZERO_DECIMALS.sub(r"\1", label_key(cell)) for cell in cells)


def _arm_name(cells: Sequence[str]) -> str:
    return " / ".join(map(tidy, cells))


def _natural_order(arm: Arm) -> list[tuple[bool, float, list[str]]]:
    """Numbers by value, then text with "B2" before "B10"."""
    order = []
    for cell in arm:
        number = parse_number(cell)
        padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), cell)
        order.append((number is None, number or 0, [padded, cell]))
    return order
