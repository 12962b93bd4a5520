"""What a policy's goal says of its runs. A result carries this, so that no metric needs the goal's code."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.scales import Scale
from .._goals.goal import Goal
from .._goals.truth import Truth
from .._protocol.policy import Policy
from .._protocol.reading import goal_of

GAP, MET, SHORTFALL = "goal_gap", "goal_met", "goal_shortfall"

Variables = dict[str, tuple[tuple[str, ...], np.ndarray]]


class Scorer:
    """Gives arrays with a leading axis of policies, or none if some policy has no goal.

    `shape` is that of the truth: its arms, perhaps behind its runs.
    """

    def __init__(
        self, policies: Sequence[Policy], truth: Truth, shape: tuple[int, ...], scale: Scale
    ) -> None:
        goals = [goal._on_scale(scale) for goal in map(goal_of, policies) if goal is not None]
        self._goals, self._truth, self._shape = goals * (len(goals) == len(policies)), truth, shape

    def gaps(self) -> Variables:
        gaps = [self._asked(goal, "gaps", self._shape) for goal in self._goals]
        return {GAP: (("run", "arm")[-len(self._shape) :], np.array(gaps, np.float64))} if gaps else {}

    def of_answers(self, answers: np.ndarray) -> Variables:
        """`answers` is `[policies, runs, arms]`."""
        pairs = list(zip(self._goals, answers, strict=False))
        return {
            name: (
                ("run",),
                np.array([self._asked(goal, question, own.shape[:1], own) for goal, own in pairs]),
            )
            for name, question in ((MET, "is_right"), (SHORTFALL, "simple_regret"))
            if pairs
        }

    def _asked(self, goal: Goal, question: str, shape: tuple[int, ...], *arguments: Any) -> np.ndarray:
        values = np.asarray(getattr(goal, question)(self._truth, *arguments))
        if values.shape != shape:
            raise TypeError(
                f"{type(goal).__name__}.{question} must give the shape {shape}, got {values.shape}"
            )
        return values
