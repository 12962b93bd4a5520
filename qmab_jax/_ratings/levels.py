"""A declared scale: its order, and which level a label means."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from .labels import as_text, label_key, listing, quote, tidy
from .limits import MAX_LEVELS
from .numerals import parse_number
from .options import option


class LevelMatcher:
    """Finds a label's position on a scale, whatever its case, spacing or decimal mark.

    Levels that differ only in those ways must be spelled exactly.

    >>> LevelMatcher(["poor", "good"]).position(" Good ")
    1
    >>> LevelMatcher([3, 4, 5]).position("4,0")
    1
    """

    def __init__(self, levels: Iterable[Any]) -> None:
        self.levels = tuple(levels)
        texts = [as_text(level) for level in self.levels]
        if not texts:
            raise ValueError("levels is empty; give the scale, worst level first.")
        if repeated := [text for text, times in Counter(texts).items() if times > 1]:
            raise ValueError(f"levels has {listing(repeated)} more than once.")
        keys = [_loose_key(text) for text in texts]
        sharing = Counter(keys)
        self._exact = {text: position for position, text in enumerate(texts)}
        self._loose = {key: position for position, key in enumerate(keys) if sharing[key] == 1}

    def find(self, label: object) -> int | None:
        """The position of the label's level, or None if it has none."""
        text = as_text(label)
        if text in self._exact:
            return self._exact[text]
        return self._exact.get(tidy(text), self._loose.get(_loose_key(text)))

    def position(self, label: object) -> int:
        """The position of the label's level; a ValueError names the nearest level if it has none."""
        position = self.find(label)
        if position is None:
            raise ValueError(
                f"{quote(label)} is not one of the levels {listing(self.levels)}; "
                f"the nearest is {quote(self.nearest(label))}."
            )
        return position

    def nearest(self, label: object) -> Any:
        """The level closest to a label: in value for numbers, otherwise in spelling."""
        wanted = _loose_key(as_text(label))
        keys = [_loose_key(text) for text in self._exact]
        if not isinstance(wanted, str):
            gaps = [(abs(key - wanted), at) for at, key in enumerate(keys) if not isinstance(key, str)]
            if gaps:
                return self.levels[min(gaps)[1]]
        likeness = [SequenceMatcher(None, str(wanted)[:200], str(key)).ratio() for key in keys]
        return self.levels[likeness.index(max(likeness))]


def _loose_key(text: str) -> str | float:
    number = parse_number(text)
    return label_key(text) if number is None else number


def checked_levels(levels: Any) -> tuple[Any, ...]:
    """The levels argument, a sequence or a scale that has ``levels``, as a tuple of plain values."""
    levels = getattr(levels, "levels", levels)
    if isinstance(levels, str | bytes | Set) or not isinstance(levels, Iterable):
        raise ValueError(f"levels must be a list, worst first; got {levels!r}.")
    levels = tuple(level.item() if isinstance(level, np.generic) else level for level in levels)
    if len(levels) > MAX_LEVELS:
        raise ValueError(f"levels has {len(levels):,} entries; the limit is {MAX_LEVELS:,}.")
    if not all(tidy(as_text(level)) for level in levels):
        raise ValueError(f"levels has an empty entry: {listing(levels)}.")
    return levels


def worst_first(levels: tuple[Any, ...], lower_is_better: bool) -> tuple[Any, ...]:
    """Declared levels in their final order.

    Both arguments state a direction. For sorted numbers "lower" has one meaning; for anything else it
    could repeat the declared order or reverse it.
    """
    if not lower_is_better:
        return levels
    numbers = [number for level in levels if (number := parse_number(as_text(level))) is not None]
    if len(numbers) == len(levels):
        if numbers == sorted(numbers, reverse=True):
            return levels
        if numbers == sorted(numbers):
            return levels[::-1]
    raise ValueError(
        f"{option('levels')} already sets the order ({quote(levels[0])} is worst), "
        f"so {option('lower_is_better')} is ambiguous. "
        "Leave it out, and list the levels worst first."
    )


def category_levels(dtypes: Sequence[Any], lower_is_better: bool) -> tuple[Any, ...] | None:
    """The scale that pandas columns declare by sharing one ordered categorical type, if they do."""
    if not all(getattr(dtype, "ordered", False) and dtype == dtypes[0] for dtype in dtypes):
        return None
    levels = checked_levels(dtypes[0].categories)
    return levels[::-1] if lower_is_better else levels
