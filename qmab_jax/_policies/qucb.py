"""QUCB: Algorithm 2 of Szörényi et al., *Qualitative Multi-Armed Bandits* (ICML 2015)."""

from jax import Array

from .._base import checks
from .._base.lanes import greatest
from .._base.turn import Turn
from .._bounds.radii import one_over_root, ucb_radius
from .._stores.store import Store
from .summaries import SummarisingPolicy


class QUCB(SummarisingPolicy, _batched=True):
    """Minimises quantile regret.

    With c_k = sqrt(α ln t / n_k) after t pulls, it takes x̂ = max_k Q̂_k(τ + c_k) and pulls
    argmin_k p̂_k(x̂) − c_k.
    """

    tau: float
    alpha: float = 2.0

    def __post_init__(self) -> None:
        self._check(tau=checks.tau(self.tau), alpha=checks.number("alpha", self.alpha, 0, 1e30))

    def _summarise(self, state: Store) -> Array:
        return one_over_root(state.pulls)

    def select(self, state: Store, turn: Turn) -> Array:
        radius = ucb_radius(self.alpha, turn.t, self._summary(state))
        target = greatest(state.quantile(self.tau + radius))  # line 5
        arm = turn.lowest(state.share_below(target) - radius)  # line 6
        return turn.each_arm_once(state.pulls, then=arm)  # lines 1 to 3
