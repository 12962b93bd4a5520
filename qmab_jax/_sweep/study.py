"""A study, checked and in one standard form however its file was ordered."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._base import checks
from .._engine.steps import recorded_steps
from .entries import Table, check_keys, fingerprint, label_of, located, plain, tables_of
from .limits import MOST_PARTS, MOST_PULLS, MOST_STEPS, MOST_STUDY_BYTES, require_within
from .policies import read_policies
from .problems import Problem, read_problems

Source = str | os.PathLike[str] | Mapping[str, Any]

_KEYS = ("horizon", "budget", "runs", "seed", "tau", "record", "policy", "problem")


@dataclass(frozen=True)
class Part:
    """One grid point on one problem: all that a run depends on, but for its number."""

    policy: Table
    problem: Problem
    seed: int
    steps: tuple[int, ...]
    identifying: bool

    @property
    def key(self) -> str:
        return fingerprint([self.policy, self.problem.table, self.seed, self.steps, self.identifying])

    def __str__(self) -> str:
        return f"{label_of(self.policy)} on {self.problem.label}"


@dataclass(frozen=True)
class Study:
    policies: tuple[Table, ...]
    problems: tuple[Problem, ...]
    runs: int
    seed: int
    tau: float
    steps: tuple[int, ...]
    identifying: bool

    @property
    def pulls(self) -> int:
        """In identification, the most that it can take."""
        return len(self.policies) * len(self.problems) * self.runs * self.steps[-1]

    def part(self, policy: Table, problem: Problem) -> Part:
        return Part(policy, problem, self.seed, self.steps, self.identifying)

    def parts(self) -> Iterator[Part]:
        return (self.part(policy, problem) for problem in self.problems for policy in self.policies)

    def scoring(self, policy: Table) -> tuple[float, float]:
        """The τ and ε that judge a policy. The ε of one without a τ is not a share of outcomes."""
        return (policy["tau"], policy.get("epsilon", 0.0)) if "tau" in policy else (self.tau, 0.0)

    def as_table(self) -> Table:
        """The study in the form of its file, for JSON."""
        last = self.steps[-1]
        return {
            **({"budget": last} if self.identifying else {"horizon": last, "record": list(self.steps)}),
            "runs": self.runs,
            "seed": self.seed,
            "tau": self.tau,
            "policy": list(self.policies),
            "problem": [problem.table for problem in self.problems],
        }


def read_study(source: Source) -> Study:
    if isinstance(source, Mapping):
        return _checked(source, Path())
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"study must be the path of a TOML file, or a mapping, got {source!r}")
    path = Path(source).expanduser()
    with path.open("rb") as file:
        content = file.read(MOST_STUDY_BYTES + 1)
    with located(str(path)):
        require_within(MOST_STUDY_BYTES, len(content), "bytes or more", "put ratings in a file of their own")
        try:
            table = tomllib.loads(content.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"it is not TOML in UTF-8: {error}") from None
        return _checked(table, path.parent)


def _checked(table: Mapping[str, Any], base: Path) -> Study:
    check_keys("key", table, _KEYS)
    steps = _steps(table)
    runs = checks.integer("runs", table.get("runs", 100), low=1)
    seed, tau = checks.seed(table.get("seed", 0)), checks.tau(table.get("tau", 0.5))
    policies, problems = read_policies(tables_of(table, "policy")), tables_of(table, "problem")
    require_within(MOST_PARTS, len(policies) * len(problems), "grid points × problems", "split it")
    study = Study(policies, read_problems(problems, seed, base), runs, seed, tau, steps, "budget" in table)
    require_within(MOST_PULLS, study.pulls, "pulls", "use fewer runs, or a lower horizon or budget")
    return study


def _steps(table: Mapping[str, Any]) -> tuple[int, ...]:
    if ("horizon" in table) == ("budget" in table):
        raise ValueError("the study needs either a horizon, for regret, or a budget, for identification")
    if "budget" in table:
        if "record" in table:
            raise ValueError("record goes with a horizon: identification records only how each run ends")
        return (checks.integer("budget", table["budget"], low=1),)
    horizon, record = checks.integer("horizon", table["horizon"], low=1), plain(table.get("record", 64))
    listed = isinstance(record, list | tuple | range)
    count = len(record) if listed else min(checks.integer("record", record, low=1), horizon)
    require_within(MOST_STEPS, count, "recorded steps", "record fewer")
    return tuple(recorded_steps(record, horizon).tolist())
