"""What a policy is told each round besides its state: the time, random numbers, and how to break ties."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .elementary import exp
from .lanes import fold, greatest, hold, is_short, least, positions, total
from .noise import ORDER_SLOTS, POLICY_SLOTS, Noise, unit_interval
from .struct import Struct

_NEVER = np.int32(2**31 - 1)


def _position_mask(arms: int) -> int:
    return (1 << arms.bit_length()) - 1


def random_order(key: tuple[Array, Array], arms: int) -> Array:
    """A priority for each arm, lower first: random high bits over the arm's position."""
    bits = Noise(key, jnp.zeros((), jnp.uint32)).bits(ORDER_SLOTS, arms)
    return ((bits >> 2).astype(jnp.int32) & ~_position_mask(arms)) | positions(arms, key[0].ndim)


class Turn(Struct):
    """One round of one run, or of many along trailing axes.

    `t` is the number of pulls so far. Ties go by a random order of the arms that each run keeps, so no arm
    is favoured by its position.
    """

    t: Array
    _noise: Noise
    _order: Array
    _available: Array | None = None  # In live use, the arms that may be chosen now.
    _scripted: bool = False  # Whether every pull so far was the policy's own choice.
    _in_step: bool = False  # Whether every run pulls exactly one arm this round.

    def lowest(self, *scores: Array, among: Array | None = None) -> Array:
        """The arm with the least first score. Later scores break ties, and `among` masks the arms."""
        if self._available is not None:
            among = self._available if among is None else among & self._available
        order = self._order if among is None else hold(jnp.where(among, self._order, _NEVER))
        for done, score in enumerate(map(_signed, scores), start=1):
            if among is not None or done > 1:
                score = jnp.where(order < _NEVER, score, jnp.inf if score.dtype.kind == "f" else _NEVER)
            score = hold(score)
            if done < len(scores):
                order = hold(jnp.where(score == least(score), order, _NEVER))
        lowest = fold(jnp.minimum, lambda row: row, score)
        first = fold(jnp.minimum, lambda row, rank: jnp.where(row == lowest, rank, _NEVER), score, order)
        # With no arm to choose from, or a NaN among the scores, this is no arm's position.
        return first & _position_mask(len(order))

    def highest(self, score: Array, among: Array | None = None) -> Array:
        """The arm with the greatest score, among a mask of arms if one is given."""
        return self.lowest(-_signed(score), among=among)

    def draw(self, log_weights: Array) -> Array:
        """An arm drawn in proportion to exp(log_weights), or uniformly if every weight is 0."""
        if self._available is not None:
            log_weights = jnp.where(self._available, log_weights, -jnp.inf)
        log_weights = hold(log_weights)
        peak = greatest(log_weights)
        weights = jnp.where(log_weights == peak, 1, exp(log_weights - peak))
        weights = hold(weights if self._available is None else weights * self._available)
        return _invert(weights, unit_interval(self._noise.bits(POLICY_SLOTS)))

    def uniform(self) -> Array:
        """This round's uniform number between 0 and 1, independent of `draw`."""
        return unit_interval(self._noise.bits(POLICY_SLOTS + 1))

    @property
    def key(self) -> Array:
        """This round's `jax.random` key, for a policy that is written for one run."""
        words = self._noise.words(np.array(POLICY_SLOTS + 2))
        return jax.random.wrap_key_data(jnp.stack(words, axis=-1), impl="threefry2x32")

    def each_arm_once(self, pulls: Array, then: Array) -> Array:
        """The first arm with no pulls while there is one, and `then` afterwards."""
        arms = len(pulls)
        if self._scripted:
            return jnp.where(self.t < arms, self.t, then)
        waiting = pulls == 0 if self._available is None else (pulls == 0) & self._available
        first = least(jnp.where(waiting, positions(arms, pulls.ndim - 1), arms))
        return jnp.where(first < arms, first, then)

    def _by_position(self) -> "Turn":
        """The same turn, with ties going to the lowest index."""
        return self.replace(_order=positions(len(self._order), self._order.ndim - 1))


def _signed(score: Array) -> Array:
    score = jnp.asarray(score)
    return score.astype(jnp.int32) if score.dtype.kind in "bu" else score


def _invert(weights: Array, uniform: Array) -> Array:
    """The row in whose share of the weights `uniform` falls. Never one of weight 0."""
    if not is_short(weights):
        running = hold(jax.lax.associative_scan(jnp.add, weights))
        rows = positions(len(weights), weights.ndim - 1)
        begun = running - weights <= uniform * running[-1]
        return greatest(jnp.where(begun & (weights > 0), rows, 0))
    left: Any = uniform * total(weights)
    arm = jnp.zeros(uniform.shape, jnp.int32)
    for row, weight in enumerate(weights):
        arm = jnp.where((left >= 0) & (weight > 0), row, arm)
        left = left - weight
    return arm
