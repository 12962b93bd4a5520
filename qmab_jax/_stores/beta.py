"""Beta draws for many runs at once. `jax.random.beta` loops over its elements one by one on a CPU."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .._base.elementary import TINY, exp, log, log1p
from .._base.lanes import fold, hold, positions, row_at
from .._base.noise import POLICY_SLOTS, Noise, standard_normal, unit_interval

MAX_DRAWS = 64  # In one round.

_FIRST_SLOT = POLICY_SLOTS + 16
_REJECTED = np.float32(np.inf)
_RETRY_GROUP = 24


def _scale(shape: Array) -> Array:
    return jnp.where(shape < 1, shape + 1, shape) - np.float32(1 / 3)


def _try_log_gamma(shape: Array, noise: Noise, slots: Array) -> Array:
    """ln(Gamma(shape) / `_scale`) by one trial of Marsaglia and Tsang (2000), or `_REJECTED`."""
    first, second = noise.word_pairs(slots)
    d = _scale(shape)
    w = hold(standard_normal(first) * jnp.sqrt(np.float32(1 / 9) / d))
    log_root = hold(log1p(jnp.maximum(w, np.float32(2**-24 - 1))))
    # z²/2 + d(1 − v + ln v) with v = (1 + w)³. For small w its series avoids the cancellation.
    series = -(w**4) * (1 / 4 - w * (1 / 5 - w * (1 / 6 - w * (1 / 7))))
    ratio = 3 * d * jnp.where(jnp.abs(w) < 0.1, series, log_root - w * (1 - w * (1 / 2 - w * (1 / 3))))
    margin = ratio - hold(log(unit_interval(second)))
    # Below shape 1, Gamma(shape) is Gamma(shape + 1) · e^(−E/shape), and an accepted margin is such an E.
    draw = 3 * log_root - jnp.where(shape < 1, margin / shape, 0)
    return hold(jnp.where((w > -1) & (margin > 0), draw, _REJECTED))


def _log_gamma(shapes: Array, noise: Noise, number: Array) -> Array:
    """Few trials fail, so each further pass retries just one entry in each group of rows."""
    count, runs = len(shapes), shapes.shape[1:]
    rows = max(size for size in range(1, _RETRY_GROUP + 1) if count % size == 0)
    shapes = hold(shapes).reshape(rows, count // rows, *runs)
    row, group = positions(rows, 1 + len(runs)), positions(count // rows, len(runs))

    def slots(trial: Array | int, row: Array | np.ndarray) -> Array:
        return _FIRST_SLOT + (trial * MAX_DRAWS + number) * count + row * (count // rows) + group

    def first_rejected(draws: Array) -> Array:
        return hold(fold(jnp.minimum, lambda at, draw: jnp.where(draw == _REJECTED, at, rows), row, draws))

    def retry(so_far: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        trial, draws, rejected = so_far
        again = _try_log_gamma(jnp.maximum(row_at(shapes, rejected), TINY), noise, slots(trial, rejected))
        draws = hold(jnp.minimum(draws, jnp.where(row == rejected, again, _REJECTED)))
        return trial + 1, draws, first_rejected(draws)

    draws = _try_log_gamma(shapes, noise, slots(0, row))
    start = (jnp.int32(1), draws, first_rejected(draws))
    return lax.while_loop(lambda so_far: so_far[2].min() < rows, retry, start)[1].reshape(count, *runs)


def beta(a: Array, b: Array, noise: Noise, number: Array) -> Array:
    """The round's `number`-th Beta(a, b) draw for each arm."""
    a, b = hold(a), hold(b)
    logs = _log_gamma(jnp.concatenate([a, b]), noise, number)
    part = _scale(a)
    return hold(part / (part + _scale(b) * exp(jnp.minimum(logs[len(a) :] - logs[: len(a)], 87))))
