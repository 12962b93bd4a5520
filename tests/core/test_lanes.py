"""The unrolled reductions and the choice among arms, at lengths on both sides of the unrolling limit."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qmab_jax._base import lanes
from qmab_jax._base.noise import Noise, run_keys, seed_words
from qmab_jax._base.turn import Turn, random_order

RUNS = 50


@pytest.mark.parametrize("length", [1, 2, 16, 17, 30, 173])
def test_reductions_match_numpy(length):
    rng = np.random.default_rng(length)
    values = rng.integers(-length, length, (length, RUNS), dtype=np.int32)
    index = rng.integers(length, size=RUNS, dtype=np.int32)

    @jax.jit
    def reduced(values):
        simple = [reduce(values) for reduce in (lanes.greatest, lanes.least, lanes.total)]
        return (
            *simple,
            lanes.total(values > 0),
            lanes.row_at(values, index),
            lanes.greatest_of_others(values, -999),
        )

    others = [np.delete(values, row, axis=0).max(0, initial=-999) for row in range(length)]
    expected = (
        values.max(0),
        values.min(0),
        values.sum(0),
        (values > 0).sum(0),
        values[index, range(RUNS)],
        others,
    )
    for mine, right in zip(reduced(values), expected, strict=True):
        np.testing.assert_array_equal(mine, right)


@pytest.mark.parametrize("length", [1, 2, 3, 10, 13, 24, 25])
def test_a_few_rows_are_picked_in_each_run(length):
    rng = np.random.default_rng(length)
    values = rng.integers(1000, size=(3, length, RUNS), dtype=np.int32)
    indices = rng.integers(length, size=(2, RUNS), dtype=np.int32)
    np.testing.assert_array_equal(jax.jit(lanes.rows_at)(values, indices), values[:, indices, range(RUNS)])


@pytest.mark.parametrize("arms", [1, 4, 16, 33])
def test_the_lowest_arm_goes_by_each_score_in_turn_and_then_by_the_runs_order(arms):
    rng, key = np.random.default_rng(arms), run_keys(seed_words(0), jnp.arange(RUNS))
    order = random_order(key, arms)
    first = rng.choice([-np.inf, -0.0, 0.0, 1.5, np.inf], (arms, RUNS), p=[0.05, 0.1, 0.1, 0.25, 0.5])
    second = rng.integers(2, size=(arms, RUNS), dtype=np.int32)
    among = (rng.random((arms, RUNS)) < 0.4) | (np.arange(arms)[:, None] == rng.integers(arms, size=RUNS))

    @jax.jit
    def chosen(turn, first, second):
        return turn.lowest(first), turn.lowest(first, second, among=among), turn.highest(first, among=among)

    found = chosen(Turn(jnp.int32(0), Noise(key, jnp.uint32(0)), order), first.astype(np.float32), second)
    for mine, keys in zip(found, [[first], [second, first, ~among], [-first, ~among]], strict=True):
        np.testing.assert_array_equal(mine, np.lexsort([order, *keys], axis=0)[0])
