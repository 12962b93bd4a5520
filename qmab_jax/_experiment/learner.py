"""A policy's state, kept up to date with an experiment's counted answers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .._base.choice import NO_ARM
from .._base.memory import require_memory
from .._base.noise import seed_words
from .._base.scales import Real, Scale
from .._base.setting import Setting
from .._engine.allocation import Knowledge, allocate, blank_request, choose, host_device, updated
from .._engine.batching import batched, is_store, prepared, pulls_of
from .._engine.compiling import compiled
from .._engine.plan import traits_of
from .._policies.base import Policy
from .._stores.stores import reward_store
from .history import History

_ANSWERS_A_CALL = 1024
_FIRST_CAPACITY = 2**14
_GROWTH = 8


class _Progress(NamedTuple):
    known: Knowledge
    verdict: Array  # The leading arm, and whether the policy has stopped on it.


def _start(users_own: bool, policy: Policy, key: tuple[Array, Array]) -> _Progress:
    known = Knowledge.of(policy.init(), jnp.zeros(policy.arms, jnp.uint32), key)
    if users_own and not all(map(is_store, jax.tree.leaves(known.state, is_leaf=is_store))):
        known = known._replace(answers=reward_store(policy._setting))
    return _Progress(known, jnp.zeros(2, jnp.int32))


def _scrambled(word: Array) -> Array:
    """MurmurHash3's finaliser. A sum of these tells sets of rewards apart, whatever their order."""
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)


def _absorb(progress: _Progress, policy: Policy, parcel: Array) -> _Progress:
    """`parcel` starts with a count of answers and the first to judge. Each is an arm and a float's bits."""

    def one_answer(index: Array, progress: _Progress) -> _Progress:
        known, verdict = progress
        arm, bits = parcel[index + 1]
        reward = lax.bitcast_convert_type(bits, jnp.float32).astype(policy._setting.top.dtype)
        mark = jnp.where(jnp.arange(policy.arms) == arm, _scrambled(bits.astype(jnp.uint32)), 0)
        known = known._replace(
            state=updated(policy, known, known.state, arm, reward),
            marks=known.marks + mark,
            answers=None if known.answers is None else known.answers.add(arm, reward),
        )

        def judge() -> Array:
            t = pulls_of(known.state).sum(dtype=jnp.int32)
            leader, stopped = policy.verdict(known.state, known.turn(t, t))
            return jnp.array([leader, stopped], jnp.int32)

        return _Progress(known, lax.cond((verdict[1] == 0) & (index >= parcel[0, 1]), judge, lambda: verdict))

    return lax.fori_loop(jnp.int32(0), parcel[0, 0], one_answer, progress)


def _choose(progress: _Progress, policy: Policy, request: Array) -> Array:
    return choose(policy, progress.known, request)


def _on_leaves(function: Callable[..., Any], structure: Any, progress: Any, policy: Any, news: Array) -> Any:
    """Taking the pytrees apart at every call would cost as much as the call itself."""
    return jax.tree.leaves(function(*jax.tree.unflatten(structure, progress + policy), news))


class Learner:
    """Reads a history as far as it has grown, whenever it is asked something."""

    def __init__(self, policy: Policy, arms: int, scale: Scale, seed: int, history: History) -> None:
        self._given, self._arms, self._scale, self._seed, self._history = policy, arms, scale, seed, history
        self._capacity = _FIRST_CAPACITY
        self._progress: list[Array] | None = None  # As leaves, the verdict last.
        self._choose: Callable[..., Any] | None = None  # Compiled when first needed.
        self._catch_up()

    def verdict(self) -> tuple[int, bool]:
        """The leading arm, and whether the policy has stopped. The first arm that it stopped on is kept."""
        leader, stopped = np.asarray(self._catch_up()[-1]).tolist()
        return leader, bool(stopped)

    def choose(self, count: int, issued: int, available: np.ndarray, awaited: Sequence[int]) -> list[int]:
        """The arms for `count` more tickets."""
        progress = self._catch_up(room=sum(awaited) + count)
        answer, stopped = self.verdict()
        if stopped and 0 <= answer < self._arms and available[answer]:
            return [answer] * count
        if self._choose is None:
            self._choose = self._program(_choose, progress, blank_request(self._arms))
        program = partial(self._choose, progress, self._policy)
        return allocate(lambda request: program(request)[0], count, issued, available, awaited)

    def _program(self, function: Callable[..., Any], progress: list[Array], news: np.ndarray) -> Any:
        arguments, fixed = (progress, self._policy, news), (function, self._structure)
        return compiled(_on_leaves, arguments, host_device(), fixed, reuse=function is _absorb)

    def _catch_up(self, room: int = 0) -> list[Array]:
        # The program reuses the state's memory. If it is interrupted, the next call starts afresh.
        progress, self._progress = self._progress, None
        while isinstance(self._scale, Real) and len(self._history) + room > self._capacity:
            progress, self._capacity = None, self._capacity * _GROWTH
        if progress is None:
            progress = self._restart()
        while self._read < len(self._history):
            arms, rewards = self._history.part(self._read, self._read + _ANSWERS_A_CALL)
            # Existing ratings have no order of their own, so only the whole of them is judged.
            progress = self._fed(progress, arms, rewards, self._history.existing - 1 - self._read)
            self._read += len(arms)
        self._progress = progress
        return progress

    def _restart(self) -> list[Array]:
        policy = batched(prepared(self._given, Setting.of(self._arms, self._scale, self._capacity)))
        require_memory("the policy's state", 3 * traits_of(policy).state_bytes, "use fewer arms or answers")
        arguments = (policy, seed_words(self._seed))
        start = compiled(_start, arguments, host_device(), fixed=(not self._given._batched,))(*arguments)
        self._structure, progress = jax.tree.structure((start, policy)), jax.tree.leaves(start)
        self._policy = jax.device_put(jax.tree.leaves(policy), host_device())
        self._absorb = self._program(_absorb, progress, np.zeros((1 + _ANSWERS_A_CALL, 2), np.int32))
        self._choose = None
        self._read = 0
        return self._fed(progress, [NO_ARM], np.zeros(1), judge_from=0)  # A policy may stop at once.

    def _fed(self, progress: list[Array], arms: Any, rewards: np.ndarray, judge_from: int) -> list[Array]:
        parcel = np.zeros((1 + _ANSWERS_A_CALL, 2), np.int32)
        parcel[0] = len(arms), judge_from
        parcel[1:][: len(arms), 0] = arms
        parcel[1:][: len(arms), 1] = rewards.astype(np.float32).view(np.int32)
        return self._absorb(progress, self._policy, parcel)
