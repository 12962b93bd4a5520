"""A decision in words and in a table."""

import textwrap
from collections.abc import Hashable, Sequence
from typing import Any

from .._base.shares import any_answer_is_right
from .._base.text import harmless
from .evidence import Flip
from .report import ArmSummary, Decision

_MOST_NAMES = 5
_MOST_LEVEL_COLUMNS = 12
_LINE = 100


def quantile_name(tau: float) -> str:
    return "median" if tau == 0.5 else f"{tau:.10g}-quantile"


def confidence(delta: float) -> str:
    return f"{100 * (1 - delta):.12g}%" if delta > 1e-9 else f"1 − {delta:g}"


def _names(names: Sequence[Hashable]) -> str:
    shown = list(map(str, names[:_MOST_NAMES]))
    last = f"{len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else shown.pop()
    return f"{', '.join(shown)} and {last}" if shown else last


def _level(level: Any) -> str:
    return f'"{level}"' if isinstance(level, str) else str(level)


def explanation(
    arms: Sequence[ArmSummary],
    best: Sequence[Hashable],
    certified: Sequence[Hashable],
    tau: float,
    epsilon: float,
    delta: float,
) -> str:
    if len(arms) == 1:
        return f"{arms[0].name} is the only arm, so it is certified without any comparison."
    if any_answer_is_right(len(arms), tau, epsilon):
        return "Every arm is certified, whatever the data, because tau + epsilon is over 1; lower epsilon."
    if not best:
        lead = "The scale has one level" if certified else "there are no ratings"
    else:
        level = next(arm.quantile for arm in arms if arm.name == best[0])
        lead = (
            f"{_names(best)} {'has' if len(best) == 1 else 'tie for'} the best {quantile_name(tau)} ({level})"
        )
    if not certified:
        return f"Not enough data yet: {lead}, and no arm is certified with {confidence(delta)} confidence."
    verb, whose = ("is", "its") if len(certified) == 1 else ("are", "each one's")
    subject = f"{lead} and" if list(certified) == list(best) else f"{lead}; {_names(certified)}"
    return (
        f"{subject} {verb} certified: with "
        f"{confidence(delta)} confidence, no arm's true {quantile_name(tau)} is better than {whose} "
        f"{quantile_name(tau + epsilon)}."
    )


def flip_cautions(flips: Sequence[tuple[ArmSummary, Flip]], levels: Sequence[Any], tau: float) -> list[str]:
    cautions = []
    for arm, flip in flips[:_MOST_NAMES]:
        edge, more = (_level(levels[at]) for at in (min(flip.level, levels.index(arm.quantile)), flip.level))
        cautions.append(
            f"The {quantile_name(tau)} of {arm.name} could flip: {flip.share:.1%} of its ratings are "
            f"{edge} or worse, which is near {100 * tau:.10g}%, and {flip.ratings:,} more at {more} would "
            "move it there."
        )
    if rest := [arm.name for arm, _ in flips[_MOST_NAMES:]]:
        cautions.append(f"The {quantile_name(tau)} could also flip for {_names(rest)}.")
    return cautions


def paragraphs(decision: Decision) -> list[str]:
    """What follows the table."""
    texts = [decision.explanation, *decision.cautions]
    if decision.next and decision.certified:
        texts.append("No more samples are needed, so the next ones go to what is certified.")
    return [
        textwrap.fill(harmless(text), _LINE, break_long_words=False, break_on_hyphens=False) for text in texts
    ]


def table(decision: Decision) -> list[list[str]]:
    """A row of headings, then a row for each arm."""
    # On a long scale, a column for each level would be unreadable.
    levels = decision.levels if len(decision.levels) <= _MOST_LEVEL_COLUMNS else []
    interval = f"{confidence(decision.delta)} interval"
    rows: list[list[Any]] = [["arm", *levels, "ratings", quantile_name(decision.tau), interval, "verdict"]]
    for arm in decision.arms:
        verdicts = [word for word in ("best", "certified") if arm.name in getattr(decision, word)]
        lower, upper = ("unbounded" if bound is None else bound for bound in (arm.lower, arm.upper))
        counts = [f"{count:,}" for count in [*arm.counts[: len(levels)], sum(arm.counts)]]
        quantile = arm.quantile if any(arm.counts) else "-"
        rows.append([arm.name, *counts, quantile, f"{lower} to {upper}", ", ".join(verdicts)])
    if decision.next:
        for row, cell in zip(
            rows, ["next", *(f"{count:,}" for count in decision.next.values())], strict=True
        ):
            row.append(cell)
    return [list(map(harmless, row)) for row in rows]
