"""Counter-based random numbers: each is a function of the run's key, the round and a slot number alone."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .elementary import normal_quantile
from .lanes import hold, positions, stacked
from .struct import Struct

# Raised whenever a seed comes to give other runs, so that stored runs are never mixed with new ones.
STREAM_VERSION = 1

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_KEY_PARITY = np.uint32(0x1BD11BDA)

# Each use draws from slots of its own.
REWARD_SLOTS = 0
ORDER_SLOTS = 1 << 16
POLICY_SLOTS = 1 << 17


def threefry(key: tuple[Array, Array], first: Array, second: Array) -> tuple[Array, Array]:
    """Threefry-2x32 with 20 rounds (Salmon et al., 2011), the generator behind `jax.random`.

    JAX's own CPU version is a rolled loop over whole arrays. Unrolled, it fuses into one vector loop.
    """
    words = (*key, key[0] ^ key[1] ^ _KEY_PARITY)
    first, second = first + key[0], second + key[1]
    for group in range(5):
        for rotation in _ROTATIONS[group % 2]:
            first = first + second
            second = ((second << rotation) | (second >> (32 - rotation))) ^ first
        first = first + words[(group + 1) % 3]
        second = second + words[(group + 2) % 3] + np.uint32(group + 1)
    return first, second


def unit_interval(bits: Array) -> Array:
    """A float32 strictly between 0 and 1, from the top 23 bits."""
    one_to_two = lax.bitcast_convert_type((bits >> 9) | np.uint32(0x3F800000), jnp.float32)
    return one_to_two - np.float32(1 - 2.0**-24)


def standard_normal(bits: Array) -> Array:
    return normal_quantile(unit_interval(bits))


class Noise(Struct):
    """The random numbers of one round."""

    key: tuple[Array, Array]
    round: Array

    def words(self, slots: Array | np.ndarray) -> tuple[Array, Array]:
        """Two words of 32 random bits for each slot."""
        return threefry(self.key, jnp.asarray(self.round, jnp.uint32), jnp.asarray(slots, jnp.uint32))

    def word_pairs(self, slots: Array | np.ndarray) -> tuple[Array, Array]:
        """`words`, from one loop. A CPU loop has a single output, so the two ride in a complex number."""
        pairs = hold(
            lax.complex(*(lax.bitcast_convert_type(word, jnp.float32) for word in self.words(slots)))
        )
        first, second = (
            hold(lax.bitcast_convert_type(part, jnp.uint32)) for part in (pairs.real, pairs.imag)
        )
        return first, second

    def bits(self, first_slot: int, count: int | None = None) -> Array:
        """A word for each run or, given `count`, so many along a new leading axis."""
        if count == 2:  # One turn of the generator gives both.
            return stacked(*self.word_pairs(np.array(first_slot)))
        offsets = np.zeros((), np.int32) if count is None else positions(count, self.key[0].ndim)
        return hold(self.words(first_slot + offsets)[0])


def run_keys(seed: tuple[Array, Array], runs: Array) -> tuple[Array, Array]:
    """The key of each numbered run, from the seed's two words."""
    return threefry(seed, runs.astype(jnp.uint32), jnp.zeros((), jnp.uint32))


def seed_words(seed: int) -> tuple[np.ndarray, np.ndarray]:
    return np.array(seed >> 32, np.uint32), np.array(seed & 0xFFFFFFFF, np.uint32)
