"""What an experiment starts from, and its form in the first line of a log."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from .._base import checks
from .._base.scales import Ordinal, Real, Scale, check_scale
from .._policies.base import Policy
from .._policies.grid import require_policy
from .._policies.registry import POLICIES
from .history import Count
from .outcomes import Arms, Outcomes, existing_counts

FORMAT = "qmab-experiment"
VERSION = 1


@dataclass(frozen=True)
class Setup:
    policy: Policy
    arms: Arms
    scale: Scale
    seed: int
    counts: list[Count]

    @classmethod
    def of(cls, policy: Any, arms: Any, scale: Any, seed: Any, counts: Any) -> "Setup":
        policy, arms, scale = require_policy(policy), Arms(arms), check_scale(scale)
        return cls(policy, arms, scale, checks.seed(seed), existing_counts(counts, arms, Outcomes(scale)))

    def header(self) -> dict[str, Any]:
        names, outcomes = self.arms.names, Outcomes(self.scale)
        require_storable(names)
        scale: dict[str, Any]
        if isinstance(self.scale, Ordinal):
            require_storable(self.scale.levels)
            scale = {"levels": self.scale.levels, "values": self.scale.values}
        else:
            scale = {end: bound for end, bound in vars(self.scale).items() if math.isfinite(bound)}
        return {
            "format": FORMAT,
            "version": VERSION,
            "policy": _described(self.policy),
            "arms": names,
            "scale": scale,
            "seed": self.seed,
            "counts": [[names[arm], outcomes.outcome(reward), count] for arm, reward, count in self.counts],
        }

    @classmethod
    def from_header(cls, header: Any, policy: Policy | None) -> "Setup":
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise ValueError("this is not an experiment's log")
        if header["version"] != VERSION:
            raise ValueError(
                f"the log has format version {header['version']!r}, and this release reads version "
                f"{VERSION}; upgrade qmab_jax"
            )
        counts: dict[Hashable, dict[Hashable, int]] = {}
        for arm, outcome, count in header["counts"]:
            row = counts.setdefault(arm, {})
            row[outcome] = row.get(outcome, 0) + count
        scale = (Ordinal if "levels" in header["scale"] else Real)(**header["scale"])
        return cls.of(_policy(header["policy"], policy), header["arms"], scale, header["seed"], counts)


def require_storable(labels: Iterable[Hashable]) -> None:
    """Refuse a label that would come back from JSON as something else."""
    for label in labels:
        if type(label) not in (str, int, float, bool, type(None)) or label in (math.inf, -math.inf):
            raise TypeError(f"in a log, arms and levels must be text or finite numbers, got {label!r}")


def _described(policy: Policy) -> dict[str, Any]:
    kind = type(policy)
    own = {} if POLICIES.get(kind.__name__) is kind else {"custom": True}
    return {"name": kind.__name__, "parameters": _plain(policy._parameters()), **own}


def _plain(value: Any) -> Any:
    if isinstance(value, Policy):
        return _described(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float | None) else type(value).__name__


def _policy(stored: dict[str, Any], given: Policy | None) -> Policy:
    """A log never names code to import, so a user's own policy must be given again."""
    name, parameters = stored["name"], stored["parameters"]
    call = f"{name}({', '.join(f'{key}={value!r}' for key, value in dict(parameters).items())})"
    if not stored.get("custom"):
        built = POLICIES[checks.one_of("policy", name, POLICIES)](**parameters)
        if given is None or given == built:
            return built
    elif given is None:
        raise ValueError(f"the log was made with a policy of your own; pass policy={call}")
    elif _described(require_policy(given)) == stored:
        return given
    raise ValueError(f"the log was made with {call}, not with {given!r}")
