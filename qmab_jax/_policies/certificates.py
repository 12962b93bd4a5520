"""The stopping rule of the QLUCB family, which holds however the arms are sampled."""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from .._base import checks
from .._base.choice import NO_ARM
from .._base.lanes import greatest_of_others, stacked, total
from .._base.setting import Setting
from .._base.shares import any_answer_is_right
from .._base.struct import derived
from .._base.turn import Turn
from .._bounds.mixture_table import MixtureTable
from .._stores.ranks import Share
from .._stores.store import Store
from .base import Verdict
from .leaders import QuantileRule, quantile_leader
from .summaries import SummarisingPolicy


class Bounds(NamedTuple):
    """For each arm: L, U, Q̂(τ + ε/2), and the share of its rewards below that."""

    lower: Array
    upper: Array
    midway: Array
    below_midway: Array


class CertifyingRule(QuantileRule, SummarisingPolicy):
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

    def _summarise(self, state: Store) -> Bounds:
        """L and U are the S_{1−τ−ε}(n)-th highest reward and the S_τ(n)-th lowest."""
        n, midway = state.pulls, state.quantile(self._midway)
        return Bounds(
            lower=state.order_statistic(n + 1 - self._to_bound_below(n)),
            upper=state.order_statistic(self._to_bound_above(n)),
            midway=midway,
            below_midway=state.share_below(midway),
        )

    def _certified(self, bounds: Bounds) -> Array:
        return (bounds.lower >= greatest_of_others(bounds.upper, self._setting.bottom)) | self._trivial

    def _sample(self, state: Store, bounds: Bounds, turn: Turn) -> Array:
        raise NotImplementedError

    def _ties(self, turn: Turn) -> Turn:
        return turn

    def select(self, state: Store, turn: Turn) -> Array:
        return self._sample(state, self._summary(state), turn)

    def verdict(self, state: Store, turn: Turn) -> Verdict:
        bounds = self._summary(state)
        certified = self._certified(bounds)
        stopped = total(certified) > 0
        leader = quantile_leader(state, self._midway, turn, among=jnp.ones_like(certified))
        winner = self._ties(turn).highest(bounds.lower, among=certified)
        return Verdict(jnp.where(stopped, winner, leader), stopped)


def check_tuned_for(value: Any) -> float:
    return checks.number("tuned_for", value, 0, checks.MAX_PULLS, "(]")


def each_arm_once_then_pair(state: Store, turn: Turn, leader: Array, rival: Array) -> Array:
    """A round of up to two pulls."""
    unpulled = turn.each_arm_once(state.pulls, then=jnp.full_like(leader, NO_ARM))
    return stacked(jnp.where(unpulled >= 0, unpulled, leader), jnp.where(unpulled >= 0, NO_ARM, rival))
