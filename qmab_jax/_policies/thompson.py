"""Thompson sampling for a quantile on a finite scale. It is ours, and has no proof."""

from typing import Self

import jax.numpy as jnp
from jax import Array

from .._base import checks
from .._base.lanes import greatest
from .._base.setting import Setting
from .._base.turn import Turn
from .._stores.posterior import drawn_shares_below_best_quantile
from .._stores.store import Store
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

    def select(self, state: Store, turn: Turn) -> Array:
        levels = len(self._setting.values)
        below = drawn_shares_below_best_quantile(state, levels, self.prior, self.tau, turn._noise)
        # With nothing below the bottom level all arms tie, and must share the pulls.
        return jnp.where(greatest(below) > 0, turn.lowest(below), turn.draw(jnp.zeros_like(below)))
