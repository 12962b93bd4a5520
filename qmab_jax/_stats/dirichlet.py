"""Dirichlet draws for many runs at once. `jax.random.gamma` loops over its elements one by one on a CPU."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .._core.lanes import greatest, hold, total
from .._core.noise import POLICY_SLOTS, Noise, standard_normal, unit_interval


def _log_gamma_draws(shape: Array, noise: Noise) -> Array:
    """ln of a Gamma(shape) draw for each entry, by Marsaglia and Tsang (2000)."""
    cells = shape.shape[: shape.ndim - noise.key[0].ndim]
    size = math.prod(cells)
    slots = POLICY_SLOTS + 16 + np.arange(size, dtype=np.uint32).reshape(*cells, *[1] * noise.key[0].ndim)
    d = jnp.where(shape < 1, shape + 1, shape) - np.float32(1 / 3)
    spread = hold(1 / jnp.sqrt(9 * d))

    def attempt(so_far: tuple[Array, Array]) -> tuple[Array, Array]:
        tries, accepted = so_far
        normal = hold(standard_normal(noise.words(slots + 2 * tries * size)[0]))
        uniform = unit_interval(noise.words(slots + (2 * tries + 1) * size)[0])
        w = spread * normal
        log_root = jnp.log(jnp.maximum(1 + w, 1e-30))
        # d(1 − v + ln v) + z²/2 with v = (1 + w)³. For small w its series avoids the cancellation.
        series = -(w**4) * (1 / 4 - w * (1 / 5 - w * (1 / 6 - w / 7)))
        ratio = 3 * d * jnp.where(jnp.abs(w) < 0.1, series, log_root - w * (1 - w * (1 / 2 - w / 3)))
        passes = (w > -1) & (jnp.log(uniform) < ratio)
        return tries + 1, jnp.where(jnp.isnan(accepted) & passes, 3 * log_root, accepted)

    start = (jnp.ones((), jnp.uint32), jnp.full(shape.shape, jnp.nan, jnp.float32))
    _, log_cube = lax.while_loop(lambda so_far: jnp.isnan(total(so_far[1])).any(), attempt, start)
    # Below shape 1, Gamma(shape) is Gamma(shape + 1) · U^(1/shape).
    boost = jnp.where(shape < 1, jnp.log(unit_interval(noise.words(slots)[0])) / shape, 0)
    return hold(jnp.log(d) + log_cube + boost)


def dirichlet(concentration: Array, noise: Noise) -> Array:
    """A Dirichlet draw along the leading axis."""
    logs = _log_gamma_draws(hold(concentration), noise)
    weights = hold(jnp.exp(logs - greatest(logs)))
    return hold(weights / total(weights))
