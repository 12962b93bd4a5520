"""QLUCB's choice of the next samples, from a table of counts."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .._base import checks
from .._base.noise import seed_words
from .._base.scales import Ordinal
from .._base.setting import Setting
from .._engine.allocation import Knowledge, allocate, blank_request, choose, host_device
from .._engine.batching import prepared
from .._engine.compiling import compiled
from .._policies.qlucb import QLUCB
from .._stores.store import Store
from .evidence import TUNED_FOR

_SHORT_SCALE = 32


class _Table(Store):
    """Counts that were never added one by one: `below[k, x]` of arm k's rewards lie under level x."""

    below: Array

    def order_statistic(self, rank: Array) -> Array:
        method = "compare_all" if self.below.shape[1] <= _SHORT_SCALE else "scan"
        level = jax.vmap(partial(jnp.searchsorted, method=method))(self.below[:, 1:], rank)
        return level.astype(jnp.int32)

    def _count_below(self, x: Array) -> Array:
        return self.below[jnp.arange(len(self.below)), x]


def _choose(policy: QLUCB, table: _Table, marks: Array, key: tuple[Array, Array], request: Array) -> Array:
    return choose(policy, Knowledge.of(table, marks, key), request)


def next_samples(
    counts: np.ndarray, declared: bool, tau: float, epsilon: float, delta: float, samples: int
) -> np.ndarray:
    """How many of the samples each arm gets, if they are all taken before any answer is seen."""
    checks.integer("with next, the number of ratings", int(counts.sum()), 0, checks.MAX_PULLS - samples)
    counts = counts if declared else np.pad(counts, [(0, 0), (1, 1)])  # Levels that nobody has given yet.
    arms, levels = counts.shape
    policy = QLUCB(tau, epsilon, delta, tuned_for=TUNED_FOR)
    arguments = (
        prepared(policy, Setting.of(arms, Ordinal(range(levels)))),
        _Table(counts.sum(axis=1, dtype=np.int32), (counts.cumsum(axis=1) - counts).astype(np.int32)),  # type: ignore[arg-type]
        np.unique(counts, axis=0, return_inverse=True)[1].reshape(-1).astype(np.uint32),
        seed_words(0),
    )
    program = compiled(_choose, (*arguments, blank_request(arms)), host_device())
    ready = partial(program, *jax.device_put(arguments, host_device()))
    return np.bincount(allocate(ready, samples, 0, np.ones(arms, bool), np.zeros(arms, int)), minlength=arms)
