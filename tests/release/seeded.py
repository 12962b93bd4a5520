"""Seeded programs that use public names alone, so that any release can play them.

`python -m tests.release.seeded VERSION` stores the runs, after STREAM_VERSION has been raised. With a further
argument NAME, it stores those of newly added programs in a file of their own.
"""

import functools
import json
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import qmab_jax as qm

RUNS = 16
FINITE = qm.problems.random(RUNS, arms=4, levels=5, seed=1)
REAL = qm.Gaussian([0.2, 0.5, 0.3, 0.7], [0.3, 0.2, 0.1, 0.2])


class Jitter(qm.Policy):
    """Draws from every stream that a turn offers."""

    def select(self, state, turn):
        noisy = turn.highest(state.quantile(0.5) + 2 * jax.random.normal(turn.key, (self.arms,)))
        return jnp.where(turn.uniform() < 0.5, noisy, turn.draw(state.mean()))


EARNING = {
    "QUCB": qm.QUCB(0.5),
    "QuantileIMED": qm.QuantileIMED(0.5),
    "KLQUCB": qm.KLQUCB(0.5),
    "QuantileThompson": qm.QuantileThompson(0.5),
    "FractionalMoments": qm.FractionalMoments(),
    "UCB1": qm.UCB1(),
    "EpsilonGreedy": qm.EpsilonGreedy(0.1),
    "Softmax": qm.Softmax(0.2),
}
IDENTIFYING = {
    "QPAC": qm.QPAC(0.5, 0.2, 0.1),
    "QLUCB": qm.QLUCB(0.5, 0.1, 0.1),
    "ThriftyQLUCB": qm.ThriftyQLUCB(0.5, 0.1, 0.1),
    "BestShare": qm.BestShare(0.5, 0.1, 0.1),
    "TopArms": qm.TopArms(0.5, 2, 0.1, 0.1),
    "Threshold": qm.Threshold(0.9, 1, 0.05, 0.1),
    "QuantileRejects": qm.QuantileRejects(0.5, 200),
    "SuccessiveElimination": qm.SuccessiveElimination(0.3, 0.1),
    "MedianElimination": qm.MedianElimination(0.9, 0.5),
}


def simulated(policy, bandit):
    return qm.simulate(policy, bandit, horizon=256, runs=RUNS, seed=7, record=[64]).pulls.values


def identified(policy, bandit):
    found = qm.identify(policy, bandit, budget=4_000, runs=RUNS, seed=2**40 + 7)
    return np.column_stack([found.best, found.stopped, found.pulls])


def bound(policy):
    agent = qm.bind(policy, 4, FINITE.scale)

    def one_run(key):
        def step(state, reward):
            return agent.update(state, agent.select(state), reward), None

        rewards = jax.random.randint(key, (64, 4), 0, jnp.arange(2, 6))
        return agent.pulls(jax.lax.scan(step, agent.init(key), rewards)[0])

    return jax.jit(jax.vmap(one_run))(jax.random.split(jax.random.key(7), RUNS))


def live(policy):
    def one_run(seed):
        experiment, arms = qm.Experiment(policy, range(4), FINITE.scale, seed=seed), []
        for _ in range(6):
            tickets = experiment.ask(5)
            experiment.tell({ticket.id: (ticket.id * 7 + seed) % (ticket.arm + 2) for ticket in tickets})
            arms += [ticket.arm for ticket in tickets]
        return arms

    return [one_run(seed) for seed in range(RUNS)]


PROGRAMS = {
    f"{name} {scale}": functools.partial(play, policy, bandit)
    for play, policies in [(simulated, EARNING), (identified, IDENTIFYING)]
    for name, policy in policies.items()
    for scale, bandit in [("finite", FINITE), ("real", REAL)]
    if scale == "finite" or name not in ("QuantileThompson", "BestShare")  # They refuse a continuous scale.
} | {
    # On arms as far apart as those of REAL, every run would be the same.
    "MedianElimination real": lambda: identified(
        IDENTIFYING["MedianElimination"], qm.Gaussian([0.5] * 4, 0.2)
    ),
    "optimistic FractionalMoments": lambda: simulated(qm.FractionalMoments(0.85, True, True), FINITE),
    "published QLUCB": lambda: identified(qm.QLUCB(0.5, 0.1, 0.1, "published"), FINITE),
    "a user's policy": lambda: simulated(Jitter(), FINITE),
    "Bernoulli arms": lambda: simulated(qm.Softmax(0.2), qm.Bernoulli([0.3, 0.5, 0.6, 0.7])),
    "Uniform arms": lambda: simulated(qm.Softmax(0.2), qm.Uniform(0, [0.5, 0.6, 0.7, 1])),
    "many arms": lambda: simulated(qm.Softmax(0.2), qm.problems.random(arms=30, levels=2)),
    "bound Softmax": lambda: bound(qm.Softmax(0.2)),
    "bound QLUCB": lambda: bound(IDENTIFYING["QLUCB"]),
    "live QuantileThompson": lambda: live(qm.QuantileThompson(0.5)),
    "live QLUCB": lambda: live(IDENTIFYING["QLUCB"]),
    "live, a user's policy": lambda: live(Jitter()),
}


def played(name):
    """A row of whole numbers for each run."""
    return np.asarray(PROGRAMS[name](), int).reshape(RUNS, -1)


def stored_at(version):
    paths = Path(__file__).parent.glob(f"seeded-runs-{version}.*json")
    return {name: runs for path in paths for name, runs in json.loads(path.read_text()).items()}


if __name__ == "__main__":
    new = [name for name in PROGRAMS if name not in stored_at(sys.argv[1])]
    rows = [f'"{name}": {json.dumps(played(name).tolist(), separators=(",", ":"))}' for name in new]
    with Path(__file__).with_name(f"seeded-runs-{'.'.join(sys.argv[1:])}.json").open("x") as file:
        file.write("{\n" + ",\n".join(rows) + "\n}\n")
