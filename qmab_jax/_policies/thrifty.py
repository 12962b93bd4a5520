"""QLUCB's certificate from fewer samples. It is ours; docs/choosing-a-policy.md has the proof."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from qmab_jax.extend import NO_ARM, CertifyingRule, MixtureTable, Share, Store, Turn, derived

_LEAST_VARIANCE = np.float32(1e-6)  # At τ + ε = 1 there is none.


class _Plan(NamedTuple):
    """To show that L ≥ x for a leader and U ≤ x for every other arm, at some level x."""

    leader: Array
    pulls_left: Array  # For each arm: a guess, which is 0 exactly when its part is shown.
    cost: Array


class ThriftyQLUCB(CertifyingRule):
    """Finds an (ε, τ)-optimal arm with probability at least 1 − δ, from fewer samples than QLUCB.

    It too stops when some L_k ≥ max_{j≠k} U_j. Only the best arm's U can cause a wrong answer, so each U is
    taken at α = δ/2 and each L at α = δ/(2(K − 1)). The guarantee holds however the arms are sampled.

    Each round it prices three levels x, from max L up to max Q̂(τ + ε), by the pulls that a certificate at x
    would still take. For the cheapest it pulls the leader, and the rival that is furthest from done.
    `tuned_for` is as in QLUCB.
    """

    tuned_for: float = 100

    _relaxed: Share = derived()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_number("tuned_for", 0, 2e9, "(]")

    def prepare_on_host(self) -> Self:
        half, rivals = self.delta / 2, max(self.arms - 1, 1)
        ready = self.with_errors(self.tuned_for, above=half, below=half / rivals)
        return ready.replace(_relaxed=Share.of(self.tau + self.epsilon))

    def _plan(self, state: Store, x: Array, turn: Turn) -> _Plan:
        n, (lower, upper, *_) = state.pulls, self.arm_summary(state)
        at_least = n - jnp.round(n * state.share_below(x))
        at_most = jnp.round(n * state.share_below(_just_above(x)))
        to_lead = jnp.where(lower >= x, 0, _pulls_to_reach(self.to_bound_below, at_least, n))
        to_trail = jnp.where(upper <= x, 0, _pulls_to_reach(self.to_bound_above, at_most, n))
        leader = turn.lowest(to_lead - to_trail)
        pulls_left = jnp.where(jnp.arange(self.arms) == leader, to_lead, to_trail)
        return _Plan(leader, pulls_left, pulls_left.sum())

    def _cheapest_plan(self, state: Store, turn: Turn) -> _Plan:
        n = state.pulls
        low, high = n + 1 - self.to_bound_below.at(n), self._relaxed.rank(n)
        best = self._plan(state, self.arm_summary(state).lower.max(), turn)
        for rank in (high - (high - low) // 2, high):
            best = _cheaper(best, self._plan(state, state.order_statistic(rank).max(), turn))
        return best

    def select(self, state: Store, turn: Turn) -> Array:
        leader, pulls_left, _ = self._cheapest_plan(state, turn)
        waiting = (pulls_left > 0) & (jnp.arange(self.arms) != leader)
        rival = turn.highest(pulls_left / jnp.maximum(state.pulls, 1), among=waiting)
        rival = jnp.where(rival < self.arms, rival, NO_ARM)
        return self.pair(state, turn, jnp.where(pulls_left[leader] > 0, leader, NO_ARM), rival)


def _pulls_to_reach(threshold: MixtureTable, successes: Array, n: Array) -> Array:
    """The successes still missing from S_p(n), over a hopeful guess at how fast pulls close that gap.

    With e = successes − pn, the guess is (e + sqrt(e² + np(1 − p)))/(2n) a pull. That is the observed
    rate e/n once e is clearly positive, and stays above 0 otherwise, so bad luck never rules a plan out.
    """
    missing = jnp.maximum(threshold.at(n) - successes, 1)
    p, draws = threshold.p, jnp.maximum(n, 1).astype(jnp.float32)
    excess, variance = successes - p * draws, jnp.maximum(draws * p * (1 - p), _LEAST_VARIANCE)
    spread = jnp.abs(excess) + jnp.sqrt(excess * excess + variance)
    # The second form is the first without its cancellation.
    return 2 * missing * draws * jnp.where(excess >= 0, 1 / spread, spread / variance)


def _just_above(x: Array) -> Array:
    """The next level up. After 0.0 it skips the subnormal numbers, which XLA takes for 0."""
    if x.dtype.kind != "f":
        return x + 1
    return jnp.where(x == 0, jnp.finfo(x.dtype).tiny, jnp.nextafter(x, jnp.inf))


def _cheaper(first: _Plan, second: _Plan) -> _Plan:
    return jax.tree.map(lambda kept, other: jnp.where(second.cost < first.cost, other, kept), first, second)
