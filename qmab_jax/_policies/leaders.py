"""What the quantile identification rules share."""

import jax.numpy as jnp
from jax import Array

from .._base import checks
from .._base.lanes import greatest, least
from .._base.turn import Turn
from .._stores.ranks import Share
from .._stores.store import Store
from .base import Policy


class QuantileRule(Policy):
    """A rule that finds an (ε, τ)-optimal arm with probability at least 1 − δ."""

    tau: float
    epsilon: float
    delta: float

    def __post_init__(self) -> None:
        self._check(
            tau=checks.tau(self.tau), epsilon=checks.epsilon(self.epsilon), delta=checks.delta(self.delta)
        )


def quantile_leader(rewards: Store, share: Share, turn: Turn, among: Array) -> Array:
    """The arm with the least share of rewards below the best empirical quantile. It has that quantile."""
    quantiles, unseen = rewards.quantile(share), rewards.pulls == 0
    best = greatest(jnp.where(among & ~unseen, quantiles, least(quantiles)))
    return turn.lowest(jnp.where(unseen, 2, rewards.share_below(best)), among=among)
