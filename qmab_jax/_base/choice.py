"""The forms in which a policy names the arms to pull.

With `runs` for the trailing axes, a choice is one of:

- an arm, int `[*runs]`;
- a mask, bool `[arms, *runs]`;
- a few distinct arms, int `[slots, *runs]`, which spares the draws that a mask of two arms would waste.

Rewards come back in the choice's shape. The arm `NO_ARM` stands for no pull.
"""

import jax.numpy as jnp
from jax import Array

from .lanes import fold, positions

NO_ARM = -1


def as_slots(choice: Array, run_axes: int) -> Array:
    """The choice as arms, `[slots, *runs]`."""
    if choice.dtype == bool:
        return jnp.where(choice, positions(len(choice), run_axes), NO_ARM)
    return choice[None] if choice.ndim == run_axes else choice


def as_mask(choice: Array, arms: int, run_axes: int) -> Array:
    """The choice as a mask, `[arms, *runs]`."""
    if choice.dtype == bool:
        return choice
    every_arm = positions(arms, run_axes)
    return fold(jnp.logical_or, lambda arm: arm == every_arm, as_slots(choice, run_axes))


def by_arm(choice: Array, reward: Array, arms: int, run_axes: int, otherwise: Array | float) -> Array:
    """Each arm's reward, `[arms, *runs]`, with `otherwise` for the arms that were not pulled."""
    if choice.dtype == bool or choice.ndim == run_axes:
        return jnp.where(as_mask(choice, arms, run_axes), reward, otherwise)
    spread = jnp.asarray(otherwise, reward.dtype)
    for arm, value in zip(choice, reward, strict=True):
        spread = jnp.where(arm == positions(arms, run_axes), value, spread)
    return spread


def only_where(going: Array, choice: Array) -> Array:
    """The choice in the runs that are `going`, and no pull in the others."""
    return choice & going if choice.dtype == bool else jnp.where(going, choice, NO_ARM)
