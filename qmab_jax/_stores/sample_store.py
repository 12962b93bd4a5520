"""Continuous rewards, kept exactly in one counted radix tree an arm.

A reward's key is its float32 bits, turned so that keys sort as the numbers do. A fork splits its keys at the
highest bit in which they differ, and counts those on its left. A path thus has at most 32 forks whatever the
order of arrival, about log₂ n in practice, and nothing is ever moved or rebalanced.
"""

from collections.abc import Callable
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .._base.choice import as_slots
from .._base.lanes import hold, positions, read, total, write
from .._base.struct import derived
from .store import SumStore

_KEY_BITS = 32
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

    def _link_slot(self, fork: Array, right: Any) -> Array:
        return len(self.links) - 2 * len(self.keys) + 2 * fork + right

    def _descend(self, goes_right: Callable[[Array, Array], Array]) -> tuple[Array, Array]:
        """The key at the end of each arm's path, and how many rewards lie to the left of the path."""

        def down(path: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            node, passed, size = path
            inner, fork = node >= 0, jnp.maximum(node, 0)
            left = read(self.left_counts, fork)
            right = goes_right(fork, passed + left)
            return (
                jnp.where(inner, read(self.links, self._link_slot(fork, right)), node),
                jnp.where(inner & right, passed + left, passed),
                jnp.where(inner, jnp.where(right, size - left, left), size),
            )

        roots = self.links[: len(self.pulls)] if self._roots is None else self._roots
        start = (roots, jnp.zeros_like(self.pulls), self.pulls)
        leaf, passed, size = lax.while_loop(lambda path: path[0].max() >= 0, down, start)
        return read(self.keys, ~leaf), jnp.stack([passed, passed + size])

    def order_statistic(self, rank: Array) -> Array:
        key, _ = self._descend(lambda _, up_to_fork: up_to_fork < rank)
        return jnp.where(rank < 1, self.bottom, jnp.where(rank > self.pulls, self.top, _from_key(key)))

    def _only(self, arms: Array) -> Self:
        arms = jnp.clip(arms, 0, len(self.pulls) - 1)
        return self.replace(pulls=read(self.pulls, arms), _roots=read(self.links, arms))

    def _count_below(self, x: Array) -> Array:
        wanted = _to_key(x)
        key, (before, through) = self._descend(lambda fork, _: wanted >= read(self.splits, fork))
        return jnp.where(key < wanted, through, before)

    def add(self, arm: Array, reward: Array) -> Self:
        arms = as_slots(arm, self._run_axes)
        pulled, root = arms >= 0, jnp.maximum(arms, 0)
        key = _to_key(reward.reshape(arms.shape))
        new = total(self.pulls) + jnp.cumsum(pulled, axis=0, dtype=jnp.int32) - 1
        left_counts, slot, node, size = self._count_in(key, root, pulled)

        # Where the path ends on other keys, a new fork parts them from this one.
        other = jnp.where(
            node < 0, read(self.keys, jnp.maximum(~node, 0)), read(self.splits, jnp.maximum(node, 0))
        )
        other = hold(other)  # Read before any write, or XLA copies the buffers.
        first, forks = pulled & (size == 0), pulled & (size > 0) & ((node >= 0) | (other != key))
        bit = _SIGN >> lax.clz(key ^ other)
        right = (key & bit) != 0
        slots = jnp.stack([slot, self._link_slot(new, right), self._link_slot(new, ~right)])
        links = jnp.stack([jnp.where(first, ~new, new), ~new, node])
        return (
            super()
            .add(arm, reward)
            .replace(
                keys=write(self.keys, new, key, first | forks),
                splits=write(self.splits, new, (key | bit) & ~(bit - 1), forks),
                left_counts=write(left_counts, new, jnp.where(right, size, 1), forks),
                links=write(self.links, slots, links, jnp.stack([first | forks, forks, forks])),
            )
        )

    def _count_in(self, key: Array, root: Array, pulled: Array) -> tuple[Array, Array, Array, Array]:
        """Count `key` in each fork that covers it. Gives the link, node and size where its path ends."""

        def covers(node: Array) -> Array:
            split = read(self.splits, jnp.maximum(node, 0))
            return pulled & (node >= 0) & ((key ^ split) >> 1 < split & (~split + 1))

        def down(path: tuple[Array, ...]) -> tuple[Array, ...]:
            inside, depth, left_turns, slot, node, size = path
            fork = jnp.maximum(node, 0)
            left, right = read(self.left_counts, fork), key >= read(self.splits, fork)
            left_turns = jnp.where(depths == depth, jnp.where(inside & ~right, fork, -1), left_turns)
            slot = jnp.where(inside, self._link_slot(fork, right), slot)
            size = jnp.where(inside, jnp.where(right, size - left, left), size)
            node = read(self.links, slot)
            return covers(node), depth + 1, left_turns, slot, node, size

        node, depths = read(self.links, root), positions(_KEY_BITS, key.ndim)
        no_turns = jnp.full((_KEY_BITS, *key.shape), -1, jnp.int32)
        start: tuple[Array, ...] = (covers(node), jnp.int32(0), no_turns, root, node, read(self.pulls, root))
        *_, left_turns, slot, node, size = lax.while_loop(lambda path: path[0].any(), down, start)
        raised = read(self.left_counts, jnp.maximum(left_turns, 0)) + 1
        return write(self.left_counts, left_turns, raised, left_turns >= 0), slot, node, size
