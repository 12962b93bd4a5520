"""On recorded rewards, each policy makes the choices of its plain float64 version."""

import jax
import numpy as np
import pytest
from scipy import special, stats

import qmab_jax as qm
from tests import reference

from .replays import LENGTH, every_choice, tables, tie_orders

RUNS = 2
ROUNDING = 2e-5
BOTH = ["finite", "continuous"]


def slow(*values):
    """A case that costs a compilation of its own, and whose parts the default cases cover."""
    return pytest.param(*values, marks=pytest.mark.slow)


MAINLY_FINITE = ["finite", slow("continuous")]


def assert_takes_the_best_score(policy, table, scores_of, horizon=200):
    """`scores_of(pulls)` rates the arms. Those with the same pulls and score must go by the run's order."""
    arms = len(table.rewards)
    before, chosen = every_choice(policy, table, horizon, RUNS)
    assert (chosen[:, :arms] == np.arange(arms)).all()
    for run, order in enumerate(tie_orders(0, RUNS, arms)):
        for pulls, arm in zip(before[run, arms:], chosen[run, arms:], strict=True):
            scores = scores_of(pulls)
            where = f"{policy} chose {arm} after {pulls} in run {run}, against the scores {scores}"
            assert scores[arm] >= scores.max() - ROUNDING * max(1, abs(scores.max())), where
            if not isinstance(policy, qm.FractionalMoments):  # Its sums round by the order of arrival.
                assert order[arm] == order[(scores == scores[arm]) & (pulls == pulls[arm])].min(), where


@pytest.mark.parametrize("kind", [*BOTH, "wide"])
@pytest.mark.parametrize(("tau", "alpha"), [(0.5, 2), (0.1, 0.3), (0.8, 0.05)])
def test_qucb(kind, tau, alpha):
    for table in tables(kind):
        assert_takes_the_best_score(
            qm.QUCB(tau, alpha),
            table,
            lambda n, t=table: reference.qucb_scores(t.seen(n), t.ends, tau, alpha),
        )


@pytest.mark.parametrize("kind", MAINLY_FINITE)
@pytest.mark.parametrize("tau", [0.1, 0.25, 0.5, 0.9])
def test_klqucb(kind, tau):
    for table in tables(kind):
        assert_takes_the_best_score(
            qm.KLQUCB(tau), table, lambda n, t=table: reference.klqucb_scores(t.seen(n), t.ends, tau)
        )


@pytest.mark.parametrize(
    ("tau", "arm_pulls", "t"), [(0.5, 4, 16), (0.5, 5, 32), (0.5, 7, 128), (0.25, 3, 64)]
)
def test_klqucb_counts_equality_as_ruling_out(tau, arm_pulls, t):
    """With F = 1, n kl(F, tau) = ln t exactly. The target is then the middle level, and not the top."""
    agent = qm.bind(qm.KLQUCB(tau), 2, qm.Ordinal(range(3)))
    samples = [np.zeros(arm_pulls, int), np.ones(t - arm_pulls, int)]
    state = agent.init(jax.random.key(0))
    for arm, rewards in enumerate(samples):
        for reward in rewards:
            state = agent.update(state, arm, reward)
    assert reference.klqucb_scores(samples, (0, 2), tau).argmax() == 1
    assert agent.select(state).tolist() == [False, True]


@pytest.mark.parametrize("kind", BOTH)
def test_ucb1(kind):
    for table in tables(kind):
        assert_takes_the_best_score(
            qm.UCB1(), table, lambda n, t=table: reference.ucb1_scores(t.seen(n, True))
        )


def test_greedy():
    for table in tables("finite"):
        policy = qm.EpsilonGreedy(0)
        assert_takes_the_best_score(policy, table, lambda n, t=table: reference.mean_scores(t.seen(n, True)))


@pytest.mark.parametrize("kind", [*BOTH, slow("wide")])
@pytest.mark.parametrize("beta", [0, 0.85, 2])
def test_greedy_fractional_moments(kind, beta):
    def scores_of(table, pulls):
        scores = reference.fractional_log_preferences(table.seen(pulls, valued=True), beta)
        return scores if np.isfinite(scores).any() else np.zeros_like(scores)

    for table in tables(kind):
        policy = qm.FractionalMoments(beta, greedy=True)
        horizon = 300 if kind != "continuous" else 100  # The reference is quadratic in distinct rewards.
        assert_takes_the_best_score(policy, table, lambda n, t=table: scores_of(t, n), horizon)


@pytest.mark.parametrize("beta", [0, 0.85])
def test_optimistic_fractional_moments(beta):
    for table in tables("finite"):
        assert_takes_the_best_score(
            qm.FractionalMoments(beta, greedy=True, optimistic=True),
            table,
            lambda n, t=table: reference.optimistic_log_preferences(
                t.seen(n), np.array(t.scale.values), beta
            ),
        )


def assert_draws_with(policy, table, shares_of, steps=8, runs=2048, inflation=1):
    """Runs with the same pulls have seen the same rewards, so their next arms are a multinomial sample."""
    arms = len(table.rewards)
    before, chosen = every_choice(policy, table, arms + steps, runs)
    states, group = np.unique(before.reshape(-1, arms), axis=0, return_inverse=True)
    counts = np.zeros(states.shape)
    np.add.at(counts, (group.ravel(), chosen.ravel()), 1)
    misfit = freedom = tested = 0
    for pulls, seen in zip(states, counts, strict=True):
        sweeping = pulls.min() == 0 and not isinstance(policy, qm.QuantileThompson)
        if sweeping or seen.sum() < 100 or (shares := shares_of(pulls)) is None:
            continue
        expected = shares * seen.sum()
        rare = expected < 10
        assert stats.poisson.sf(seen[rare].sum() - 1, expected[rare].sum()) > 1e-7, (pulls, seen, expected)
        misfit += ((seen - expected)[~rare] ** 2 / expected[~rare]).sum()
        freedom += (~rare).sum() - (not rare.any())
        tested += seen.sum()
    assert tested >= runs or isinstance(policy, qm.EpsilonGreedy)
    assert misfit <= inflation * stats.chi2.isf(1e-6, max(freedom, 1)), (misfit, freedom)
    return tested


@pytest.mark.parametrize("kind", [*MAINLY_FINITE, "wide"])
def test_softmax(kind):
    for table in tables(kind):
        assert_draws_with(
            qm.Softmax(0.4), table, lambda n, t=table: reference.softmax_probabilities(t.seen(n, True), 0.4)
        )


@pytest.mark.parametrize("kind", MAINLY_FINITE)
def test_epsilon_greedy(kind):
    def shares_of(table, pulls):
        shares = reference.epsilon_greedy_probabilities(table.seen(pulls, valued=True), 0.3)
        return shares if shares.max() > 0.7 else None  # A run's earlier choices betray how it breaks ties.

    policy = qm.EpsilonGreedy(0.3)
    tested = [assert_draws_with(policy, table, lambda n, t=table: shares_of(t, n)) for table in tables(kind)]
    assert sum(tested) > 10_000


@pytest.mark.parametrize("kind", MAINLY_FINITE)
@pytest.mark.parametrize("beta", [0, 0.85])
def test_probabilistic_fractional_moments(kind, beta):
    def shares_of(table, pulls):
        logs = reference.fractional_log_preferences(table.seen(pulls, valued=True), beta)
        return special.softmax(logs if np.isfinite(logs).any() else np.zeros_like(logs))

    for table in tables(kind):
        assert_draws_with(qm.FractionalMoments(beta), table, lambda n, t=table: shares_of(t, n), steps=12)


def test_probabilistic_optimistic_fractional_moments():
    def shares_of(table, pulls):
        values = np.array(table.scale.values)
        return special.softmax(reference.optimistic_log_preferences(table.seen(pulls), values, 0.85))

    for table in tables("finite"):
        assert_draws_with(qm.FractionalMoments(optimistic=True), table, lambda n, t=table: shares_of(t, n))


@pytest.mark.parametrize(("tau", "prior"), [(0.5, 0.2), (0.9, 0.2), (0.6, 2)])
def test_thompson(tau, prior):
    table, rng = tables("finite")[1], np.random.default_rng(0)

    def shares_of(pulls):
        shares = reference.thompson_choice_shares(table.seen(pulls), 5, tau, prior, 20_000, rng)
        return np.maximum(shares, 1e-4)

    # The reference is itself a sample, of at least ten times the size.
    assert_draws_with(qm.QuantileThompson(tau, prior), table, shares_of, steps=3, inflation=1.1)


def with_its_last_round(found):
    """The engine counts the first pulls of a round that the budget cuts, so that it spends all of it."""
    pulls = found.pulls + np.isin(np.arange(len(found.pulls)), found.cut_short)
    return found.best, pulls.sum(), found.stopped, pulls


def assert_identifies_alike(policy, kind, rule, budgets=(LENGTH, 50, 203)):
    """`rule(table, budget, order)` is the reference. The short budgets end inside a round."""
    stops = 0
    for table in tables(kind):
        orders = tie_orders(0, RUNS, len(table.rewards))
        steps = sorted(budgets)
        played = qm.simulate(policy, table.bandit, horizon=LENGTH, runs=RUNS, record=steps).pulls.values
        found = qm.identify(policy, table.bandit, budget=LENGTH, runs=RUNS)
        for run, order in enumerate(orders):
            for step, budget in enumerate(steps):
                best, samples, stopped, pulls = with_its_last_round(rule(table, budget, order))
                after_stopping = (budget - samples) * (np.arange(len(pulls)) == best)
                assert played[run, step].tolist() == (pulls + after_stopping).tolist(), (run, budget)
            mine = found.isel(run=run)
            assert (mine.samples, mine.stopped, mine.pulls.values.tolist()) == (
                samples,
                stopped,
                pulls.tolist(),
            )
            assert mine.best == best or not stopped
            stops += stopped
    assert stops > 0


@pytest.mark.parametrize(
    ("kind", "stop"),
    [("finite", "paper"), ("finite", "rivals"), ("continuous", "rivals"), slow("continuous", "paper")],
)
@pytest.mark.parametrize("targets", [(0.5, 0.15, 0.1), (0.2, 0.3, 0.5), (0.7, 0.3, 0.05)])
def test_qpac(kind, stop, targets):
    assert_identifies_alike(
        qm.QPAC(*targets, stop), kind, lambda t, *run: reference.qpac(t.rewards, t.ends, *targets, stop, *run)
    )


@pytest.mark.parametrize(
    ("kind", "sampling"),
    [
        ("finite", "ordinal"),
        ("finite", "published"),
        ("continuous", "ordinal"),
        slow("continuous", "published"),
        slow("wide", "ordinal"),
    ],
)
@pytest.mark.parametrize(
    ("targets", "tuned_for"), [((0.5, 0.1, 0.05), 100), ((0.1, 0.05, 0.3), 1000), ((0.9, 0.1, 0.05), 100)]
)
def test_qlucb(kind, sampling, targets, tuned_for):
    arguments = (*targets, sampling, tuned_for)
    assert_identifies_alike(
        qm.QLUCB(*arguments), kind, lambda t, *run: reference.qlucb(t.rewards, t.ends, *arguments, *run)
    )


@pytest.mark.parametrize("kind", MAINLY_FINITE)
@pytest.mark.parametrize("targets", [(0.1, 0.05), (0, 0.5)])
def test_successive_elimination(kind, targets):
    assert_identifies_alike(
        qm.SuccessiveElimination(*targets),
        kind,
        lambda t, *run: reference.successive_elimination(t.valued, *targets, *run),
    )


@pytest.mark.parametrize("kind", [*MAINLY_FINITE, slow("wide")])
def test_median_elimination(kind):
    """The 19 arms of the wide table are halved to 10 and 5, and then run out of budget."""
    if kind == "wide":
        (table,) = tables(kind)
        found = qm.identify(qm.MedianElimination(0.9, 0.9), table.bandit, budget=LENGTH, runs=1)
        expected = reference.median_elimination(table.valued, 0.9, 0.9, LENGTH, tie_orders(0, 1, 19)[0])
        assert found.pulls.values[0].tolist() == with_its_last_round(expected)[-1].tolist()
        assert (expected.pulls > expected.pulls.min()).sum() == 10
        return
    assert_identifies_alike(
        qm.MedianElimination(0.9, 0.3),
        kind,
        lambda t, *run: reference.median_elimination(t.valued, 0.9, 0.3, *run),
    )


@pytest.mark.parametrize("kind", [*MAINLY_FINITE, slow("wide")])
@pytest.mark.parametrize(("tau", "budget"), [(0.5, 400), (0.3, 1001), (0.9, 20)])
def test_quantile_rejects(kind, tau, budget):
    assert_identifies_alike(
        qm.QuantileRejects(tau, budget),
        kind,
        # The run's order picks the arm to drop, where the reference takes it for the arm to keep.
        lambda t, _, order: reference.quantile_rejects(t.rewards, t.ends, tau, budget, -order),
        budgets=[LENGTH],
    )
