"""Thompson sampling for a quantile on a finite scale. It is ours, and has no proof."""

from typing import Self

import jax.numpy as jnp
from jax import Array, lax

from .._core import checks
from .._core.lanes import greatest, hold, positions, total
from .._core.setting import Setting
from .._core.turn import Turn
from .._stats.count_store import CountStore
from .._stats.dirichlet import dirichlet
from .base import Policy


class QuantileThompson(Policy, _batched=True):
    """Minimises quantile regret by acting on a posterior draw.

    It draws each arm's distribution from Dirichlet(counts + prior), takes x = max_k min{y : F_k(y) > τ}, and
    pulls the arm with the greatest drawn P[X ≥ x].
    """

    tau: float
    prior: float = 0.2

    def __post_init__(self) -> None:
        self._check(tau=checks.tau(self.tau), prior=checks.number("prior", self.prior, 1e-30, 1e30))

    def _prepare(self, setting: Setting) -> Self:
        if setting.levels is None:
            raise ValueError("QuantileThompson needs a finite scale (Ordinal), got a Real one; try KLQUCB")
        return super()._prepare(setting)

    def select(self, state: CountStore, turn: Turn) -> Array:
        drawn = dirichlet(state.counts() + self.prior, turn._noise)
        cdf = hold(lax.associative_scan(jnp.add, drawn))
        levels = positions(len(drawn), drawn.ndim - 1)
        target = greatest(total((cdf <= self.tau) & (levels < len(drawn) - 1)))
        # The least share below is the greatest share above, and is not rounded to 1.
        return turn.lowest(total(jnp.where(levels < target, drawn, 0)))
