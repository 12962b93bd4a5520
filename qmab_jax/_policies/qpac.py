"""QPAC: Algorithm 1 of Szörényi et al., *Qualitative Multi-Armed Bandits* (ICML 2015)."""

from typing import Any, Literal, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from .._base import checks
from .._base.lanes import greatest, greatest_of_others, hold, total
from .._base.setting import Setting
from .._base.shares import any_answer_is_right
from .._base.struct import derived
from .._base.turn import Turn
from .._bounds.radii import anytime_radius, radius_offset
from .._stores.ranks import Share
from .._stores.store import Store
from .base import Verdict
from .leaders import QuantileRule, quantile_leader


class State(NamedTuple):
    rewards: Store
    active: Array
    radius: Array


class QPAC(QuantileRule, _batched=True):
    """Finds an (ε, τ)-optimal arm with probability at least 1 − δ, by elimination.

    Each round pulls every active arm. With c = c_n(δ/K), x⁺ = max Q̂_k(τ + c) and x⁻ = max Q̂_k(τ − c), it
    drops k if Q̂_k(τ + ε + c) < x⁻, and returns k if x⁺ ≤ Q̂_k(τ + ε − c).

    `stop="rivals"` is Howard and Ramdas's reading, which takes x⁺ over the other active arms. The guarantee
    is the same, and it needs far fewer samples on continuous rewards.
    """

    stop: Literal["paper", "rivals"] = "paper"

    _offset: Any = derived()
    _share: Share = derived()
    _trivial: Any = derived()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(stop=checks.one_of("stop", self.stop, ["paper", "rivals"]))

    def _prepare(self, setting: Setting) -> Self:
        return self.replace(
            _setting=setting,
            _offset=radius_offset(self.delta, setting.arms),
            _share=Share.of(self.tau),
            _trivial=any_answer_is_right(setting.arms, self.tau, self.epsilon),
        )

    def init(self) -> State:
        return State(super().init(), jnp.ones(self.arms, bool), jnp.full(self.arms, jnp.inf, jnp.float32))

    def select(self, state: State, turn: Turn) -> Array:
        return state.active  # lines 4 and 5

    def update(self, state: State, arm: Array, reward: Array, turn: Turn) -> State:
        rewards = state.rewards.add(arm, reward)
        c = anytime_radius(rewards.pulls, self._offset)
        x_minus = greatest(self._if_active(state, rewards.quantile(self.tau - c)))  # line 7
        dropped = rewards.quantile(self.tau + self.epsilon + c) < x_minus  # lines 9 and 10
        return State(rewards, state.active & ~dropped, c)

    def verdict(self, state: State, turn: Turn) -> Verdict:
        rewards, active, c = state
        upper = self._if_active(state, rewards.quantile(self.tau + c))
        x_plus = greatest(upper)  # line 6
        to_beat = x_plus if self.stop == "paper" else greatest_of_others(upper, self._setting.bottom)
        passing = hold(active & (to_beat <= rewards.quantile(self.tau + self.epsilon - c)))  # line 11
        stopped = total(passing) > 0
        answer = turn.lowest(rewards.share_below(x_plus), among=passing)  # line 12
        leader = quantile_leader(rewards, self._share, turn, among=active)
        return Verdict(jnp.where(stopped, answer, leader), stopped | self._trivial)

    def _if_active(self, state: State, levels: Array) -> Array:
        return jnp.where(state.active, levels, self._setting.bottom)
