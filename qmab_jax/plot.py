"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the axis.

`results` is one result, whose grid gives a line for each point, or a mapping from labels to results. A line
is the mean over runs, and its band that mean's 95% interval at each point.
"""

import xarray as xr
from matplotlib.axes import Axes

from ._bandits.base import Bandit
from ._base import checks
from ._plots import arms, curves
from ._plots.series import Results
from ._results import metrics

__all__ = ["accuracy", "average_reward", "cdfs", "pulls", "regret", "samples"]


def _by_mean(mean: bool, tau: float | None) -> bool:
    if checks.flag("mean", mean) and tau is not None:
        raise ValueError(f"mean=True judges arms by their means, so it takes no tau, got tau={tau!r}")
    return bool(mean)


def regret(
    results: Results,
    tau: float | None = None,
    ax: Axes | None = None,
    *,
    mean: bool = False,
    log: bool = False,
) -> Axes:
    """Quantile regret against pulls, or with `mean` the regret in the mean.

    `tau` defaults to each policy's own. `log` puts the pulls on a logarithmic axis.
    """
    if _by_mean(mean, tau):
        return curves.over_time(results, metrics.mean_regret, "Mean regret", ax, log)
    return curves.over_time(
        results, lambda one: metrics.quantile_regret(one, tau), "Quantile regret", ax, log
    )


def accuracy(
    results: Results,
    tau: float | None = None,
    ax: Axes | None = None,
    *,
    mean: bool = False,
    log: bool = False,
) -> Axes:
    """The share of the pulls so far that cost no quantile regret, or with `mean` that went to a best mean."""
    if _by_mean(mean, tau):
        return curves.over_time(results, metrics.mean_accuracy, "Share of pulls on the best mean", ax, log)
    return curves.over_time(results, lambda one: metrics.accuracy(one, tau), "Accuracy", ax, log)


def average_reward(results: Results, ax: Axes | None = None, *, log: bool = False) -> Axes:
    """The true mean of the arms pulled so far, against pulls."""
    return curves.over_time(results, metrics.average_reward, "Average reward so far", ax, log)


def samples(results: Results, against: str, ax: Axes | None = None) -> Axes:
    """The samples that `identify` took, against the parameter named `against`.

    A triangle marks a point at which some runs hit the budget, and says how many. The mean there is too low.
    """
    return curves.samples_against(results, against, ax)


def cdfs(result_or_bandit: xr.Dataset | Bandit, tau: float | None = None, ax: Axes | None = None) -> Axes:
    """The arms' true distribution functions, and a line at τ. The arm that reaches it furthest right is best.

    With a problem for each run it shows the first. Of more than ten arms it names the best seven.
    """
    return arms.cdfs(result_or_bandit, tau, ax)


def pulls(result: Results, ax: Axes | None = None) -> Axes:
    """Each arm's share of the pulls at the end. Of more than 25 arms it shows the most pulled."""
    return arms.pull_shares(result, ax)
