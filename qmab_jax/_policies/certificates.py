"""The stopping rule of the QLUCB family, which holds however the arms are sampled."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from .._core import checks
from .._core.choice import NO_ARM
from .._core.lanes import greatest_of_others, total
from .._core.setting import Setting
from .._core.shares import any_answer_is_right
from .._core.struct import derived
from .._core.turn import Turn
from .._stats.mixture_table import MixtureTable
from .._stats.ranks import Share
from .._stats.store import Store
from .base import Verdict
from .leaders import QuantileRule, quantile_leader


class CertifyingRule(QuantileRule):
    """U_k bounds Q_k(τ) from above and L_k bounds Q_k(τ + ε) from below. It stops at L_k ≥ max_{j≠k} U_j."""

    _to_bound_above: MixtureTable = derived()
    _to_bound_below: MixtureTable = derived()
    _midway: Share = derived()
    _trivial: Any = derived()

    def _with_errors(self, setting: Setting, tuned_for: float, *, above: float, below: float) -> Self:
        """The prepared policy whose U and L each fail with these chances."""
        return self.replace(
            _setting=setting,
            _to_bound_above=MixtureTable.of(self.tau, above, tuned_for),
            _to_bound_below=MixtureTable.of(1 - self.tau - self.epsilon, below, tuned_for),
            _midway=Share.of(self.tau + self.epsilon / 2),
            _trivial=any_answer_is_right(setting.arms, self.tau, self.epsilon),
        )

    def _bounds(self, state: Store) -> tuple[Array, Array]:
        """L and U: the S_{1−τ−ε}(n)-th highest reward and the S_τ(n)-th lowest."""
        n = state.pulls
        lower = state.order_statistic(n + 1 - self._to_bound_below(n))
        return lower, state.order_statistic(self._to_bound_above(n))

    def _certified(self, lower: Array, upper: Array) -> Array:
        return (lower >= greatest_of_others(upper, self._setting.bottom)) | self._trivial

    def _sample(self, state: Store, lower: Array, upper: Array, turn: Turn) -> Array:
        raise NotImplementedError

    def _ties(self, turn: Turn) -> Turn:
        return turn

    def select(self, state: Store, turn: Turn) -> Array:
        return self._sample(state, *self._bounds(state), turn)

    def verdict(self, state: Store, turn: Turn) -> Verdict:
        lower, upper = self._bounds(state)
        certified = self._certified(lower, upper)
        stopped = total(certified) > 0
        leader = quantile_leader(state, self._midway, turn, among=jnp.ones_like(certified))
        return Verdict(jnp.where(stopped, self._ties(turn).highest(lower, among=certified), leader), stopped)

    def _select_or_stop(self, state: Store, turn: Turn) -> tuple[Array, Array]:
        bounds = self._bounds(state)
        return self._sample(state, *bounds, turn), total(self._certified(*bounds)) > 0


def check_tuned_for(value: Any) -> float:
    return checks.number("tuned_for", value, 0, checks.MAX_PULLS, "(]")


def each_arm_once_then_pair(state: Store, turn: Turn, leader: Array, rival: Array) -> Array:
    """A round of up to two pulls."""
    unpulled = turn.each_arm_once(state.pulls, then=jnp.full_like(leader, NO_ARM))
    return jnp.stack([jnp.where(unpulled >= 0, unpulled, leader), jnp.where(unpulled >= 0, NO_ARM, rival)])
