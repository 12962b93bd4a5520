"""From a study's [[problem]] tables to problems that any machine can build without the study's files."""

import inspect
import logging
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._bandits.base import Bandit, named_rows
from .._bandits.finite import Categorical
from .._base import checks
from .._base.scales import Ordinal
from .._ratings import ReadOptions, read_ratings
from .._results.datasets import truth_variables
from ..problems import _BY_NAME
from .entries import Table, check_keys, fingerprint, label_of, located, plain

_WEIGHTS_KEYS = ("name", "weights", "arms", "levels", "values")
_READER_KEYS = ReadOptions.names()
_FILE_KEYS = ("name", "file", *_READER_KEYS, "values")
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_LONGEST_STEM = 48

log = logging.getLogger("qmab_jax")


@dataclass(frozen=True)
class Problem:
    table: Table
    seed: int  # The study's, for a random problem that names none of its own.

    @property
    def label(self) -> str:
        return self.table["name"] if "weights" in self.table else label_of(self.table)

    def bandit(self, runs: range) -> Bandit:
        """The bandit that these runs face."""
        arguments = {key: value for key, value in self.table.items() if key != "name"}
        if "weights" in arguments:
            levels = arguments.get("levels", range(len(arguments["weights"][0])))
            scale = Ordinal(levels, arguments.get("values"))
            return Categorical(arguments["weights"], scale, arguments.get("arms"))
        name = self.table["name"]
        if "per_run" in _defaults(name, self.seed):
            drawn = runs if arguments.pop("per_run", True) else None
            arguments = {"runs": drawn, "seed": self.seed, **arguments}
        return _BY_NAME[name](**arguments)

    def sizes(self) -> tuple[int, int]:
        """The number of arms, and the bytes of true distributions that each further run adds."""
        bandit = self.bandit(range(1))
        truth = truth_variables(bandit, 1).data_vars.values()
        return len(bandit.arms), sum(array.nbytes for array in truth if "run" in array.dims)


def read_problems(tables: Sequence[Mapping[str, Any]], seed: int, base: Path) -> tuple[Problem, ...]:
    """Every problem once, by label. Files are found from `base`."""
    found: dict[str, Problem] = {}
    for number, given in enumerate(tables, start=1):
        with located(f"[[problem]] {number}"):
            table = {key: plain(value) for key, value in given.items()}
            if "file" in table:
                table = _from_file(table, base)
            problem = Problem(_from_weights(table) if "weights" in table else _from_name(table, seed), seed)
            problem.bandit(range(1))
            if found.setdefault(problem.label, problem) != problem:
                raise ValueError(f"another problem is also called {problem.label!r}; give each its own name")
    return tuple(found[label] for label in sorted(found))


def file_stems(problems: Sequence[Problem]) -> list[str]:
    """A distinct name for each problem's group and plot, of ASCII letters, digits and underscores alone."""
    stems = ["_".join(re.findall(r"[A-Za-z0-9]+", one.label))[:_LONGEST_STEM] for one in problems]
    uses = Counter(map(str.lower, stems))
    return [
        stem if stem and uses[stem.lower()] == 1 else f"{stem or 'problem'}__{fingerprint(one.label)}"
        for stem, one in zip(stems, problems, strict=True)
    ]


def _defaults(name: str, seed: int) -> Table:
    defaults = {key: one.default for key, one in inspect.signature(_BY_NAME[name]).parameters.items()}
    if "runs" in defaults:
        del defaults["runs"]
        defaults |= {"seed": seed, "per_run": True}
    return defaults


def _from_name(table: Table, seed: int) -> Table:
    name = table.get("name")
    if not (isinstance(name, str) and name in _BY_NAME):
        # A misspelt `weights` or `file` is the fault then, not the name that came with it.
        named = [key for known in _BY_NAME for key in _defaults(known, seed)]
        check_keys("key", table, dict.fromkeys([*_WEIGHTS_KEYS, *_FILE_KEYS, *named]))
        if name is None:
            raise ValueError(f"it needs weights, a file, or a name: one of {', '.join(_BY_NAME)}")
    name = checks.one_of("problem", name, _BY_NAME)
    defaults = _defaults(name, seed)
    check_keys(f"{name} key", table, ["name", *defaults])
    checks.flag("per_run", table.get("per_run", True))
    Problem(table, seed).bandit(range(1))
    changed = {key: type(default)(table[key]) for key, default in defaults.items() if key in table}
    return {"name": name, **{key: value for key, value in changed.items() if value != defaults[key]}}


def _from_weights(table: Table) -> Table:
    check_keys("key", table, _WEIGHTS_KEYS)
    weights, arms = named_rows(table["weights"], table.get("arms"))
    name = table.get("name", "weights")
    if not isinstance(name, str) or not name:
        raise TypeError(f"name must be some text, got {name!r}")
    found = {"name": _storable("name", [name])[0]}
    found["weights"] = checks.finite_array("weights", weights, [2], "[arms, levels]").tolist()
    for key, labels in (("arms", arms), ("levels", table.get("levels"))):
        if labels is not None:
            found[key] = _storable(key, labels)
    if "values" in table:
        found["values"] = checks.finite_array("values", table["values"], [1], "[levels]").tolist()
    return found


def _storable(key: str, labels: Any) -> list[Any]:
    found = list(checks.labels(key, labels))
    for label in found:
        is_number = isinstance(label, int) or (isinstance(label, float) and math.isfinite(label))
        if not is_number and (not isinstance(label, str) or _UNSTORABLE.search(label)):
            raise ValueError(f"{key} holds {label!r}, but netCDF takes only plain text and finite numbers")
    return found


def _from_file(table: Table, base: Path) -> Table:
    check_keys("key", table, _FILE_KEYS)
    if not isinstance(table["file"], str | Path):
        raise TypeError(f"file must be a path, got {table['file']!r}")
    checks.flag("lower_is_better", table.get("lower_is_better", False))
    if "levels" in table:
        checks.labels("levels", table["levels"])
    path = base / Path(table["file"]).expanduser()
    ratings = read_ratings(path, **{key: table[key] for key in _READER_KEYS if key in table})
    for remark in (*ratings.remarks(), *ratings.cautions):
        log.warning("%s: %s", path.name, remark)
    kept = {key: table[key] for key in ("name", "values") if key in table}
    return {
        "name": path.stem,
        "weights": ratings.counts,
        "arms": ratings.arms,
        "levels": ratings.levels,
    } | kept
