"""The classical regret baselines, which judge an arm by the mean of its rewards' values."""

import jax.numpy as jnp
from jax import Array

from .._base import checks
from .._base.lanes import greatest
from .._base.turn import Turn
from .._bounds.radii import one_over_root, ucb_radius
from .._stores.store import Store
from .._stores.stores import mean_store
from .base import Policy
from .summaries import SummarisingPolicy


class _MeanPolicy(Policy):
    def init(self) -> Store:
        return mean_store(self._setting)


class UCB1(SummarisingPolicy, _MeanPolicy, _batched=True):
    """Pulls argmax mean_k + sqrt(2 ln t / n_k) (Auer, Cesa-Bianchi and Fischer, 2002)."""

    def _summarise(self, state: Store) -> Array:
        return one_over_root(state.pulls)

    def select(self, state: Store, turn: Turn) -> Array:
        per_root = self._summary(state)
        arm = turn.highest(state._rough_mean(per_root) + ucb_radius(2, turn.t, per_root))
        return turn.each_arm_once(state.pulls, then=arm)


class EpsilonGreedy(_MeanPolicy, _batched=True):
    """Pulls a uniform arm with probability ε, and otherwise the best mean."""

    epsilon: float

    def __post_init__(self) -> None:
        self._check(epsilon=checks.number("epsilon", self.epsilon, 0, 1, "[]"))

    def select(self, state: Store, turn: Turn) -> Array:
        means = state.mean()
        arm = jnp.where(turn.uniform() < self.epsilon, turn.draw(jnp.zeros_like(means)), turn.highest(means))
        return turn.each_arm_once(state.pulls, then=arm)


class Softmax(_MeanPolicy, _batched=True):
    """Draws an arm in proportion to exp(mean / temperature)."""

    temperature: float

    def __post_init__(self) -> None:
        self._check(temperature=checks.number("temperature", self.temperature, 1e-30, 1e30))

    def select(self, state: Store, turn: Turn) -> Array:
        means = state.mean()
        return turn.each_arm_once(state.pulls, then=turn.draw((means - greatest(means)) / self.temperature))
