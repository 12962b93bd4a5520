"""The generator, and the draws that are built on it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.random import threefry_2x32
from scipy import special, stats

from qmab_jax._core.noise import Noise, run_keys, seed_words, standard_normal, threefry, unit_interval
from qmab_jax._core.turn import Turn, random_order
from qmab_jax._stats.dirichlet import dirichlet

RUNS = 20_000


def noise(seed=0, round_=0):
    return Noise(run_keys(seed_words(seed), jnp.arange(RUNS)), jnp.uint32(round_))


def turn(arms, round_=0):
    return Turn(jnp.int32(round_), noise(round_=round_), random_order(noise().key, arms))


def test_threefry_is_the_one_in_jax():
    key, first, second = (
        np.random.default_rng(n).integers(2**32, size=n, dtype=np.uint32) for n in (2, 50, 100)
    )
    expected = threefry_2x32(jnp.asarray(key), jnp.concatenate([first, second[:50]]))
    mine = threefry(tuple(jnp.asarray(key)), jnp.asarray(first), jnp.asarray(second[:50]))
    np.testing.assert_array_equal(np.concatenate(mine), expected)


def test_no_two_runs_or_seeds_share_a_key():
    seeds = [0, 1, 2**32, 2**32 + 1, 2**63 - 1]
    keys = np.concatenate([np.stack(noise(seed).key, axis=1) for seed in seeds])
    assert len(np.unique(keys, axis=0)) == len(seeds) * RUNS


def test_the_extreme_words_stay_inside_the_open_interval():
    ends = jnp.array([0, 2**32 - 1], jnp.uint32)
    low, high = unit_interval(ends).tolist()
    assert 0 < low == 1 - high < 2**-22
    np.testing.assert_allclose(standard_normal(ends), special.ndtri([low, high]), rtol=0.03)


def test_the_draws_of_a_round_and_of_its_neighbour_are_uniform_and_unrelated():
    @jax.jit
    def draws(turn):
        own = jax.vmap(jax.random.uniform)(turn.key)
        return [turn.uniform(), own, (turn.draw(jnp.zeros((8, RUNS))) + 0.5) / 8]

    rows = np.array([*draws(turn(8)), *draws(turn(8, 1))])
    for row in rows:
        assert stats.chisquare(np.bincount((8 * row).astype(int), minlength=8)).pvalue > 1e-5
    assert np.abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 4.5 / np.sqrt(RUNS)


def test_every_order_of_the_arms_is_equally_likely():
    _, counts = np.unique(np.argsort(random_order(noise().key, 4), axis=0), axis=1, return_counts=True)
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 1e-5


@pytest.mark.parametrize("arms", [4, 21])
def test_a_draw_follows_its_weights_and_never_takes_a_weight_of_zero(arms):
    weights = np.arange(arms) % 3.0
    draw = jax.jit(lambda turn, logs: turn.draw(jnp.broadcast_to(logs[:, None], (arms, RUNS))))
    with np.errstate(divide="ignore"):
        for logs in [np.log(weights) + 500, np.log(weights) - 500, np.full(arms, -np.inf)]:
            counts = np.bincount(draw(turn(arms), logs), minlength=arms)
            shares = special.softmax(logs) if np.isfinite(logs).any() else np.full(arms, 1 / arms)
            assert not counts[shares == 0].any()
            assert stats.chisquare(counts[shares > 0], RUNS * shares[shares > 0]).pvalue > 1e-5


@jax.jit
def dirichlet_draws(concentration, noise):
    return dirichlet(jnp.broadcast_to(concentration[:, None], (len(concentration), RUNS)), noise)


@pytest.mark.parametrize(
    "concentration",
    [(0.2, 0.2, 0.2), (0.2, 1.2, 7.2), (1, 1, 1), (40.2, 3.2, 900.2), (1e6, 3e6, 2e6)],
    ids=str,
)
def test_dirichlet_draws_have_beta_margins(concentration):
    shares = np.asarray(dirichlet_draws(jnp.array(concentration, jnp.float32), noise()), np.float64)
    np.testing.assert_allclose(shares.sum(0), 1, rtol=1e-5)
    for share, own in zip(shares, concentration, strict=True):
        # Shares within 1e-7 of 1 round to it, so judge by deciles and not by the whole curve.
        edges = stats.beta(own, sum(concentration) - own).ppf(np.arange(1, 10) / 10)
        assert stats.chisquare(np.bincount(np.searchsorted(edges, share), minlength=10)).pvalue > 1e-5
    assert abs(stats.spearmanr(shares[2], shares[0] / (shares[0] + shares[1]))[0]) < 4.5 / np.sqrt(RUNS)


def test_a_tiny_prior_still_gives_a_distribution():
    shares = np.asarray(dirichlet_draws(jnp.full(3, 1e-20, jnp.float32), noise()))
    assert (shares.sum(0) == 1).all()
    assert stats.chisquare(shares.sum(1, dtype=np.float64)).pvalue > 1e-5
