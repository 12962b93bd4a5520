"""A Dirichlet posterior draw of every arm's distribution, revealed only at the levels that matter.

Given the shares below two levels, the share below a level between them is a Beta split of the gap. So a
search that probes a few levels sees exactly the law of a whole draw, from a few Beta variables an arm.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from .._base.lanes import greatest, hold, least
from .._base.noise import Noise
from .beta import beta
from .store import Store

_NEVER_REJECTED = 1e9  # The shape given to the runs that are done.


class _End(NamedTuple):
    """One end of the bracket: a level, and each arm's count and drawn share below it."""

    level: Array
    seen: Array
    share: Array


def drawn_shares_below_best_quantile(
    rewards: Store, levels: int, prior: Any, tau: Any, noise: Noise
) -> Array:
    """Each arm's P[X < x] in one draw from Dirichlet(counts + prior), at x = max_k min{y : F_k(y) > τ}."""
    guess = greatest(rewards.quantile(tau))

    def probe(search: tuple[Array, _End, _End]) -> tuple[Array, _End, _End]:
        number, low, high = search
        going, middle = high.level - low.level > 1, (low.level + high.level) >> 1
        # Start at the empirical answer and stride away from it, but never past the bracket's middle.
        up = jnp.minimum(low.level + jnp.maximum(low.level - guess, 1), middle)
        down = jnp.maximum(high.level - jnp.maximum(guess - high.level, 1), middle)
        level = hold(jnp.where(guess <= low.level, up, jnp.where(guess >= high.level, down, guess)))

        count = hold(rewards._count_below(level))
        below = jnp.where(going, count - low.seen + prior * (level - low.level), _NEVER_REJECTED)
        above = jnp.where(going, high.seen - count + prior * (high.level - level), _NEVER_REJECTED)
        share = hold(low.share + (high.share - low.share) * beta(below, above, noise, number))
        found, side = (
            _End(level, count, share),
            hold(jnp.where(going, jnp.where(least(share) <= tau, -1, 1), 0)),
        )

        def moved(end: _End, where: Array) -> _End:
            return jax.tree.map(lambda new, old: jnp.where(where, new, old), found, end)

        return number + 1, moved(low, side < 0), moved(high, side > 0)

    nothing = jnp.zeros(rewards.pulls.shape, jnp.float32)
    bottom = _End(jnp.zeros_like(guess), jnp.zeros_like(rewards.pulls), nothing)
    top = _End(jnp.full_like(guess, levels), rewards.pulls, nothing + 1)
    start = (jnp.int32(0), bottom, top)
    return lax.while_loop(lambda search: (search[2].level - search[1].level).max() > 1, probe, start)[1].share
