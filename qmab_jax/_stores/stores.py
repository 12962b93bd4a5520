"""The scale picks the store, so that a policy is written once for finite and continuous rewards."""

import jax.numpy as jnp

from .._base.setting import Setting
from .count_store import CountStore
from .sample_store import SampleStore
from .store import Store, SumStore


def reward_store(setting: Setting) -> Store:
    """An empty store that answers every question about the rewards."""
    pulls, sums = jnp.zeros(setting.arms, jnp.int32), jnp.zeros(setting.arms, jnp.float32)
    if setting.levels is not None:
        return CountStore(pulls, jnp.zeros((setting.levels - 1, setting.arms), jnp.int32), setting.values)
    keys, counts = jnp.zeros(setting.capacity, jnp.uint32), jnp.zeros(setting.capacity, jnp.int32)
    links = jnp.full(setting.arms + 2 * setting.capacity, ~0, jnp.int32)
    return SampleStore(pulls, sums, sums, keys, keys, counts, links, setting.bottom, setting.top)


def mean_store(setting: Setting) -> Store:
    """An empty store that gives means alone, and so never grows."""
    if setting.levels is not None:
        return reward_store(setting)
    sums = jnp.zeros(setting.arms, jnp.float32)
    return SumStore(jnp.zeros(setting.arms, jnp.int32), sums, sums)
