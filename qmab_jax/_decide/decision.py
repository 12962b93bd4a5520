"""From ratings at hand to a decision."""

from typing import Any

import numpy as np

from .._base import checks
from .._ratings import Ratings, read_ratings, takes_read_options
from . import wording
from .evidence import MAX_RATINGS_AN_ARM, Evidence
from .report import ArmSummary, Decision

MAX_BATCH = 1_000_000


@takes_read_options
def decide(
    ratings: Any,
    *,
    tau: float = 0.5,
    epsilon: float = 0.05,
    delta: float = 0.05,
    next: int = 0,
    **reading: Any,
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

    >>> found = decide({"old": [30, 50, 20], "new": [5, 15, 80]}, levels=["bad", "fair", "good"])
    >>> found.certified, found.arms[0].quantile
    (['new'], 'fair')
    """
    check_question(tau, epsilon, delta, next)  # Before a long read.
    return decision_for(read_ratings(ratings, **reading), tau, epsilon, delta, next)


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
    cautions = [*ratings.cautions, *wording.flip_cautions(flips, levels, tau)]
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
