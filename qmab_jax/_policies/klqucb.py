"""KL-QUCB: QUCB with Bernoulli-KL bounds. It is ours, and has no proof."""

import jax.numpy as jnp
from jax import Array

from .._base import checks
from .._base.lanes import greatest, hold
from .._base.turn import Turn
from .._bounds.radii import kl_lower_bound, least_share_ruling_out, log_time
from .._stores.store import Store
from .base import Policy


class KLQUCB(Policy, _batched=True):
    """Minimises quantile regret, with bounds that narrow where a share is near 0 or 1.

    It takes x̂ = max_k min{x : F̂_k(x) > τ and n_k kl(F̂_k(x), τ) ≥ ln t}, and pulls the arm with the least
    min{q : n_k kl(p̂_k(x̂), q) ≤ ln t}. Ties go to the fewest pulls.
    """

    tau: float

    def __post_init__(self) -> None:
        self._check(tau=checks.tau(self.tau))

    def select(self, state: Store, turn: Turn) -> Array:
        allowance = hold(log_time(turn.t) / jnp.maximum(state.pulls, 1))
        target = greatest(state.quantile(least_share_ruling_out(self.tau, allowance)))
        arm = turn.lowest(kl_lower_bound(hold(state.share_below(target)), allowance), state.pulls)
        return turn.each_arm_once(state.pulls, then=arm)
