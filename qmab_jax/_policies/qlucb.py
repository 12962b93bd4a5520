"""QLUCB: Howard and Ramdas, *Sequential estimation of quantiles* (Bernoulli, 2022)."""

from typing import Any, Literal, Self

import jax.numpy as jnp
from jax import Array

from .._core import checks
from .._core.choice import NO_ARM
from .._core.lanes import greatest, greatest_of_others, hold, positions, row_at, total
from .._core.setting import Setting
from .._core.shares import any_answer_is_right
from .._core.struct import derived
from .._core.turn import Turn
from .._stats.mixture_table import MixtureTable
from .._stats.ranks import Share
from .._stats.store import Store
from .base import Policy, Verdict
from .leaders import quantile_leader


class QLUCB(Policy, _batched=True):
    """Finds an (ε, τ)-optimal arm with probability at least 1 − δ, from few samples.

    U_k bounds Q_k(τ) from above and L_k bounds Q_k(τ + ε) from below, by the mixture bound at α = δ/K. It stops
    when some L_k ≥ max_{j≠k} U_j. The guarantee holds however the arms are sampled.

    `sampling="published"` pulls argmax L and its challenger, argmax U among the rest, in turn. The default,
    `"ordinal"`, is ours: it suits short scales, on which those bounds tie all the time. `tuned_for` is the
    number of pulls an arm at which the bounds are tightest. Fix it before you see the data.
    """

    tau: float
    epsilon: float
    delta: float
    sampling: Literal["ordinal", "published"] = "ordinal"
    tuned_for: float = 100

    _to_bound_above: MixtureTable = derived()
    _to_bound_below: MixtureTable = derived()
    _midway: Share = derived()
    _trivial: Any = derived()

    def __post_init__(self) -> None:
        self._check(
            tau=checks.tau(self.tau),
            epsilon=checks.epsilon(self.epsilon),
            delta=checks.delta(self.delta),
            sampling=checks.one_of("sampling", self.sampling, ["ordinal", "published"]),
            tuned_for=checks.number("tuned_for", self.tuned_for, 0, checks.MAX_PULLS, "(]"),
        )

    def _prepare(self, setting: Setting) -> Self:
        alpha = self.delta / setting.arms
        return self.replace(
            _setting=setting,
            _to_bound_above=MixtureTable.of(self.tau, alpha, self.tuned_for),
            _to_bound_below=MixtureTable.of(1 - self.tau - self.epsilon, alpha, self.tuned_for),
            _midway=Share.of(self.tau + self.epsilon / 2),
            _trivial=any_answer_is_right(setting.arms, self.tau, self.epsilon),
        )

    def _bounds(self, state: Store) -> tuple[Array, Array]:
        """L and U: the S_{1−τ−ε}(n)-th highest reward and the S_τ(n)-th lowest."""
        n = state.pulls
        return state.order_statistic(n + 1 - self._to_bound_below(n)), state.order_statistic(
            self._to_bound_above(n)
        )

    def _certified(self, lower: Array, upper: Array) -> Array:
        return (lower >= greatest_of_others(upper, self._setting.bottom)) | self._trivial

    def _sample(self, state: Store, lower: Array, upper: Array, turn: Turn) -> Array:
        arms = positions(self.arms, lower.ndim - 1)
        if self.sampling == "published":
            leader = hold(turn._by_position().highest(lower))
            challenger = turn._by_position().highest(upper, among=arms != leader)
            return turn.each_arm_once(state.pulls, then=jnp.where(turn.t % 2 == 0, leader, challenger))

        target = greatest(state.quantile(self.tau + self.epsilon / 2))
        leader = hold(turn.lowest(state.share_below(target)))
        challenger = hold(turn.lowest(-upper, state.pulls, among=arms != leader))
        leader = jnp.where(row_at(lower, leader) < target, leader, NO_ARM)
        challenger = jnp.where(
            (challenger < self.arms) & (row_at(upper, challenger) > target), challenger, NO_ARM
        )
        unpulled = turn.each_arm_once(state.pulls, then=jnp.full_like(leader, NO_ARM))
        return jnp.stack(
            [jnp.where(unpulled >= 0, unpulled, leader), jnp.where(unpulled >= 0, NO_ARM, challenger)]
        )

    def select(self, state: Store, turn: Turn) -> Array:
        return self._sample(state, *self._bounds(state), turn)

    def _select_or_stop(self, state: Store, turn: Turn) -> tuple[Array, Array]:
        bounds = self._bounds(state)
        return self._sample(state, *bounds, turn), total(self._certified(*bounds)) > 0

    def verdict(self, state: Store, turn: Turn) -> Verdict:
        lower, upper = self._bounds(state)
        certified = self._certified(lower, upper)
        stopped = total(certified) > 0
        ties = turn._by_position() if self.sampling == "published" else turn
        answer = ties.highest(lower, among=certified)
        leader = quantile_leader(state, self._midway, turn, among=jnp.ones_like(certified))
        return Verdict(jnp.where(stopped, answer, leader), stopped)
