"""Arms on a finite scale."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from .._core import checks
from .._core.scales import Ordinal
from .alias import AliasSource
from .base import Bandit, named_rows
from .truth import LevelTruth


class Categorical(Bandit):
    """Arms given by their probabilities or counts at each level, worst first.

    `weights` is a mapping from arm names, an array `[arms, levels]`, or `[runs, arms, levels]` for a problem a
    run. Rewards are drawn to a resolution of 2⁻³².

    >>> trial = Categorical({"placebo": [3, 4, 2, 1], "drug": [1, 2, 4, 3]})
    >>> trial.quantiles(0.5).tolist(), trial.optimal(0.5).tolist()
    ([1, 2], [False, True])
    """

    scale: Ordinal
    _truth: LevelTruth

    def __init__(
        self, weights: Any, scale: Ordinal | None = None, arms: Iterable[Hashable] | None = None
    ) -> None:
        if arms is None and hasattr(weights, "columns"):
            arms = weights.index
        weights, arms = named_rows(weights, arms)
        weights = checks.finite_array("weights", weights, [2, 3], "[arms, levels] or [runs, arms, levels]")
        checks.require("weights", weights, weights >= 0, "must not be negative")
        largest = weights.max(-1)
        checks.require("weights", largest, largest > 0, "must not be all zero for an arm")
        self._name_arms(arms, weights.shape[:-1])

        levels = weights.shape[-1]
        self.scale = Ordinal(range(levels)) if scale is None else scale
        if not isinstance(self.scale, Ordinal):
            raise TypeError(f"scale must be an Ordinal, got {scale!r}")
        if len(self.scale) != levels:
            raise ValueError(f"weights has {levels} levels, and the scale has {len(self.scale)}")
        weights = np.ldexp(weights, -np.frexp(largest)[1][..., None])  # Exact, and the sum cannot overflow.
        self._truth = LevelTruth(weights / weights.sum(-1, keepdims=True), np.array(self.scale.values))
        self._truth.probability.flags.writeable = False

    @property
    def probabilities(self) -> np.ndarray:
        """The weights, normalised."""
        return self._truth.probability

    def _source(self, problems: np.ndarray) -> AliasSource:
        return AliasSource.of(self._rows(self.probabilities, problems))


class Bernoulli(Categorical):
    """Arms that give 1 with probability `p`, and otherwise 0. `p` is `[arms]` or `[runs, arms]`."""

    def __init__(self, p: Any, arms: Iterable[Hashable] | None = None) -> None:
        p, arms = named_rows(p, arms)
        p = checks.finite_array("p", p, [1, 2], "[arms] or [runs, arms]")
        checks.require("p", p, (p >= 0) & (p <= 1), "must be between 0 and 1")
        super().__init__(np.stack([1 - p, p], axis=-1), arms=arms)
