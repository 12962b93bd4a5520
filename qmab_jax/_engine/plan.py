"""What a policy's program looks like, and how its runs are tiled for a backend and its memory."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from .._base.memory import host_bytes, require_memory
from .._base.noise import Noise
from .._base.turn import Turn
from .._policies.base import Policy

# A tile should fit the first cache. Under 32 runs, LLVM unrolls the loops in place of vectorising them.
_CPU_WIDTHS = (32, 64)
_CPU_TILE_BYTES = 2**15
_CPU_GROWING_WIDTH = 32
_CPU_GROWING_TILE_BYTES = 2**26
_CPU_WAVE_RUNS = 2**11
_CPU_WAVE_BYTES = 2**24
_CPU_LARGEST_TILE_BYTES = 2**28
_ACCELERATOR_WIDTH = 2**15
_COPIES = 3  # Of a state: the old one, the new one, and the program's scratch space.


class Traits(NamedTuple):
    """What tracing a policy shows."""

    one_arm: bool  # It pulls exactly one arm a round.
    stops: bool
    state_bytes: int

    @property
    def in_step(self) -> bool:
        """All runs have made the same number of pulls at every round, so none needs masking."""
        return self.one_arm and not self.stops


class Tiling(NamedTuple):
    """A wave of runs is `tiles` tiles, stepped one after another, of `width` runs stepped together."""

    tiles: int
    width: int


def signature(tree: Any) -> tuple[Any, ...]:
    """All that a compiled program depends on in its arguments."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)


def traits_of(policy: Policy) -> Traits:
    return _traits(*signature(policy))


@functools.lru_cache(maxsize=256)
def _traits(structure: Any, leaves: tuple[Any, ...]) -> Traits:
    found = []

    def trace(policy: Policy) -> None:
        word, state = jnp.uint32(0), policy.init()
        turn = Turn(
            jnp.int32(0), Noise((word, word), word), jnp.zeros(policy.arms, jnp.int32), _scripted=True
        )
        size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))
        stops = policy.verdict(state, turn).stopped is not False
        found.append(Traits(policy.select(state, turn).ndim == 0, stops, size))

    jax.eval_shape(trace, jax.tree.unflatten(structure, [jax.ShapeDtypeStruct(*leaf) for leaf in leaves]))
    return found[0]


def _power_of_two_within(value: float) -> int:
    return 1 << max(0, math.floor(math.log2(max(value, 1))))


def device_bytes(device: Any) -> int:
    stats = None if device.platform == "cpu" else device.memory_stats()
    return (stats or {}).get("bytes_limit") or host_bytes()


def choose_tiling(state_bytes: int, grows: bool, platform: str, memory: int) -> Tiling:
    """The tiling depends on the policy and the problem's size, never on the number of runs."""
    if platform != "cpu":
        return Tiling(1, min(_ACCELERATOR_WIDTH, _power_of_two_within(memory / (32 * _COPIES * state_bytes))))
    narrowest, widest = _CPU_WIDTHS
    width = min(widest, max(narrowest, _power_of_two_within(_CPU_TILE_BYTES / state_bytes)))
    if grows:
        return Tiling(1, min(_CPU_GROWING_WIDTH, _power_of_two_within(_CPU_GROWING_TILE_BYTES / state_bytes)))
    width = min(width, _power_of_two_within(_CPU_LARGEST_TILE_BYTES / state_bytes))
    return Tiling(_power_of_two_within(min(_CPU_WAVE_RUNS, _CPU_WAVE_BYTES / state_bytes) / width), width)


def wave_bytes(state_bytes: int, tiling: Tiling) -> int:
    return _COPIES * state_bytes * tiling.tiles * tiling.width


def require_room(state_bytes: int, tiling: Tiling, memory: int) -> None:
    advice = "use fewer arms, or fewer pulls: every continuous reward is kept"
    require_memory("the policy's store of rewards", wave_bytes(state_bytes, tiling), advice, memory)
