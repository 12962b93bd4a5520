"""QLUCB: Howard and Ramdas, *Sequential estimation of quantiles* (Bernoulli, 2022)."""

from typing import Literal, Self

import jax.numpy as jnp
from jax import Array

from .._base import checks
from .._base.choice import NO_ARM
from .._base.lanes import greatest, hold, positions, row_at
from .._base.setting import Setting
from .._base.turn import Turn
from .._stores.store import Store
from .certificates import Bounds, CertifyingRule, check_tuned_for, each_arm_once_then_pair


class QLUCB(CertifyingRule, _batched=True):
    """Finds an (ε, τ)-optimal arm with probability at least 1 − δ, from few samples.

    U_k bounds Q_k(τ) from above and L_k bounds Q_k(τ + ε) from below, by the mixture bound at α = δ/K. It
    stops when some L_k ≥ max_{j≠k} U_j. The guarantee holds however the arms are sampled.

    `sampling="published"` pulls argmax L and its challenger, argmax U among the rest, in turn. The default,
    `"ordinal"`, is ours: it suits short scales, on which those bounds tie all the time. `tuned_for` is the
    number of pulls an arm at which the bounds are tightest. Fix it before you see the data.
    """

    sampling: Literal["ordinal", "published"] = "ordinal"
    tuned_for: float = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        sampling = checks.one_of("sampling", self.sampling, ["ordinal", "published"])
        self._check(sampling=sampling, tuned_for=check_tuned_for(self.tuned_for))

    def _prepare(self, setting: Setting) -> Self:
        alpha = self.delta / setting.arms
        return self._with_errors(setting, self.tuned_for, above=alpha, below=alpha)

    def _ties(self, turn: Turn) -> Turn:
        return turn._by_position() if self.sampling == "published" else turn

    def _sample(self, state: Store, bounds: Bounds, turn: Turn) -> Array:
        lower, upper, midway, below_midway = bounds
        arms = positions(self.arms, lower.ndim - 1)
        if self.sampling == "published":
            leader = hold(self._ties(turn).highest(lower))
            challenger = self._ties(turn).highest(upper, among=arms != leader)
            return turn.each_arm_once(state.pulls, then=jnp.where(turn.t % 2 == 0, leader, challenger))

        target = greatest(midway)
        # The least share below the target is that of an arm whose own quantile it is.
        leader = hold(turn.lowest(jnp.where(midway == target, below_midway, 1)))
        challenger = hold(turn.lowest(-upper, state.pulls, among=arms != leader))
        leader = jnp.where(row_at(lower, leader) < target, leader, NO_ARM)
        challenger = jnp.where(
            (challenger < self.arms) & (row_at(upper, challenger) > target), challenger, NO_ARM
        )
        return each_arm_once_then_pair(state, turn, leader, challenger)
