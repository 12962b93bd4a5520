"""The answer that `decide` gives."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class ArmSummary:
    """One arm's ratings, its τ-quantile, and the interval from `lower` to `upper`, all as labels.

    The quantile is None with no ratings. A bound is None if neither the data nor a declared scale give one.
    """

    name: Hashable
    counts: list[int]
    quantile: Any
    lower: Any
    upper: Any


@dataclass(frozen=True, repr=False)
class Decision:
    """Which arm is best, how sure that is, and what to sample next.

    Attributes:
        levels: The scale, worst first.
        skipped: Rows that gave no rating.
        best: The arms with the highest quantile in the data.
        arms: A summary of each arm.
        certified: The arms that are (ε, τ)-optimal with probability 1 − δ. Empty: not enough data yet.
        next: Each arm's share of the next samples; empty if none were asked for.
        explanation: The answer in a sentence.
        cautions: Quantiles that could easily flip, and what else limits the answer.
        notes: What was assumed or skipped in reading the ratings.
    """

    levels: list[Any]
    skipped: int
    best: list[Hashable]
    arms: list[ArmSummary]
    certified: list[Hashable]
    next: dict[Hashable, int]
    tau: float
    epsilon: float
    delta: float
    explanation: str
    cautions: list[str]
    notes: list[str]

    @property
    def counts(self) -> dict[Hashable, dict[Any, int]]:
        """`{arm: {level: count}}`, from which an `Experiment` can start."""
        return {arm.name: dict(zip(self.levels, arm.counts, strict=True)) for arm in self.arms}

    def to_dict(self) -> dict[str, Any]:
        """What `qmab decide --json` prints."""
        return {**vars(self), "arms": [asdict(arm) for arm in self.arms]}

    def plot(self) -> "Figure":
        """The stacked ratings beside the quantiles and their intervals, as a matplotlib figure."""
        from matplotlib import pyplot

        from .picture import draw

        return draw(self, pyplot.figure())

    def __repr__(self) -> str:
        from .wording import paragraphs, table

        rows = table(self)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in rows
        ]
        return "\n".join([*lines, "", *paragraphs(self), *self.notes])
