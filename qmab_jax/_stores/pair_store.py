"""Fractional moments of the differences between two arms' rewards, kept up to date pull by pull."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .._base.elementary import LN2, exp, log
from .._base.lanes import fold, hold, is_short, positions, row_at, table_row, total, write
from .._base.setting import Setting
from .store import Store

MAX_CONTINUOUS_BETA = 4  # Beyond it, the powers of ordinary differences leave float32.

_MOST_LOG_GAIN = 60
_FACTORS_A_LOGARITHM = 10
_PAGE = 8
_PAGES_A_PASS = 8


class PairStore(Store):
    """`pair_sums[j, i]` is Σ (x − y)^β over arm i's rewards x and arm j's rewards y < x, or 1 if i = j."""

    pair_sums: Array

    def _weights(self) -> Array:
        return self.pulls.astype(jnp.float32)

    def _with_reward(self, arm: Array, wins: Array, losses: Array) -> Array:
        """The pair sums after a reward that beats, and loses to, each arm's rewards by these sums."""
        pulled = self._pulled(arm)
        wins, losses = hold(jnp.where(pulled, 0, wins)), hold(jnp.where(pulled, 0, losses))
        once = hold(pulled.astype(jnp.float32))
        return self.pair_sums + once[None] * wins[:, None] + once[:, None] * losses[None]

    def log_preferences(self) -> Array:
        """ln A_i, up to a term that all arms share. A_i itself leaves float32's range from about 25 arms.

        A_i = Π_j pair_sums[j, i] / (n_i n_j), of which n_i^(K − 2) alone differs from arm to arm.
        """
        arms, weights = len(self.pulls), jnp.maximum(self._weights(), 1)
        if not is_short(self.pair_sums):
            return _log_of_long_product(self.pair_sums, hold(1 / weights)) + 2 * log(weights)
        # One logarithm serves a short product, if its exponents are added apart from its mantissas.
        bits, own = [_bits(sums) for sums in self.pair_sums], _bits(weights)
        exponent = fold(jnp.add, lambda word: word >> 23, bits) - (arms - 2) * (own >> 23) - 2 * 127
        lost = fold(jnp.minimum, lambda word: word, bits) == 0
        whole = hold(jnp.where(lost, -jnp.inf, exponent * LN2))
        mantissa = hold(fold(jnp.multiply, _mantissa, bits))
        return hold(whole + log(hold(mantissa / _mantissa(own) ** (arms - 2))))


def _log_of_long_product(pair_sums: Array, inverse: Array) -> Array:
    """Σ_j ln(pair_sums[j, i] / (n_i n_j)), from one logarithm for every few rivals."""
    size, spare = divmod(len(pair_sums), _FACTORS_A_LOGARITHM)

    def logarithm(*parts: slice) -> Array:
        bits = [_bits(pair_sums[part] * inverse[part, None] * inverse) for part in parts]
        exponent = fold(jnp.add, lambda word: word >> 23, bits) - 127 * len(bits)
        logs = exponent * LN2 + log(fold(jnp.multiply, _mantissa, bits))
        return total(hold(jnp.where(fold(jnp.minimum, lambda word: word, bits) == 0, -jnp.inf, logs)))

    grouped = logarithm(*(slice(part * size, (part + 1) * size) for part in range(_FACTORS_A_LOGARITHM)))
    return hold(grouped + logarithm(slice(-spare, None)) if spare else grouped)


def _bits(x: Array) -> Array:
    return lax.bitcast_convert_type(x, jnp.int32)


def _mantissa(bits: Array) -> Array:
    return lax.bitcast_convert_type((bits & 0x7FFFFF) | 0x3F800000, jnp.float32)


def level_gains(values: np.ndarray, beta: float) -> np.ndarray:
    """(x − y)^β for each level x and each level y of a lower value, and 0 elsewhere, `[x, y]`.

    A common factor changes no choice, so the largest difference counts as 1.
    """
    lead = np.subtract.outer(values.astype(np.float64), values)
    return np.where(lead > 0, np.abs(lead / (lead.max() or 1)) ** beta, 0).astype(np.float32)


class LevelPairStore(PairStore):
    """On a finite scale a pull costs O(arms × levels), given the table of `level_gains`."""

    counts: Array  # [levels, arms]
    on_top: Array | None  # If set, each arm has 1/L more on every level, and this much more on the top one.

    def _weights(self) -> Array:
        return super()._weights() if self.on_top is None else self.pulls + self.on_top + 1

    def _with_pseudo_counts(self, sums: Array, gains: Array) -> Array:
        return (
            sums if self.on_top is None else sums + hold(total(gains) / len(gains) + self.on_top * gains[-1])
        )

    def count(self, arm: Array, reward: Array, gains: Array) -> Self:
        levels = len(self.counts)
        level = hold(jnp.where(self._pulled(arm), reward, levels))
        counts = self.counts + (positions(levels, self.pulls.ndim) == level)

        def against_every_arm(row: Array) -> Array:
            return self._with_pseudo_counts(fold(jnp.add, jnp.multiply, row[:, None], counts), row)

        signed = table_row(gains - gains.T, reward)
        wins, losses = (against_every_arm(hold(jnp.maximum(row, 0))) for row in (signed, -signed))
        sums = self._with_reward(arm, wins, losses)
        return self.add(arm, reward).replace(counts=counts, pair_sums=sums)

    def recounted(self, due: Array, gains: Array) -> Self:
        """The store with its pair sums worked out afresh from the counts, in the runs where that is due."""

        def recount(sums: Array) -> Array:
            weights = self.counts.astype(jnp.float32)
            if self.on_top is not None:
                weights = (
                    weights
                    + 1 / len(weights)
                    + self.on_top * (positions(len(weights), self.pulls.ndim) == len(weights) - 1)
                )
            weights, arms = hold(weights), positions(len(sums), self._run_axes)

            def add_level(x: Array, afresh: Array) -> Array:
                row = gains[x].reshape(-1, *[1] * self.pulls.ndim)
                return afresh + hold(fold(jnp.add, jnp.multiply, row, weights))[:, None] * weights[x]

            afresh = lax.fori_loop(0, len(weights), add_level, jnp.zeros_like(sums))
            return jnp.where(due, jnp.where(arms[:, None] == arms, 1, afresh), sums)

        return self.replace(pair_sums=lax.cond(due.any(), recount, lambda sums: sums, self.pair_sums))


class RewardPairStore(PairStore):
    """On a continuous scale a pull costs O(t). Rewards lie in pages of one arm, which sum as one."""

    rewards: Array  # [pages × page size], NaN where empty
    owners: Array  # [pages]
    open_page: Array  # [arms]
    pages: Array
    log_unit: Array  # Of the first difference seen, or NaN. Gains in that unit stay within float32.

    def count(self, arm: Array, reward: Array, beta: Array) -> Self:
        place = row_at(self.pulls, arm) % _PAGE
        opens = (arm >= 0) & (place == 0)
        page = jnp.where(opens, self.pages, row_at(self.open_page, arm))
        # Writing before reading lets XLA update the buffers in place. An arm's sums with itself are ignored.
        store = self.add(arm, reward).replace(
            rewards=write(self.rewards, page * _PAGE + place, reward, arm >= 0),
            owners=write(self.owners, page, arm, opens),
            open_page=jnp.where(self._pulled(arm), page, self.open_page),
            pages=self.pages + opens,
        )
        lead = jnp.abs(reward - store.rewards[0])
        sets_unit = jnp.isnan(self.log_unit) & (lead > 0) & (arm >= 0)
        store = store.replace(log_unit=hold(jnp.where(sets_unit, log(lead), self.log_unit)))
        return store.replace(pair_sums=self._with_reward(arm, *store._against_every_arm(reward, beta)))

    def _against_every_arm(self, reward: Array, beta: Array) -> tuple[Array, Array]:
        runs, arms = self.pulls.shape[1:], positions(len(self.pulls), self._run_axes)

        def add_pages(number: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            def next_rows(buffer: Array, count: int) -> Array:
                return lax.dynamic_slice_in_dim(buffer, number * count, count, allow_negative_indices=False)

            lead = reward - next_rows(self.rewards, _PAGES_A_PASS * _PAGE)
            gain = exp(hold(jnp.minimum(beta * (log(jnp.abs(lead)) - self.log_unit), _MOST_LOG_GAIN)))
            signed = hold(jnp.where(lead > 0, gain, jnp.where(lead < 0, -gain, 0)))
            places = [signed.reshape(_PAGES_A_PASS, _PAGE, *runs)[:, place] for place in range(_PAGE)]
            owners = next_rows(self.owners, _PAGES_A_PASS)

            def by_owner(part: Any) -> Array:
                by_page = hold(fold(jnp.add, lambda place: part(place, 0), places))
                return fold(jnp.add, lambda owner, page: jnp.where(owner == arms, page, 0), owners, by_page)

            return sums[0] + by_owner(jnp.maximum), sums[1] - by_owner(jnp.minimum)

        nothing = jnp.zeros(self.pulls.shape, jnp.float32)
        return lax.fori_loop(0, -(-self.pages.max() // _PAGES_A_PASS), add_pages, (nothing, nothing))


def pair_store(setting: Setting) -> PairStore:
    """An empty store for one run."""
    pulls, sums = jnp.zeros(setting.arms, jnp.int32), jnp.eye(setting.arms, dtype=jnp.float32)
    if setting.levels is not None:
        return LevelPairStore(pulls, sums, jnp.zeros((setting.levels, setting.arms), jnp.int32), None)
    pages = ((setting.capacity // _PAGE + setting.arms) // _PAGES_A_PASS + 1) * _PAGES_A_PASS
    rewards = jnp.full(pages * _PAGE, jnp.nan, jnp.float32)
    return RewardPairStore(
        pulls, sums, rewards, jnp.zeros(pages, jnp.int32), pulls, jnp.int32(0), jnp.float32(jnp.nan)
    )
