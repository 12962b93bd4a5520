"""From ratings at hand to a decision."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._base import checks
from .._ratings import Ratings, ratings_from_counts, read_ratings
from . import wording
from .evidence import MAX_RATINGS_AN_ARM, Evidence
from .report import ArmSummary, Decision

MAX_BATCH = 1_000_000


def decide(
    ratings: Any,
    *,
    tau: float = 0.5,
    epsilon: float = 0.05,
    delta: float = 0.05,
    next: int = 0,
    arm: str | Sequence[str] | None = None,
    outcome: str | None = None,
    count: str | None = None,
    levels: Iterable[Any] | None = None,
    lower_is_better: bool = False,
    missing: str | Sequence[str] | None = None,
    wide: str | None = None,
) -> Decision:
    """Which arm has the best τ-quantile, whether that is certain enough, and what to sample next.

    The intervals hold for all arms at once with probability 1 − δ, however often you look, and so do the
    certificates. They are QLUCB's: a certified arm's (τ + ε)-quantile is at least every arm's τ-quantile.

    Args:
        ratings: The path of a CSV, TSV or xlsx file; a DataFrame laid out like one; or counts, as
            `{arm: [a count for each level]}`, `{arm: {level: count}}`, an array `[arms, levels]`
            or a crosstab.
        tau: The quantile that arms are judged by.
        epsilon: The tolerance, as a share of ratings.
        delta: The greatest allowed chance of a wrong answer.
        next: How many further samples to spread over the arms.
        arm: The column that names the arm, or several that do so together.
        outcome: The column of ratings.
        count: A column that says how many ratings each row stands for.
        levels: The scale, worst first. Without it, better and worse levels than those seen are allowed for.
        lower_is_better: Whether small numbers are good.
        missing: Further text that means no rating.
        wide: A pattern with `*` and `?`. Each column that matches is an arm.

    >>> found = decide({"old": [30, 50, 20], "new": [5, 15, 80]}, levels=["bad", "fair", "good"])
    >>> found.certified, found.arms[0].quantile
    (['new'], 'fair')
    """
    check_question(tau, epsilon, delta, next)  # Before a long read.
    columns: dict[str, Any] = {
        "arm": arm,
        "outcome": outcome,
        "count": count,
        "missing": missing,
        "wide": wide,
    }
    given = [name for name, value in columns.items() if value is not None]
    lower_is_better = checks.flag("lower_is_better", lower_is_better)
    if isinstance(ratings, str | os.PathLike) or (
        hasattr(ratings, "columns") and (given or not _is_crosstab(ratings))
    ):
        read = read_ratings(ratings, levels=levels, lower_is_better=lower_is_better, **columns)
    elif not isinstance(ratings, Iterable):
        raise TypeError(f"ratings must be a path, a DataFrame or a table of counts, got {ratings!r}")
    elif given:
        raise ValueError(f"{given[0]}={columns[given[0]]!r} applies to a file or a DataFrame, not to counts")
    else:
        read = ratings_from_counts(ratings, levels=levels, lower_is_better=lower_is_better)
    return decision_for(read, tau, epsilon, delta, next)


def _is_crosstab(frame: Any) -> bool:
    """Whether a DataFrame has its arms in its index, and nothing but numbers under named levels."""
    if not hasattr(frame, "index") or any(getattr(dtype, "kind", "O") not in "iuf" for dtype in frame.dtypes):
        return False
    return frame.columns.name is not None or frame.index.inferred_type in ("string", "categorical")


def check_question(tau: Any, epsilon: Any, delta: Any, samples: Any) -> tuple[float, float, float, int]:
    samples = checks.integer("next", samples, 0, MAX_BATCH)
    return checks.tau(tau), checks.epsilon(epsilon), checks.delta(delta), samples


def decision_for(ratings: Ratings, tau: float, epsilon: float, delta: float, samples: int = 0) -> Decision:
    tau, epsilon, delta, samples = check_question(tau, epsilon, delta, samples)
    counts, levels = ratings.counts, list(ratings.levels)
    checks.integer("the number of an arm's ratings", int(counts.sum(axis=1).max()), 0, MAX_RATINGS_AN_ARM)
    evidence = Evidence(counts, ratings.declared, tau, epsilon, delta)

    def labels(positions: np.ndarray) -> list[Any]:
        return [levels[position] if 0 <= position < len(levels) else None for position in positions]

    bounds = map(labels, (evidence.quantiles, evidence.lower, evidence.upper))
    arms = [ArmSummary(*row) for row in zip(ratings.arms, counts.tolist(), *bounds, strict=True)]
    best, certified = (
        [arms[at].name for at in np.flatnonzero(mask)] for mask in (evidence.best, evidence.certified)
    )
    best_first = np.argsort(-evidence.quantiles, kind="stable")
    flips = [(arms[at], flip) for at in best_first if (flip := evidence.flip(at))]
    cautions = wording.flip_cautions(flips, levels, tau)
    if not (ratings.declared or certified) and any(None in (arm.lower, arm.upper) for arm in arms):
        cautions.append(
            "No levels were declared, so better and worse ones than those seen are allowed for. "
            "If the scale has ends, declare it."
        )
    shares = _spread(ratings, evidence, tau, epsilon, delta, samples).tolist() if samples else []
    return Decision(
        levels=levels,
        skipped=ratings.skipped,
        best=best,
        arms=arms,
        certified=certified,
        next=dict(zip(ratings.arms, shares, strict=False)),
        tau=tau,
        epsilon=epsilon,
        delta=delta,
        explanation=wording.explanation(arms, best, certified, tau, epsilon, delta),
        cautions=cautions,
        notes=ratings.remarks(),
    )


def _spread(
    ratings: Ratings, evidence: Evidence, tau: float, epsilon: float, delta: float, samples: int
) -> np.ndarray:
    if not evidence.certified.any():
        from .next_samples import next_samples  # The only part of a decision that needs the engine.

        return next_samples(ratings.counts, ratings.declared, tau, epsilon, delta, samples)
    # Like an experiment that has stopped, it goes on with its answer.
    in_turn = np.resize(np.flatnonzero(evidence.certified), samples)
    return np.bincount(in_turn, minlength=len(ratings.arms))
