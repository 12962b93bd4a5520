"""Policies as a user would write them, with no thought for speed."""

import jax
import jax.numpy as jnp
from jax import lax

import qmab_jax as qm

LEVELS = 10


class StoreQUCB(qm.Policy):
    tau: float

    def select(self, state, turn):
        radius = jnp.sqrt(2 * jnp.log(turn.t) / state.pulls)
        target = state.quantile(self.tau + radius).max()
        return turn.each_arm_once(state.pulls, then=turn.lowest(state.share_below(target) - radius))


class StoreUCB1(qm.Policy):
    def select(self, state, turn):
        index = state.mean() + jnp.sqrt(2 * jnp.log(turn.t) / state.pulls)
        return turn.each_arm_once(state.pulls, then=turn.highest(index))


class ArrayQUCB(qm.Policy):
    tau: float

    def init(self):
        return jnp.zeros((self.arms, LEVELS), jnp.int32)

    def select(self, counts, turn):
        at_most = counts.cumsum(1)
        n = at_most[:, -1]
        radius = jnp.sqrt(2 * jnp.log(turn.t) / n)
        target = (at_most[:, :-1] < ((self.tau + radius) * n)[:, None]).sum(1).max()
        below = at_most[:, target] - counts[:, target]
        return jnp.where(turn.t < self.arms, turn.t, jnp.argmin(below / n - radius))

    def update(self, counts, arm, reward, turn):
        return counts.at[arm, reward].add(1)


class ArrayUCB1(qm.Policy):
    def init(self):
        return jnp.zeros(self.arms), jnp.zeros(self.arms)

    def select(self, state, turn):
        n, sums = state
        return jnp.argmax(jnp.where(n == 0, jnp.inf, sums / n + jnp.sqrt(2 * jnp.log(turn.t) / n)))

    def update(self, state, arm, reward, turn):
        n, sums = state
        return n.at[arm].add(1), sums.at[arm].add(reward)


class ArrayEpsilonGreedy(qm.Policy):
    epsilon: float

    def init(self):
        return jnp.zeros(self.arms), jnp.zeros(self.arms)

    def select(self, state, turn):
        coin, die = jax.random.split(turn.key)
        return lax.cond(
            jax.random.uniform(coin) < self.epsilon,
            lambda: jax.random.randint(die, (), 0, self.arms),
            lambda: jnp.argmax(state[1]),
        )

    def update(self, state, arm, reward, turn):
        n, means = state
        return n.at[arm].add(1), means.at[arm].add((reward - means[arm]) / (n[arm] + 1))
