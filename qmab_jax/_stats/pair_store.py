"""Fractional moments of the differences between two arms' rewards, kept up to date pull by pull."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .._core.lanes import fold, hold, positions, row_at, write
from .._core.setting import Setting
from .store import Store

_RECOUNT_EVERY = 256  # Pulls between exact recounts on a finite scale, which keep rounding from adding up.
_PAGE = 16
_PAGES_A_PASS = 4


class PairStore(Store):
    """`pair_sums[j, i]` is Σ (x − y)^β over arm i's rewards x and arm j's rewards y < x."""

    pair_sums: Array

    def _weights(self) -> Array:
        return self.pulls.astype(jnp.float32)

    def _with_reward(self, arm: Array, wins: Array, losses: Array) -> Array:
        """The pair sums after a reward that beats, and loses to, each arm's rewards by these sums."""
        pulled = self._pulled(arm)
        return self.pair_sums + jnp.where(
            pulled[None], wins[:, None], jnp.where(pulled[:, None], losses[None], 0)
        )

    def log_preferences(self) -> Array:
        """ln A_i = Σ_{j≠i} ln A_ij. The product itself leaves float32's range from about 25 arms."""
        arms = len(self.pulls)
        inverse = hold(1 / jnp.maximum(self._weights(), 1))
        me, rivals = positions(arms, self._run_axes), positions(arms, self._run_axes + 1)

        def moment(rival: Any, sums: Array, rival_inverse: Array) -> Array:
            return jnp.where(rival == me, 1, sums * rival_inverse * inverse)

        rows = (rivals, self.pair_sums, inverse[:, None])
        if arms > 16:
            return fold(jnp.add, lambda *row: jnp.log(moment(*row)), *rows)
        # One logarithm serves a short product, if its exponents are added apart from its mantissas.
        bits = [lax.bitcast_convert_type(moment(*row), jnp.int32) for row in zip(*rows, strict=True)]
        exponent = fold(jnp.add, lambda word: (word >> 23) - 127, bits)
        mantissa = fold(jnp.multiply, _mantissa, bits)
        logarithm = exponent * np.float32(np.log(2)) + jnp.log(mantissa)
        return hold(jnp.where(fold(jnp.minimum, lambda word: word, bits) == 0, -jnp.inf, logarithm))


def _mantissa(bits: Array) -> Array:
    return lax.bitcast_convert_type((bits & 0x7FFFFF) | 0x3F800000, jnp.float32)


def _power(difference: Array, beta: Any) -> Array:
    """|difference|^β. `jnp.power` is not vectorised on a CPU."""
    return jnp.exp(beta * jnp.log(jnp.maximum(jnp.abs(difference), np.finfo(np.float32).tiny)))


class LevelPairStore(PairStore):
    """On a finite scale a pull costs O(arms × levels)."""

    counts: Array  # [levels, arms]
    values: Array  # [levels]
    beta: Array
    spread: Array  # A pseudo-count on every level.
    on_top: Array  # A pseudo-count on the top level.

    def _weights(self) -> Array:
        return self.pulls + self.spread * len(self.values) + self.on_top

    def _pseudo_counts(self) -> Array:
        levels = len(self.values)
        return (self.spread + self.on_top * (positions(levels, self._run_axes) == levels - 1))[:, None]

    def add(self, arm: Array, reward: Array) -> Self:
        difference = row_at(self.values, reward) - self.values
        power = hold(_power(difference, self.beta))
        rows = (hold(difference)[:, None], power[:, None], self.counts, hold(self._pseudo_counts()))
        wins = fold(
            jnp.add, lambda gap, size, count, extra: jnp.where(gap > 0, size, 0) * (count + extra), *rows
        )
        losses = fold(
            jnp.add, lambda gap, size, count, extra: jnp.where(gap < 0, size, 0) * (count + extra), *rows
        )
        seen = self._pulled(arm) & (positions(len(self.values), self.pulls.ndim) == reward)
        return (
            super()
            .add(arm, reward)
            .replace(counts=self.counts + seen, pair_sums=self._with_reward(arm, hold(wins), hold(losses)))
        )

    def settled(self, pulls: Array, more_on_top: Any = False) -> Self:
        """The store after `pulls` in all, with one more pseudo-count on the top level if so told."""
        store = self.replace(on_top=self.on_top + more_on_top)
        due = (pulls % _RECOUNT_EVERY == 0) | more_on_top
        sums = lax.cond(
            due.any(), lambda: jnp.where(due, store.recount(), store.pair_sums), lambda: store.pair_sums
        )
        return store.replace(pair_sums=sums)

    def recount(self) -> Array:
        """The pair sums from the counts alone."""
        weights = hold(self.counts + self._pseudo_counts())

        def add_level(x: Array, sums: Array) -> Array:
            difference = self.values[x] - self.values
            size = hold(jnp.where(difference > 0, _power(difference, self.beta), 0))
            return sums + hold(fold(jnp.add, jnp.multiply, size[:, None], weights))[:, None] * weights[x]

        return lax.fori_loop(0, len(self.values), add_level, jnp.zeros_like(self.pair_sums))


class RewardPairStore(PairStore):
    """On a continuous scale a pull costs O(t). Rewards lie in pages, each of one arm, so a page sums as one."""

    rewards: Array  # [pages × page size], NaN where empty
    owners: Array  # [pages]
    open_page: Array  # [arms]
    pages: Array
    beta: Array

    def add(self, arm: Array, reward: Array) -> Self:
        wins, losses = self._against_every_arm(reward)
        place = row_at(self.pulls, arm) % _PAGE
        opens = (arm >= 0) & (place == 0)
        page = jnp.where(opens, self.pages, row_at(self.open_page, arm))
        # Writing only after the pass has read lets XLA update the buffers in place.
        page, wins = lax.optimization_barrier((page, wins))
        return (
            super()
            .add(arm, reward)
            .replace(
                pair_sums=self._with_reward(arm, wins, losses),
                rewards=write(self.rewards, page * _PAGE + place, reward, arm >= 0),
                owners=write(self.owners, page, arm, opens),
                open_page=jnp.where(self._pulled(arm), page, self.open_page),
                pages=self.pages + opens,
            )
        )

    def _against_every_arm(self, reward: Array) -> tuple[Array, Array]:
        runs, arms = self.pulls.shape[1:], positions(len(self.pulls), self._run_axes)

        def add_pages(number: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            first = number * _PAGES_A_PASS
            stored = lax.dynamic_slice_in_dim(self.rewards, first * _PAGE, _PAGES_A_PASS * _PAGE)
            difference = reward - stored.reshape(_PAGES_A_PASS, _PAGE, *runs)
            signed = hold(
                jnp.where(jnp.abs(difference) > 0, jnp.copysign(_power(difference, self.beta), difference), 0)
            )
            owners = lax.dynamic_slice_in_dim(self.owners, first, _PAGES_A_PASS)

            def by_owner(sign: int) -> Array:
                by_page = hold(sum(jnp.maximum(sign * signed[:, place], 0) for place in range(_PAGE)))
                return fold(jnp.add, lambda owner, page: jnp.where(owner == arms, page, 0), owners, by_page)

            return sums[0] + by_owner(1), sums[1] + by_owner(-1)

        nothing = jnp.zeros(self.pulls.shape, jnp.float32)
        return lax.fori_loop(0, -(-self.pages.max() // _PAGES_A_PASS), add_pages, (nothing, nothing))


def pair_store(setting: Setting, beta: Any, spread: float = 0, on_top: float = 0) -> PairStore:
    """An empty store for one run. The pseudo-counts need a finite scale."""
    arms, beta = setting.arms, jnp.asarray(beta, jnp.float32)
    pulls, sums = jnp.zeros(arms, jnp.int32), jnp.zeros((arms, arms), jnp.float32)
    if setting.levels is not None:
        counts, values = jnp.zeros((setting.levels, arms), jnp.int32), jnp.asarray(setting.values)
        store = LevelPairStore(pulls, sums, counts, values, beta, jnp.float32(spread), jnp.float32(on_top))
        return store.replace(pair_sums=store.recount()) if spread or on_top else store
    pages = ((setting.capacity // _PAGE + arms) // _PAGES_A_PASS + 1) * _PAGES_A_PASS
    rewards = jnp.full(pages * _PAGE, jnp.nan, jnp.float32)
    return RewardPairStore(pulls, sums, rewards, jnp.zeros(pages, jnp.int32), pulls, jnp.int32(0), beta)
