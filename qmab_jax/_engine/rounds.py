"""The one loop that plays every policy, written for one run. A back end applies it to many."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .._bandits.base import Source
from .._base.arrays import entries
from .._base.choice import as_slots, only_if, positions
from .._base.noise import REWARD_SLOTS, Noise, run_key
from .._base.turn import Turn, random_order
from .compiler.hints import holds_in_some_run
from .player import Memory, Player, blank_turn, is_store

# A run's status.
GOING, AT_LIMIT, STOPPED, CHOSE_NOTHING = map(np.int32, range(4))


class Run(NamedTuple):
    """Everything about one run."""

    number: Array
    source: Source | None  # If each run has its own problem.
    memory: Memory
    key: tuple[Array, Array]
    order: Array
    t: Array
    round: Array
    status: Array
    bad_reward: Array
    choice: Array  # The last that was made, which a run at its limit has yet to pull.
    best: Array
    answer: Array | None


class Shared(NamedTuple):
    """What the runs of a wave have in common."""

    player: Player
    source: Source | None
    seed: tuple[Array, Array]


class Options(NamedTuple):
    """What is compiled in."""

    in_step: bool  # Every run pulls one arm a round and never stops, so they all share one clock.
    check_rewards: bool
    wants_best: bool
    lockstep: bool = False  # Whether the back end makes all the runs take the same steps.


def new_run(number: Array, source: Source | None, shared: Shared) -> Run:
    player, zero, key = shared.player, jnp.int32(0), run_key(shared.seed, number)
    memory, order = player.init(), random_order(key, player.setting.arms)
    choice, (_, _, answer) = jax.eval_shape(_outlook, player, memory)
    blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), (choice, answer))
    return Run(number, source, memory, key, order, zero, zero, zero, zero != 0, blank[0], zero, blank[1])


@jax.jit  # So that it is traced once.
def _outlook(player: Player, memory: Memory) -> Any:
    turn = blank_turn(player.setting.arms)
    return player.select(memory, turn), player.verdict(memory, turn)


def start(options: Options, run: Run, shared: Shared, span: Array) -> Run:
    """The run before any pull. Only its number and its source are read."""
    return new_run(run.number, run.source, shared)


def advance(options: Options, run: Run, shared: Shared, span: Array) -> Run:
    """Play up to `span[0]` rounds. Runs in step have made `span[1]` pulls; others may make so many in all."""
    run = (_rounds_in_step if options.in_step else _rounds_apart)(options, run, shared, span[0], span[1])
    if not options.wants_best:
        return run
    best, _, answer = shared.player.verdict(run.memory, _turn(run, run.t, run.round))
    return run._replace(best=best, answer=answer)


def _turn(run: Run, t: Array, round: Array) -> Turn:
    return Turn(t, Noise(run.key, round), run.order)


def _pulled(options: Options, run: Run, shared: Shared, choice: Array, bits: Array, turn: Turn) -> Run:
    """Draw the chosen arms' rewards and hand them to the policy."""
    setting, source = shared.player.setting, shared.source if run.source is None else run.source
    assert source is not None
    if choice.dtype == bool:
        reward = source.draw(positions(setting.arms), run.memory.pulls, bits)
    else:
        reward = source.draw(choice, entries(run.memory.pulls, choice), bits)
    if options.check_rewards:
        valid = jnp.isfinite(reward) & (reward >= setting.bottom) & (reward <= setting.top)
        run = run._replace(bad_reward=run.bad_reward | ((as_slots(choice) >= 0) & ~valid.ravel()).any())
    return run._replace(memory=shared.player.update(run.memory, choice, reward, turn))


def _rounds_in_step(options: Options, run: Run, shared: Shared, rounds: Array, first: Array) -> Run:
    def words_for(t: Array) -> tuple[Array, Array]:
        """One turn of the generator serves the rewards of two rounds."""
        return Noise(run.key, t >> 1).words(REWARD_SLOTS)

    def one_round(t: Array, so_far: tuple[Run, tuple[Array, Array]]) -> tuple[Run, tuple[Array, Array]]:
        (run, words), odd = so_far, t & 1 == 1
        words = words_for(t) if options.lockstep else lax.cond(odd, lambda: words, lambda: words_for(t))
        turn = _turn(run, t, t)
        choice = shared.player.select(run.memory, turn)
        return _pulled(options, run, shared, choice, jnp.where(odd, words[1], words[0]), turn), words

    last = first + rounds
    return lax.fori_loop(first, last, one_round, (run, words_for(first)))[0]._replace(t=last, round=last)


def _rounds_apart(options: Options, run: Run, shared: Shared, rounds: Array, limit: Array) -> Run:
    """A run rests once it stops, or if its next round would pass the limit."""
    player = shared.player

    def one_round(so_far: tuple[Array, Run]) -> tuple[Array, Run]:
        count, run = so_far
        turn = _turn(run, run.t, run.round)
        choice, stopped = player.select(run.memory, turn), player.verdict(run.memory, turn).stopped
        arms = as_slots(choice)
        size = ((arms >= 0) & (arms < player.setting.arms)).sum(dtype=np.int32)
        status = jnp.where(size == 0, CHOSE_NOTHING, jnp.where(size > limit - run.t, AT_LIMIT, GOING))
        run = run._replace(
            status=jnp.where((run.status == STOPPED) | stopped, STOPPED, status), choice=choice
        )

        def pulled(choice: Array) -> Run:
            after = _pulled(options, run, shared, choice, turn._noise.bits(REWARD_SLOTS, choice.shape), turn)
            return after._replace(t=run.t + size, round=run.round + 1)

        going = run.status == GOING
        if options.lockstep or run.memory.tally is None:
            return count + 1, _kept_unless(going, pulled(only_if(going, choice)), run)
        return count + 1, lax.cond(going, lambda: pulled(choice), lambda: run)

    def unfinished(so_far: tuple[Array, Run]) -> Array:
        return (
            so_far[0] < rounds
            if options.lockstep
            else (so_far[0] < rounds) & holds_in_some_run(so_far[1].status == GOING)
        )

    awake = run._replace(status=jnp.where(run.status == AT_LIMIT, GOING, run.status))
    return lax.while_loop(unfinished, one_round, (jnp.int32(0), awake))[1]


def _kept_unless(going: Array, new: Run, old: Run) -> Run:
    """A store ignores a round with no pull. A policy's own update may not, unless its store is a long one."""

    def looks_after_itself(node: Any) -> bool:
        return node.tally is None if isinstance(node, Memory) else is_store(node) and node._grows

    def chosen(new: Any, old: Any) -> Any:
        return new if new is old or looks_after_itself(new) else jnp.where(going, new, old)

    return jax.tree.map(chosen, new, old, is_leaf=looks_after_itself)
