"""Continuous rewards, kept exactly in one counted radix tree an arm.

A reward's key is its float32 bits, turned so that keys sort as the numbers do. A fork splits its keys at the
highest bit in which they differ, and counts those on its left. A path thus has at most 32 forks whatever the
order of arrival, about log₂ n in practice, and nothing is ever moved or rebalanced.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .._base.arrays import entries, with_added, with_entries
from .._base.choice import as_slots
from .._base.struct import derived
from .store import SumStore

_SIGN = np.uint32(1 << 31)


def _to_key(x: Array) -> Array:
    bits = lax.bitcast_convert_type(jnp.where(x == 0, 0, x).astype(jnp.float32), jnp.uint32)  # -0.0 is 0.0.
    return jnp.where(bits >= _SIGN, ~bits, bits | _SIGN)


def _from_key(key: Array) -> Array:
    return lax.bitcast_convert_type(jnp.where(key >= _SIGN, key ^ _SIGN, ~key), jnp.float32)


class SampleStore(SumStore):
    """The i-th reward to arrive owns leaf i and fork i. A link is a fork's number, or ~i for leaf i."""

    keys: Array  # [capacity]
    splits: Array  # [capacity] The least key that goes right. Its lowest set bit is the fork's bit.
    left_counts: Array  # [capacity]
    links: Array  # [arms + 2 capacity] Each arm's root, then each fork's left and right.
    bottom: Array
    top: Array
    _roots: Array | None = derived()  # In a view of some arms.

    _grows: ClassVar[bool] = True

    def _link_slot(self, fork: Array, right: Any) -> Array:
        return len(self.links) - 2 * len(self.keys) + 2 * fork + right

    def _descend(
        self, shape: tuple[int, ...], goes_right: Callable[[Array, Array], Array]
    ) -> tuple[Array, ...]:
        def down(path: tuple[Array, ...]) -> tuple[Array, ...]:
            node, passed, size = path
            inner, fork = node >= 0, jnp.maximum(node, 0)
            left = entries(self.left_counts, fork)
            right = goes_right(fork, passed + left)
            return (
                jnp.where(inner, entries(self.links, self._link_slot(fork, right)), node),
                jnp.where(inner & right, passed + left, passed),
                jnp.where(inner, jnp.where(right, size - left, left), size),
            )

        roots = self.links[: len(self.pulls)] if self._roots is None else self._roots
        start = tuple(jnp.broadcast_arrays(roots, jnp.zeros(shape, np.int32), self.pulls))
        leaf, passed, size = lax.while_loop(lambda path: path[0].max() >= 0, down, start)
        return entries(self.keys, ~leaf), passed, passed + size

    def _order_statistic(self, rank: Array) -> Array:
        key, *_ = self._descend(rank.shape, lambda _, up_to_fork: up_to_fork < rank)
        return jnp.where(rank < 1, self.bottom, jnp.where(rank > self.pulls, self.top, _from_key(key)))

    def _only(self, arms: Array) -> Self:
        return super()._only(arms).replace(_roots=entries(self.links, jnp.clip(arms, 0, len(self.pulls) - 1)))

    def _count_below(self, x: Array) -> Array:
        wanted = _to_key(x)
        key, before, through = self._descend(x.shape, lambda fork, _: wanted >= entries(self.splits, fork))
        return jnp.where(key < wanted, through, before)

    def _with(self, arm: Array, reward: Array) -> Self:
        arms, keys = as_slots(arm), _to_key(reward.reshape(-1))
        numbers = self.pulls.sum(dtype=np.int32) + jnp.cumsum(arms >= 0, dtype=np.int32) - 1

        def insert(slot: Any, store: Self) -> Self:
            return store._inserted(arms[slot], keys[slot], numbers[slot])

        store = super()._with(arm, reward)
        return insert(0, store) if len(arms) == 1 else lax.fori_loop(0, len(arms), insert, store)

    def _inserted(self, arm: Array, key: Array, new: Array) -> Self:
        pulled, root = (arm >= 0) & (arm < len(self.pulls)), jnp.maximum(arm, 0)

        def covers(path: tuple[Array, ...]) -> Array:
            split = entries(self.splits, path[2])
            return pulled & (path[2] >= 0) & ((key ^ split) >> 1 < split & (~split + 1))

        def down(path: tuple[Array, ...]) -> tuple[Array, ...]:
            left_counts, _, fork, size = path
            left, right = entries(left_counts, fork), key >= entries(self.splits, fork)
            slot = self._link_slot(fork, right)
            counted = with_added(left_counts, fork, (~right).astype(np.int32))
            return counted, slot, entries(self.links, slot), jnp.where(right, size - left, left)

        start: tuple[Array, ...] = (
            self.left_counts,
            root,
            entries(self.links, root),
            entries(self.pulls, root),
        )
        left_counts, slot, node, size = lax.while_loop(covers, down, start)
        other = jnp.where(node < 0, entries(self.keys, ~node), entries(self.splits, node))
        first, forks = pulled & (size == 0), pulled & (size > 0) & ((node >= 0) | (other != key))
        bit = _SIGN >> lax.clz(key ^ other)
        right, fork = (key & bit) != 0, jnp.where(forks, new, -1)
        slots = jnp.stack([slot, self._link_slot(new, right), self._link_slot(new, ~right)])
        slots = jnp.where(jnp.stack([first | forks, forks, forks]), slots, -1)
        return self.replace(
            keys=with_entries(self.keys, jnp.where(first | forks, new, -1), key),
            splits=with_entries(self.splits, fork, (key | bit) & ~(bit - 1)),
            left_counts=with_entries(left_counts, fork, jnp.where(right, size, 1)),
            links=with_entries(self.links, slots, jnp.stack([jnp.where(first, ~new, new), ~new, node])),
        )
