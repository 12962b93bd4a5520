"""A pull changes what is known of one arm, so what a policy works out for the others can be kept."""

from typing import Any

import jax
from jax import Array

from .._base.choice import as_slots, by_arm
from .._base.lanes import hold
from .._base.turn import Turn
from .._stores.store import Store
from .base import Policy


class SummarisingPolicy(Policy):
    """`_summarise` gives arrays with a row for each arm, which depends on that arm's rewards alone."""

    def _summarise(self, state: Store) -> Any:
        raise NotImplementedError

    def _summary(self, state: Store) -> Any:
        return self._summarise(state) if state._kept is None else state._kept

    def init(self) -> Store:
        state: Store = super().init()
        # A user's subclass may add rewards by itself, which would leave a kept summary stale.
        return state.replace(_kept=self._summarise(state)) if self._batched else state

    def update(self, state: Store, arm: Array, reward: Array, turn: Turn) -> Store:
        state = state.add(arm, reward)
        if state._kept is None:
            return state
        if arm.dtype == bool:
            return state.replace(_kept=self._summarise(state))
        pulled = as_slots(arm, state._run_axes)

        def put(old: Array, new: Array) -> Array:
            return by_arm(pulled, hold(new), self.arms, state._run_axes, otherwise=old)

        return state.replace(_kept=jax.tree.map(put, state._kept, self._summarise(state._only(pulled))))
