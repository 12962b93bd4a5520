"""The eliminations of Even-Dar, Mannor and Mansour (2006), which seek a mean within ε of the best.

Both guarantees assume that the rewards' values lie between 0 and 1.
"""

import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .._base import checks
from .._base.lanes import greatest, greatest_of_others, hold, lookup, total
from .._base.scales import Real, Scale
from .._base.setting import Setting
from .._base.struct import derived
from .._base.turn import Turn
from .._bounds.radii import anytime_radius, radius_offset
from .._stores.store import Store
from .._stores.stores import mean_store
from .base import Policy, Verdict


class _MeanRule(Policy):
    epsilon: float
    delta: float

    def __post_init__(self) -> None:
        self._check(epsilon=checks.epsilon(self.epsilon), delta=checks.delta(self.delta))

    def _has_guarantee(self, scale: Scale) -> bool:
        low, high = (
            (scale.low, scale.high) if isinstance(scale, Real) else (scale.values[0], scale.values[-1])
        )
        return high - low <= 1


class Race(NamedTuple):
    rewards: Store
    active: Array


class SuccessiveElimination(_MeanRule, _batched=True):
    """Pulls every active arm each round, with QPAC's radius c.

    It drops an arm whose mean trails the best by more than 2c, and stops at one arm, or when the best mean
    leads the next by 2c − ε.
    """

    _offset: Any = derived()

    def _prepare(self, setting: Setting) -> Self:
        return self.replace(_setting=setting, _offset=radius_offset(self.delta, setting.arms))

    def _bounds(self, rewards: Store, active: Array) -> tuple[Array, Array]:
        means, c = rewards.mean(), anytime_radius(rewards.pulls, self._offset)
        return jnp.where(active, means - c, -jnp.inf), jnp.where(active, means + c, -jnp.inf)

    def init(self) -> Race:
        return Race(mean_store(self._setting), jnp.ones(self.arms, bool))

    def select(self, state: Race, turn: Turn) -> Array:
        return state.active

    def update(self, state: Race, arm: Array, reward: Array, turn: Turn) -> Race:
        rewards = state.rewards.add(arm, reward)
        lower, upper = self._bounds(rewards, state.active)
        return Race(rewards, state.active & (upper >= greatest(lower)))

    def verdict(self, state: Race, turn: Turn) -> Verdict:
        lower, upper = self._bounds(*state)
        passing = state.active & (lower + self.epsilon >= greatest_of_others(upper, -jnp.inf))
        stopped = total(passing) > 0
        return Verdict(
            turn.highest(state.rewards.mean(), among=jnp.where(stopped, passing, state.active)), stopped
        )


class Phase(NamedTuple):
    rewards: Store
    fresh: Store  # This phase's rewards alone.
    active: Array
    number: Array


class MedianElimination(_MeanRule, _batched=True):
    """Gives each active arm ⌈(4/ε_l²) ln(3/δ_l)⌉ fresh pulls a phase, and keeps the better half, rounded up.

    It starts from ε_1 = ε/4 and δ_1 = δ/2, and goes on with ε_{l+1} = ¾ε_l and δ_{l+1} = δ_l/2.
    """

    _quotas: Any = derived()

    def _prepare(self, setting: Setting) -> Self:
        phases = np.arange(setting.arms.bit_length() + 1)
        epsilons, log_deltas = (
            self.epsilon / 4 * 0.75**phases,
            math.log(self.delta) - (phases + 1) * math.log(2),
        )
        with np.errstate(divide="ignore", over="ignore"):  # At ε = 0 the first phase never ends.
            quotas = np.ceil(4 / epsilons**2 * (math.log(3) - log_deltas))
        return self.replace(_setting=setting, _quotas=np.minimum(quotas, checks.MAX_PULLS).astype(np.int32))

    def init(self) -> Phase:
        empty = mean_store(self._setting)
        return Phase(empty, empty, jnp.ones(self.arms, bool), jnp.int32(0))

    def select(self, state: Phase, turn: Turn) -> Array:
        return state.active & (state.fresh.pulls < lookup(self._quotas, state.number))

    def update(self, state: Phase, arm: Array, reward: Array, turn: Turn) -> Phase:
        state = state._replace(rewards=state.rewards.add(arm, reward), fresh=state.fresh.add(arm, reward))
        over = (total(self.select(state, turn)) == 0) & (total(state.active) > 1)
        return lax.cond(over.any(), lambda: self._halve(state, over, turn), lambda: state)

    def _halve(self, state: Phase, over: Array, turn: Turn) -> Phase:
        means = hold(jnp.where(state.active, state.fresh.mean(), -jnp.inf))

        def count_ahead(rival: Array, places: Array) -> Array:
            first = turn._order[rival] < turn._order
            return places + ((means[rival] > means) | ((means[rival] == means) & first))

        places = lax.fori_loop(0, self.arms, count_ahead, jnp.zeros_like(state.fresh.pulls))
        empty = jax.tree.map(lambda leaf: jnp.reshape(leaf, leaf.shape + (1,) * over.ndim), self.init().fresh)
        halved = Phase(state.rewards, empty, 2 * places < total(state.active), state.number + 1)
        return jax.tree.map(lambda new, old: jnp.where(over, new, old), halved, state)

    def verdict(self, state: Phase, turn: Turn) -> Verdict:
        return Verdict(turn.highest(state.rewards.mean(), among=state.active), total(state.active) == 1)
