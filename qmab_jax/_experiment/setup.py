"""What an experiment starts from, and its form in the first line of a log."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from .._base import checks
from .._base.scales import Ordinal, Real, Scale, check_scale
from .._base.schema import parsed, plain
from .._policies.base import Policy
from .._policies.grid import require_policy
from .._policies.registry import POLICIES
from .history import Count
from .outcomes import Arms, Outcomes, existing_counts

FORMAT = "qmab-experiment"
VERSION = 2  # It adds a control arm and the time of each `ask`. A log with neither is written as version 1.


class Control(msgspec.Struct, frozen=True):
    """An arm that gets at least a share of the tickets."""

    arm: Any
    share: float

    def due(self, issued: int, count: int) -> np.ndarray:
        """Which of the next tickets are kept for it, spread evenly.

        >>> Control("old", 0.4).due(0, 10).nonzero()[0].tolist()
        [0, 2, 5, 7]
        """
        return np.diff(np.ceil(np.round(self.share * np.arange(issued, issued + count + 1), 6))) > 0


class _StoredPolicy(msgspec.Struct):
    name: str
    parameters: dict[str, Any]
    custom: bool = False


class _Header(msgspec.Struct):
    policy: _StoredPolicy
    arms: list[Any]
    scale: dict[str, Any]
    seed: int
    counts: list[tuple[Any, Any, int]]
    control: Control | None = None


@dataclass(frozen=True)
class Setup:
    policy: Policy
    arms: Arms
    scale: Scale
    seed: int
    counts: list[Count]
    control: Control | None
    dated: bool  # Whether the log says when tickets were issued.

    @classmethod
    def of(
        cls,
        policy: Any,
        arms: Any,
        scale: Any,
        seed: Any,
        counts: Any,
        control: Any = None,
        share: Any = None,
        dated: bool = False,
    ) -> "Setup":
        policy, arms, scale = require_policy(policy), Arms(arms), check_scale(scale)
        if control is not None:
            share = (
                1 / len(arms) if share is None else checks.number("the control's share", share, 0, 1, "[)")
            )
            control, dated = Control(arms.names[arms.position(control)], share), True
        elif share is not None:
            raise ValueError("a share for the control was given, but no control arm")
        counts = existing_counts(counts, arms, Outcomes(scale))
        return cls(policy, arms, scale, checks.seed(seed), counts, control, dated)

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
            "version": VERSION if self.dated else 1,
            "policy": _described(self.policy),
            "arms": names,
            "scale": scale,
            "seed": self.seed,
            "counts": [[names[arm], outcomes.outcome(reward), count] for arm, reward, count in self.counts],
            **({} if self.control is None else {"control": msgspec.structs.asdict(self.control)}),
        }

    @classmethod
    def from_header(cls, header: Any, policy: Policy | None) -> "Setup":
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise ValueError("this is not an experiment's log")
        if (version := header.get("version")) not in (1, VERSION):
            raise ValueError(
                f"the log has format version {version!r}, and this release reads up to version {VERSION}; "
                "upgrade qmab_jax"
            )
        stored = parsed({key: header[key] for key in _Header.__struct_fields__ if key in header}, _Header)
        counts: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
        for arm, outcome, count in stored.counts:
            counts[arm][outcome] += count
        scale = (Ordinal if "levels" in stored.scale else Real)(**stored.scale)
        control, share = (stored.control.arm, stored.control.share) if stored.control else (None, None)
        policy = _policy(stored.policy, policy)
        return cls.of(policy, stored.arms, scale, stored.seed, counts, control, share, dated=version > 1)


def require_storable(labels: Iterable[Hashable]) -> None:
    """Refuse a label that would come back from JSON as something else."""
    for label in labels:
        if type(label) not in (str, int, float, bool, type(None)) or label in (math.inf, -math.inf):
            raise TypeError(f"in a log, arms and levels must be text or finite numbers, got {label!r}")


def _described(value: Any) -> Any:
    """A policy by its name and arguments, and anything else that JSON cannot hold by its type."""
    kind = type(value)
    if not isinstance(value, Policy):
        return kind.__name__
    own = {} if POLICIES.get(kind.__name__) is kind else {"custom": True}
    parameters = plain(value._parameters(), _described, nonfinite=lambda text: str(float(text)))
    return {"name": kind.__name__, "parameters": parameters, **own}


def _policy(stored: _StoredPolicy, given: Policy | None) -> Policy:
    """A log never names code to import, so a user's own policy must be given again."""
    call = f"{stored.name}({', '.join(f'{key}={value!r}' for key, value in stored.parameters.items())})"
    if not stored.custom:
        built = POLICIES[checks.one_of("policy", stored.name, POLICIES)](**stored.parameters)
        if given is None or given == built:
            return built
    elif given is None:
        raise ValueError(f"the log was made with a policy of your own; pass policy={call}")
    elif _StoredPolicy(**_described(require_policy(given))) == stored:
        return given
    raise ValueError(f"the log was made with {call}, not with {given!r}")
