"""Algorithm 1 of Narayanan and Ravindran, *Fractional Moments on Bandit Problems* (UAI 2011)."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from .._base import checks
from .._base.lanes import greatest
from .._base.setting import Setting
from .._base.struct import derived
from .._base.turn import Turn
from .._stores.pair_store import MAX_CONTINUOUS_BETA, PairStore, level_gains, pair_store
from .base import Policy

_RECOUNT_EVERY = 1024  # Pulls between recounts on a finite scale, which keep rounding from adding up.


class FractionalMoments(Policy, _batched=True):
    """Prefers the arm whose rewards beat every other arm's by the most.

    A_ij = Σ_{x>y} P̂_i(x) P̂_j(y) (x − y)^β and A_i = Π_{j≠i} A_ij. It draws arm i in proportion to A_i, or
    with `greedy` takes the largest. If every A_i is 0 it draws uniformly. β = 0 uses only the rewards' order.

    As printed, an arm that has only given the bottom level is never pulled again. `optimistic` is our
    unproved repair for finite scales, meant for use with `greedy`: each arm starts with a pseudo-count of 1/L
    on every level and 1 more on the top one, and gains 1 there at t = 2K, 4K, 8K, …
    """

    beta: float = 0.85
    greedy: bool = False
    optimistic: bool = False

    _gains: Any = derived()  # (x − y)^β as a table, or on a continuous scale just β.

    def __post_init__(self) -> None:
        self._check(
            beta=checks.number("beta", self.beta, 0, ends="[)"),
            greedy=checks.flag("greedy", self.greedy),
            optimistic=checks.flag("optimistic", self.optimistic),
        )

    def _prepare(self, setting: Setting) -> Self:
        if self.optimistic and setting.levels is None:
            raise ValueError(
                "FractionalMoments(optimistic=True) needs a finite scale (Ordinal), got a Real one"
            )
        if setting.levels is None:
            checks.number("beta on a continuous scale", self.beta, 0, MAX_CONTINUOUS_BETA, "[]")
        gains = self.beta if setting.levels is None else level_gains(setting.values, self.beta)
        return self.replace(_setting=setting, _gains=gains)

    def init(self) -> Any:
        store: Any = pair_store(self._setting)
        if self.optimistic:
            return store.replace(on_top=jnp.float32(1)).recounted(jnp.bool_(True), self._gains)
        return store

    def select(self, state: PairStore, turn: Turn) -> Array:
        preferences = state.log_preferences()  # steps 1 to 3
        arm = turn.draw(preferences)  # step 4
        if self.greedy:
            arm = jnp.where(greatest(preferences) > -jnp.inf, turn.highest(preferences), arm)
        return turn.each_arm_once(state.pulls, then=arm)

    def update(self, state: Any, arm: Array, reward: Array, turn: Turn) -> PairStore:
        state, t = state.count(arm, reward, self._gains), turn.t + 1
        if self._setting.levels is None:
            return state
        due = t % _RECOUNT_EVERY == 0
        if self.optimistic:
            sweeps = t // self.arms
            doubled = (t % self.arms == 0) & (sweeps >= 2) & (sweeps & (sweeps - 1) == 0)
            state, due = state.replace(on_top=state.on_top + (doubled & (arm >= 0))), due | doubled
        return state.recounted(due, self._gains)
