"""`simulate` and `identify`."""

import contextlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from .._bandits.base import Bandit, require_bandit
from .._base import checks
from .._base.memory import require_memory
from .._engine.job import Job
from .._engine.pool import Progress, local_devices, play, progress_bar
from .._engine.steps import check_pulls, recorded_steps
from .._policies.grid import Grid, as_grid
from .._protocol.policy import Policy
from .datasets import check_axis_names, labelled, provenance, truth_of_runs
from .scores import Scorer


def simulate(
    policy: Policy | Grid,
    bandit: Bandit,
    *,
    horizon: int,
    runs: int = 100,
    seed: int = 0,
    record: int | Iterable[int] = 64,
) -> xr.Dataset:
    """Play `horizon` pulls in each run, and give the cumulative `pulls(run, step, arm)`.

    `record` is a number of log-spaced steps or a list of steps; the last is `horizon`. A policy that has
    stopped keeps pulling its answer. Run r depends only on `seed` and r.

    >>> from qmab_jax import QUCB, Bernoulli
    >>> dict(simulate(QUCB(tau=0.5), Bernoulli([0.3, 0.7]), horizon=1_000, runs=10).pulls.sizes)
    {'run': 10, 'step': 64, 'arm': 2}
    """
    grid, bandit = as_grid(policy), require_bandit(bandit)
    steps = recorded_steps(record, check_pulls("horizon", horizon, len(bandit.arms)))
    return run(
        grid, bandit, steps, range(checks.integer("runs", runs, low=1)), checks.seed(seed), identifying=False
    )


def identify(
    policy: Policy | Grid, bandit: Bandit, *, budget: int, runs: int = 100, seed: int = 0
) -> xr.Dataset:
    """Play each run until the policy stops, or has made `budget` pulls.

    Gives `best(run)`, an arm's position, with `samples(run)`, `stopped(run)` and `pulls(run, arm)`. Where
    `stopped` is false the run hit its budget, and `best` is only its leader so far.

    >>> from qmab_jax import QLUCB, Bernoulli
    >>> found = identify(QLUCB(0.5, 0.05, 0.05), Bernoulli([0.2, 0.8]), budget=10_000, runs=3)
    >>> found.best.values.tolist(), bool(found.stopped.all())
    ([1, 1, 1], True)
    """
    grid, bandit = as_grid(policy), require_bandit(bandit)
    steps = np.array([check_pulls("budget", budget, len(bandit.arms))])
    return run(
        grid, bandit, steps, range(checks.integer("runs", runs, low=1)), checks.seed(seed), identifying=True
    )


def plan_jobs(
    grid: Grid, bandit: Bandit, steps: np.ndarray, runs: range, seed: int, identifying: bool
) -> list[Job]:
    """Check everything that can be checked before compiling."""
    check_axis_names(grid)
    if bandit._problems is not None and len(runs) > bandit._problems:
        raise ValueError(
            f"runs is {len(runs)}, but the bandit holds a problem for each of only {bandit._problems} runs"
        )
    size = len(grid.policies) * len(runs) * (4 * len(steps) * len(bandit.arms) + 24)
    require_memory("the result", size, "use fewer runs or recorded steps")
    for policy in grid.policies if identifying else ():
        policy.check_budget(int(steps[-1]))
    device = local_devices()[0]
    return [Job(policy, bandit, steps, runs, seed, identifying, device) for policy in grid.policies]


def run(
    grid: Grid,
    bandit: Bandit,
    steps: np.ndarray,
    runs: range,
    seed: int,
    *,
    identifying: bool,
    progress: Progress | None = None,
    threads: int | None = None,
) -> xr.Dataset:
    """Any range of a call's runs. A bandit with a problem a run holds the problems of just these."""
    jobs, devices = plan_jobs(grid, bandit, steps, runs, seed, identifying), local_devices()
    arms, last = len(bandit.arms), int(steps[-1])
    shape = (arms,) if bandit._problems is None else (len(runs), arms)
    scorer = Scorer(grid.policies, truth_of_runs(bandit, len(runs)), shape, bandit.scale)
    variables = scorer.gaps()  # A goal that cannot judge these arms says so before the work is done.
    with contextlib.ExitStack() as stack:
        label, may_stop = type(grid.policies[0]).__name__, jobs[0].first_stage.player.traits.stops
        progress = progress or stack.enter_context(
            progress_bar(len(jobs) * len(runs) * last, label, may_stop)
        )
        pulls, best, answer, samples, stopped = play(jobs, devices, progress, threads)
    attrs: dict[str, Any] = {"seed": seed, **provenance(devices[0].platform)}
    if not identifying:
        variables = {"pulls": (("run", "step", "arm"), pulls), **variables}
        return labelled(variables, grid, bandit, runs, horizon=last, **attrs).assign_coords(step=steps)
    after_stopping = (np.arange(arms) == best[..., None]) * (last - samples[..., None]).astype(np.int32)
    variables = {
        "best": (("run",), best),
        "answer": (("run", "arm"), answer),
        "samples": (("run",), samples),
        "stopped": (("run",), stopped),
        "pulls": (("run", "arm"), pulls[:, :, 0] - after_stopping),
        **variables,
        **scorer.of_answers(answer),
    }
    return labelled(variables, grid, bandit, runs, max_samples=last, **attrs)
