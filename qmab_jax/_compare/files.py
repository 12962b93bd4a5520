"""The picture and the datasets that a comparison leaves behind."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import plot
from .._bandits.finite import Categorical
from .._base.files import replacing
from .._results.storage import save
from .contest import Entry, Rules

PICTURE = "compare.png"


def save_all(folder: Path, bandit: Categorical, entries: list[Entry], rules: Rules) -> list[Path]:
    """Write a dataset for each policy and one picture. Gives their paths, the picture first."""
    datasets = [folder / f"{entry.name}.nc" for entry in entries]
    for entry, path in zip(entries, datasets, strict=True):
        save(entry.result, path)
    with replacing(folder / PICTURE) as scratch:
        _picture(bandit, entries, rules).savefig(scratch, format="png", dpi=110)
    return [folder / PICTURE, *datasets]


def _picture(bandit: Categorical, entries: list[Entry], rules: Rules) -> Figure:
    earning = {entry.name: entry.result for entry in entries if not entry.identifies}
    identifying = [entry for entry in entries if entry.identifies]
    panels = 1 + bool(earning) + bool(identifying)
    figure = Figure(figsize=(5 * panels, 4.2), layout="constrained")
    axes = iter(figure.subplots(1, panels, squeeze=False)[0])
    plot.cdfs(bandit, rules.tau, next(axes)).set_title("The ratings")
    if earning:
        plot.regret(earning, rules.tau, next(axes)).set_title("Regret while learning")
    if identifying:
        _samples_bars(identifying, next(axes))
    return figure


def _samples_bars(entries: list[Entry], ax: Axes) -> None:
    bars = ax.barh([entry.name for entry in entries], [entry.mean for entry in entries], 0.5, color="0.55")
    labels = [f"{entry.mean:,.0f}{' or more' if entry.unfinished else ''}" for entry in entries]
    ax.bar_label(bars, labels, padding=4)
    ax.set_xlim(0, 1.45 * max(1, *(entry.mean for entry in entries)))
    ax.set_ylim(len(entries) - 0.3, -0.7)
    ax.locator_params(axis="x", nbins=4)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel="Mean samples", title="Samples to name a best arm")
