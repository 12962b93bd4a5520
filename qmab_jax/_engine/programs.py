"""The one loop that steps every policy, as pure functions over a wave of tiles."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .._bandits.base import Source
from .._base.choice import as_mask, as_slots, only_where
from .._base.lanes import hold, positions, row_at, rows_at, total
from .._base.noise import REWARD_SLOTS, Noise, run_keys
from .._base.turn import Turn, random_order
from .._policies.base import Policy
from .batching import pulls_of
from .plan import Traits

STOPS_A_CALL = 16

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
    recorded: Array | None = None  # For runs in step: the pulls at each stop of the last call.


class Options(NamedTuple):
    """What is compiled in."""

    traits: Traits
    check_rewards: bool


def start(options: Options, policy: Policy, seed: tuple[Array, Array], runs: Array, problems: Array) -> Lanes:
    """The wave for the runs numbered `[tiles, width]`. A negative number leaves its lane idle."""
    tiles, width = runs.shape
    key, zeros = run_keys(seed, runs), jnp.zeros(runs.shape, jnp.int32)
    state = jax.tree.map(
        lambda leaf: jnp.broadcast_to(leaf[..., None], (tiles, *leaf.shape, width)), policy.init()
    )
    order = random_order(key, policy.arms).swapaxes(0, 1)
    status = jnp.where(runs < 0, STOPPED, zeros)
    recorded = (
        jnp.zeros((tiles, STOPS_A_CALL, policy.arms, width), jnp.int32) if options.traits.in_step else None
    )
    return Lanes(state, key, order, problems * policy.arms, zeros, zeros, status, zeros != 0, recorded)


def _turn(lanes: Lanes) -> Turn:
    return Turn(lanes.t, Noise(lanes.key, lanes.round), lanes.order, _scripted=True)


def _pull(
    options: Options, policy: Policy, source: Source, lanes: Lanes, choice: Array, bits: Array, turn: Turn
) -> Lanes:
    """Draw the chosen arms' rewards and hand them to the policy."""
    pulls = pulls_of(lanes.state)
    if choice.dtype == bool:
        arm, nth = jnp.asarray(positions(policy.arms, 1)), pulls
    else:
        arm = choice  # Out of range it draws some other arm's reward, which is never counted.
        nth = row_at(pulls, arm) if choice.ndim == 1 else rows_at(pulls, arm)
    reward = source.draw(lanes.first_row + arm, nth, bits)
    if options.check_rewards:
        valid = jnp.isfinite(reward) & (reward >= policy._setting.bottom) & (reward <= policy._setting.top)
        lanes = lanes._replace(
            bad_reward=lanes.bad_reward | ((as_slots(choice, 1) >= 0) & ~valid).any(axis=0)
        )
    return lanes._replace(state=policy.update(lanes.state, choice, reward, turn))


def _rounds_in_step(options: Options, policy: Policy, source: Source, lanes: Lanes, span: Array) -> Lanes:
    """Runs that share one clock go from `span[1]` pulls to each of the `span[0]` stops that follow it."""

    def one_round(t: Array, so_far: tuple[Lanes, Any]) -> tuple[Lanes, Any]:
        lanes, words = so_far
        odd = t & 1 == 1
        words = lax.cond(odd, lambda: words, lambda: words_for(t))
        turn = _turn(lanes._replace(t=t, round=t)).replace(_in_step=True)
        choice, bits = hold(policy.select(lanes.state, turn)), hold(jnp.where(odd, words[1], words[0]))
        return _pull(options, policy, source, lanes, choice, bits, turn), words

    def words_for(t: Array) -> tuple[Array, Array]:
        """One turn of the generator serves the rewards of two rounds."""
        return Noise(lanes.key, t >> 1).word_pairs(np.array(REWARD_SLOTS))

    def one_stop(stop: Array, lanes: Lanes) -> Lanes:
        first, last = span[stop + 1], span[stop + 2]
        played, _ = lax.fori_loop(first, last, one_round, (lanes._replace(recorded=None), words_for(first)))
        return played._replace(
            recorded=lax.dynamic_update_index_in_dim(lanes.recorded, pulls_of(played.state), stop, 0)
        )

    played = lax.fori_loop(0, span[0], one_stop, lanes)
    return lanes._replace(state=played.state, bad_reward=played.bad_reward, recorded=played.recorded)


def _rounds_apart(options: Options, policy: Policy, source: Source, lanes: Lanes, span: Array) -> Lanes:
    """Up to `span[0]` rounds. A run rests once it stops, or if its round would pass `span[1]` pulls."""

    def one_round(so_far: tuple[Array, Lanes]) -> tuple[Array, Lanes]:
        rounds, lanes = so_far
        turn = _turn(lanes)
        choice, stopped = hold(policy.select(lanes.state, turn)), policy.verdict(lanes.state, turn).stopped
        arms = as_slots(choice, 1)
        size = total(choice if choice.dtype == bool else (arms >= 0) & (arms < policy.arms))
        status = jnp.where(size == 0, CHOSE_NOTHING, jnp.where(size > span[1] - lanes.t, AT_LIMIT, GOING))
        stopped = (lanes.status == STOPPED) | stopped
        status = hold(jnp.where(stopped, STOPPED, status).astype(jnp.int32))
        going = status == GOING
        bits = turn._noise.bits(REWARD_SLOTS, None if choice.ndim == 1 else len(choice))
        lanes = _pull(options, policy, source, lanes, hold(only_where(going, choice)), bits, turn)
        return rounds + 1, lanes._replace(t=lanes.t + size * going, round=lanes.round + going, status=status)

    def unfinished(so_far: tuple[Array, Lanes]) -> Array:
        return (so_far[0] < span[0]) & (so_far[1].status.min() == GOING)

    awake = lanes._replace(status=jnp.where(lanes.status == AT_LIMIT, GOING, lanes.status))
    played = lax.while_loop(unfinished, one_round, (jnp.int32(0), awake))[1]
    return played._replace(key=lanes.key, order=lanes.order, first_row=lanes.first_row)


def _for_tiles(count: Array, function: Callable[[Any], Any], inputs: Any, outputs: Any = None) -> Any:
    """`function` of the first `count` tiles of `inputs`, written over `outputs` or else in place."""

    def tile(tree: Any, index: Any) -> Any:
        # Unless it is held, a leaf that is written back unchanged makes XLA copy the whole wave.
        return jax.tree.map(lambda leaf: hold(lax.dynamic_index_in_dim(leaf, index, keepdims=False)), tree)

    if len(jax.tree.leaves(inputs)[0]) == 1:  # A lone tile may be large, and needs no copy.
        return jax.tree.map(lambda leaf: leaf[None], function(jax.tree.map(lambda leaf: leaf[0], inputs)))

    def one_tile(index: Array, written: Any) -> Any:
        before = tile(written if outputs is None else inputs, index)

        after = function(before)

        def put(wave: Array, old: Array | None, new: Array) -> Array:
            if new is old:
                return wave
            return lax.dynamic_update_index_in_dim(wave, new, index, 0, allow_negative_indices=False)

        if outputs is None:
            return jax.tree.map(put, written, before, after)
        return jax.tree.map(lambda wave, new: put(wave, None, new), written, after)

    return lax.fori_loop(0, count, one_tile, inputs if outputs is None else outputs)


def call_order(tiles: int, *span: int) -> np.ndarray:
    """What `advance` is to do, in one array of a fixed size."""
    order = np.zeros(3 + STOPS_A_CALL, np.int32)
    order[: 1 + len(span)] = tiles, *span
    return order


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


def move(lanes: Lanes, count: Array, moves: Array) -> Lanes:
    """The wave after the first `count` of `moves`, each from a tile and a lane to another tile and lane."""

    def one_move(number: Array, lanes: Lanes) -> Lanes:
        from_tile, from_lane, to_tile, to_lane = moves[number]

        def moved(leaf: Array) -> Array:
            inner = [jnp.uint32(0)] * (leaf.ndim - 2)
            run = lax.dynamic_slice(leaf, (from_tile, *inner, from_lane), (1, *leaf.shape[1:-1], 1))
            return lax.dynamic_update_slice(leaf, hold(run), (to_tile, *inner, to_lane))

        return jax.tree.map(moved, lanes)

    return lax.fori_loop(0, count, one_move, lanes)


def enlarge(lanes: Lanes, policy: Policy) -> Lanes:
    """The wave with its stores copied into the front of the larger ones that `policy` starts with."""

    def moved(old: Array, empty: Array) -> Array:
        larger = jnp.broadcast_to(empty[..., None], (len(old), *empty.shape, old.shape[-1]))
        return lax.dynamic_update_slice(larger, old, (0,) * old.ndim)

    return lanes._replace(state=jax.tree.map(moved, lanes.state, policy.init()))
