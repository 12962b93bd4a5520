"""Any policy, as one that steps many runs along a trailing axis."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .._base.choice import as_mask
from .._base.setting import Setting
from .._base.turn import Turn
from .._policies.base import Policy, Verdict
from .._policies.summaries import SummarisingPolicy
from .._stores.store import Store


def prepared(policy: Policy, setting: Setting) -> Policy:
    """The policy for one problem. Its leaves are 32-bit arrays, so that only their shapes are compiled in."""

    def as_array(leaf: Any) -> np.ndarray:
        array = np.asarray(leaf)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{type(policy).__name__} has a field that is no number, flag or name: {leaf!r}")
        narrow = {"f": np.float32, "i": np.int32, "u": np.uint32, "b": np.bool_}[array.dtype.kind]
        return array.astype(narrow, copy=False)

    return jax.tree.map(as_array, policy._prepare(setting))


def batched(policy: Policy) -> Policy:
    """A prepared policy that takes trailing axes, ignores `NO_ARM`, and counts its pulls in a store."""
    return policy if policy._batched else _Mapped(policy).replace(_setting=policy._setting)


def pulls_of(state: Any) -> Array:
    """The pulls of each arm, which the first store in a batched policy's state counts."""
    return next(node for node in jax.tree.leaves(state, is_leaf=is_store) if is_store(node)).pulls


def is_store(node: Any) -> bool:
    return isinstance(node, Store)


class _Counted(NamedTuple):
    tally: Store
    state: Any


def _over_runs(function: Any, turn: Turn, *arguments: Any) -> Any:
    runs = turn._order.shape[1:]
    if not runs:
        return function(*arguments, turn)
    turn = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, runs) if jnp.ndim(leaf) == 0 else leaf, turn)
    return jax.vmap(function, in_axes=-1, out_axes=-1)(*arguments, turn)


class _Mapped(Policy, _batched=True):
    """A policy written for a single run, under `vmap`."""

    policy: Policy

    def init(self) -> _Counted:
        return _Counted(Store(jnp.zeros(self.arms, jnp.int32)), jax.tree.map(jnp.asarray, self.policy.init()))

    def select(self, state: _Counted, turn: Turn) -> Array:
        def checked(state: Any, turn: Turn) -> Array:
            choice = jnp.asarray(self.policy.select(state, turn))
            if choice.dtype == bool and choice.shape == (self.arms,):
                return choice
            if choice.dtype.kind in "iu" and choice.ndim == 0:
                return choice.astype(jnp.int32)
            if choice.dtype == jnp.int32 and choice.ndim == 1 and _extends_built_in(self.policy):
                return as_mask(choice, self.arms, 0)
            raise TypeError(
                f"{type(self.policy).__name__}.select must return an integer arm or a boolean mask of the "
                f"{self.arms} arms, got {choice.dtype}{list(choice.shape)}"
            )

        # A user's counts may be reset, so the clock cannot stand in for them.
        return _over_runs(checked, turn.replace(_scripted=False), state.state)

    def update(self, state: _Counted, arm: Array, reward: Array, turn: Turn) -> _Counted:
        def checked(old: Any, arm: Array, reward: Array, turn: Turn) -> Any:
            new = jax.tree.map(jnp.asarray, self.policy.update(old, arm, reward, turn))
            if _layout(new) != _layout(old):
                raise TypeError(
                    f"{type(self.policy).__name__}.update must keep the state's structure, shapes and types: "
                    f"{_layout(old)} became {_layout(new)}"
                )
            return new

        only_adds = type(self.policy).update in (Policy.update, SummarisingPolicy.update)
        if only_adds and is_store(state.state):  # A store needs no vmap.
            return _Counted(state.tally.add(arm, reward), state.state.add(arm, reward))
        new = _over_runs(checked, turn, state.state, arm, reward)
        if not turn._in_step and not is_store(new):  # A store ignores NO_ARM by itself, and may be large.
            pulled = as_mask(arm, self.arms, state.tally.pulls.ndim - 1).any(axis=0)
            new = jax.tree.map(lambda after, before: jnp.where(pulled, after, before), new, state.state)
        return _Counted(state.tally.add(arm, reward), new)

    def verdict(self, state: _Counted, turn: Turn) -> Verdict:
        never_stops = False

        def of_one_run(state: _Counted, turn: Turn) -> Verdict:
            nonlocal never_stops
            arm, stopped = self.policy.verdict(state.state, turn)
            never_stops = stopped is False
            arm = turn.highest(state.tally.pulls) if arm is None else arm
            return Verdict(jnp.asarray(arm, jnp.int32), jnp.asarray(stopped, bool))

        verdict = _over_runs(of_one_run, turn, state)
        return verdict._replace(stopped=False) if never_stops else verdict


def _extends_built_in(policy: Policy) -> bool:
    return any(getattr(parent, "_batched", False) for parent in type(policy).__mro__)


def _layout(state: Any) -> Any:
    return jax.tree.structure(state), [f"{leaf.dtype}{list(leaf.shape)}" for leaf in jax.tree.leaves(state)]
