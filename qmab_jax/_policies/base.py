"""The policy protocol."""

import dataclasses
from typing import Any, ClassVar, NamedTuple, Self

from jax import Array

from .._base.scales import Scale
from .._base.setting import Setting
from .._base.struct import Struct, derived
from .._base.turn import Turn
from .._stores.stores import reward_store


class Verdict(NamedTuple):
    """A policy's answer so far, and whether it is final."""

    arm: Any
    stopped: Any


class Policy(Struct):
    """A frozen pytree of hyperparameters with four pure functions, written for a single run.

    Declare the hyperparameters as annotated fields and write `select`. The state is by default a store of the
    rewards, which gives `pulls`, `quantile(share)`, `order_statistic(rank)`, `share_below(x)` and `mean()`
    for every arm. Override the other three functions for another state or a stopping rule.

    >>> class FollowTheQuantile(Policy):
    ...     tau: float
    ...     def select(self, state, turn):
    ...         return turn.each_arm_once(state.pulls, then=turn.highest(state.quantile(self.tau)))
    >>> FollowTheQuantile(0.5)
    FollowTheQuantile(tau=0.5)
    """

    _setting: Setting = derived()
    _batched: ClassVar[bool] = False

    def __init_subclass__(cls, _batched: bool = False) -> None:
        """A batched policy takes runs along trailing axes and ignores `NO_ARM`. Its subclasses need not."""
        super().__init_subclass__()
        cls._batched = _batched

    @property
    def arms(self) -> int:
        """The number of arms, inside the four functions."""
        return self._setting.arms

    def init(self) -> Any:
        """The state before any pull: a pytree of arrays."""
        return reward_store(self._setting)

    def select(self, state: Any, turn: Turn) -> Array:
        """The arm to pull next, or a boolean mask of the arms to pull once each."""
        raise NotImplementedError(f"{type(self).__name__} must define select(state, turn)")

    def update(self, state: Any, arm: Array, reward: Array, turn: Turn) -> Any:
        """The state after a reward from an arm, or a reward for each arm of a mask."""
        return state.add(arm, reward)

    def verdict(self, state: Any, turn: Turn) -> Verdict:
        """The best arm so far, and whether to stop. By default: the most pulled, and never."""
        return Verdict(turn.highest(state.pulls) if hasattr(state, "pulls") else None, False)

    def _prepare(self, setting: Setting) -> Self:
        """The policy for one problem, with what it works out on the host."""
        return self.replace(_setting=setting)

    def _has_guarantee(self, scale: Scale) -> bool:
        """Whether an answer that it stops on has a stated chance of error on this scale."""
        return hasattr(self, "delta")

    def _check_budget(self, budget: int) -> None:
        """Refuse an identification budget within which the policy cannot finish."""

    def _parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.init}

    def _check(self, **checked: Any) -> None:
        """Keep the checked form of some arguments."""
        vars(self).update(checked)
