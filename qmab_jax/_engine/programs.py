"""The one loop that steps every policy, as pure functions over a wave of tiles."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from .._bandits.base import Source
from .._core.choice import as_mask, as_slots, only_where
from .._core.lanes import hold, positions, row_at, total
from .._core.noise import REWARD_SLOTS, Noise, run_keys
from .._core.turn import Turn, random_order
from .._policies.base import Policy
from .batching import pulls_of
from .plan import Traits

# A run's status.
GOING, AT_LIMIT, STOPPED, CHOSE_NOTHING = range(4)


class Lanes(NamedTuple):
    """Everything about some runs. Arrays are `[tiles, ..., width]` in a wave and `[..., width]` in a tile."""

    state: Any
    key: tuple[Array, Array]
    order: Array
    first_row: Array  # Of the run's problem in the source.
    t: Array
    round: Array
    status: Array
    bad_reward: Array


class Options(NamedTuple):
    """What is compiled in."""

    traits: Traits
    check_rewards: bool


def start(policy: Policy, seed: tuple[Array, Array], runs: Array, problems: Array) -> Lanes:
    """The wave for the runs numbered `[tiles, width]`. A negative number leaves its lane idle."""
    tiles, width = runs.shape
    key, zeros = run_keys(seed, runs), jnp.zeros(runs.shape, jnp.int32)
    state = jax.tree.map(
        lambda leaf: jnp.broadcast_to(leaf[..., None], (tiles, *leaf.shape, width)), policy.init()
    )
    order = random_order(key, policy.arms).swapaxes(0, 1)
    status = jnp.where(runs < 0, STOPPED, zeros)
    return Lanes(state, key, order, problems * policy.arms, zeros, zeros, status, zeros != 0)


def _turn(lanes: Lanes) -> Turn:
    return Turn(lanes.t, Noise(lanes.key, lanes.round), lanes.order, _scripted=True)


def _pull(options: Options, policy: Policy, source: Source, lanes: Lanes, choice: Array, turn: Turn) -> Lanes:
    """Draw the chosen arms' rewards and hand them to the policy."""
    pulls = pulls_of(lanes.state)
    if choice.dtype == bool:
        arm, nth = positions(policy.arms, 1), pulls
    else:
        arm = jnp.clip(choice, 0, policy.arms - 1)
        nth = row_at(pulls, arm) if choice.ndim == 1 else jnp.stack([row_at(pulls, one) for one in arm])
    bits = turn._noise.bits(REWARD_SLOTS, None if choice.ndim == 1 else len(choice))
    reward = source.draw(lanes.first_row + arm, nth, bits)
    if options.check_rewards:
        valid = jnp.isfinite(reward) & (reward >= policy._setting.bottom) & (reward <= policy._setting.top)
        lanes = lanes._replace(
            bad_reward=lanes.bad_reward | ((as_slots(choice, 1) >= 0) & ~valid).any(axis=0)
        )
    return lanes._replace(state=policy.update(lanes.state, choice, reward, turn))


def _rounds_in_step(options: Options, policy: Policy, source: Source, lanes: Lanes, span: Array) -> Lanes:
    """Pulls `span[0]` up to `span[1]` of runs that share one clock."""

    def one_round(t: Array, lanes: Lanes) -> Lanes:
        turn = _turn(lanes._replace(t=t, round=t)).replace(_in_step=True)
        return _pull(options, policy, source, lanes, hold(policy.select(lanes.state, turn)), turn)

    return lax.fori_loop(span[0], span[1], one_round, lanes)


def _rounds_apart(options: Options, policy: Policy, source: Source, lanes: Lanes, span: Array) -> Lanes:
    """Up to `span[0]` rounds. A run rests once it stops, or if its round would take it past `span[1]` pulls."""

    def one_round(so_far: tuple[Array, Lanes]) -> tuple[Array, Lanes]:
        rounds, lanes = so_far
        turn = _turn(lanes)
        choice, stopped = policy._select_or_stop(lanes.state, turn)
        choice = hold(choice)
        arms = as_slots(choice, 1)
        size = total(choice if choice.dtype == bool else (arms >= 0) & (arms < policy.arms))
        status = jnp.where(size == 0, CHOSE_NOTHING, jnp.where(size > span[1] - lanes.t, AT_LIMIT, GOING))
        stopped = (lanes.status == STOPPED) | stopped
        status = hold(jnp.where(stopped, STOPPED, status).astype(jnp.int32))
        going = status == GOING
        lanes = _pull(options, policy, source, lanes, hold(only_where(going, choice)), turn)
        return rounds + 1, lanes._replace(t=lanes.t + size * going, round=lanes.round + going, status=status)

    def unfinished(so_far: tuple[Array, Lanes]) -> Array:
        return (so_far[0] < span[0]) & (so_far[1].status.min() == GOING)

    awake = lanes._replace(status=jnp.where(lanes.status == AT_LIMIT, GOING, lanes.status))
    return lax.while_loop(unfinished, one_round, (jnp.int32(0), awake))[1]


def _for_tiles(count: Array, function: Callable[[Any], Any], inputs: Any, outputs: Any = None) -> Any:
    """`function` of the first `count` tiles of `inputs`, written over `outputs` or else in place."""

    def tile(tree: Any, index: Any) -> Any:
        return jax.tree.map(lambda leaf: lax.dynamic_index_in_dim(leaf, index, keepdims=False), tree)

    if len(jax.tree.leaves(inputs)[0]) == 1:  # A lone tile may be large, and needs no copy.
        return jax.tree.map(lambda leaf: leaf[None], function(jax.tree.map(lambda leaf: leaf[0], inputs)))

    def one_tile(index: Array, written: Any) -> Any:
        done = function(tile(written if outputs is None else inputs, index))
        return jax.tree.map(
            lambda wave, leaf: lax.dynamic_update_index_in_dim(wave, leaf, index, 0), written, done
        )

    return lax.fori_loop(0, count, one_tile, inputs if outputs is None else outputs)


def advance(options: Options, lanes: Lanes, policy: Policy, source: Source, order: Array) -> Lanes:
    """Step a wave. `order` holds the number of tiles in use, then the span of the rounds."""
    rounds = _rounds_in_step if options.traits.in_step else _rounds_apart
    return _for_tiles(order[0], lambda tile: rounds(options, policy, source, tile, order[1:]), lanes)


def inspect(lanes: Lanes, policy: Policy, tiles: Array) -> tuple[Array, Array]:
    """Each run's answer so far, and the mask of the arms that it would pull next."""

    def of_tile(tile: Lanes) -> tuple[Array, Array]:
        choice = policy.select(tile.state, _turn(tile))
        return policy.verdict(tile.state, _turn(tile)).arm.astype(jnp.int32), as_mask(choice, policy.arms, 1)

    return _for_tiles(tiles, of_tile, lanes, (jnp.zeros_like(lanes.t), jnp.zeros(lanes.order.shape, bool)))


def enlarge(lanes: Lanes, policy: Policy) -> Lanes:
    """The wave with its stores copied into the front of the larger ones that `policy` starts with."""

    def moved(old: Array, empty: Array) -> Array:
        larger = jnp.broadcast_to(empty[..., None], (len(old), *empty.shape, old.shape[-1]))
        return lax.dynamic_update_slice(larger, old, (0,) * old.ndim)

    return lanes._replace(state=jax.tree.map(moved, lanes.state, policy.init()))
