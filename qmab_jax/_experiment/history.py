"""The answers that count, in the order in which a policy meets them."""

from array import array
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._base.scales import Ordinal, Scale
from .._engine.allocation import GOLDEN
from .._ratings import Ratings

Count = tuple[int, float, int]  # An arm, a reward, and how often the arm gave it.


class History:
    """Arms and rewards, starting with the `existing` ratings."""

    def __init__(self, counts: Sequence[Count] = ()) -> None:
        arms, rewards = mixed(counts)
        self._arms, self._rewards = array("i", arms.tobytes()), array("d", rewards.tobytes())
        self.existing = len(arms)

    def __len__(self) -> int:
        return len(self._rewards)

    def append(self, arm: int, reward: float) -> None:
        self._arms.append(arm)
        self._rewards.append(reward)

    def rewind(self) -> None:
        """Back to the existing ratings."""
        del self._arms[self.existing :], self._rewards[self.existing :]

    def part(self, start: int = 0, stop: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        return np.frombuffer(self._arms[start:stop], np.intc), np.frombuffer(self._rewards[start:stop])

    def ratings(self, names: tuple[Hashable, ...], scale: Scale) -> Ratings:
        """As counts. The levels of a continuous scale are the rewards seen, and its ends if it has both."""
        arms, rewards = self.part()
        levels: Any
        if isinstance(scale, Ordinal):
            levels, positions, declared = scale.levels, rewards.astype(np.int64), True
        else:
            declared = bool(np.isfinite([scale.low, scale.high]).all())
            levels = np.union1d(rewards, [scale.low, scale.high] if declared else []).tolist()
            positions = np.searchsorted(levels, rewards)
        counts = np.zeros((len(names), len(levels)), np.int64)
        np.add.at(counts, (arms, positions), 1)
        return Ratings(names, tuple(levels), counts, declared=declared)  # type: ignore[arg-type]


def mixed(counts: Sequence[Count]) -> tuple[np.ndarray, np.ndarray]:
    """Counted ratings as a sequence in which arms take turns, and each has its final shares throughout.

    Fed level by level, a policy would drop arms on their worst ratings alone.

    >>> mixed([(0, 1.0, 3), (0, 5.0, 3)])[1].tolist()
    [1.0, 5.0, 1.0, 5.0, 1.0, 5.0]
    """
    table = np.array(sorted(counts), np.float64).reshape(-1, 3)
    times = table[:, 2].astype(np.int64)
    arms, rewards = np.repeat(table[:, 0].astype(np.intc), times), np.repeat(table[:, 1], times)
    nth = np.arange(len(arms)) - np.searchsorted(arms, arms)
    within_arms = np.lexsort((nth * GOLDEN % 1, arms))
    in_turns = np.argsort(nth, kind="stable")
    return arms[in_turns], rewards[within_arms][in_turns]
