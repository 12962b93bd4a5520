"""From a study's [[policy]] tables to one table for each point of their grids."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

from .._base import checks
from .._policies.base import Policy
from .._policies.grid import grid
from .._policies.registry import POLICIES
from .entries import Table, check_keys, label_of, located, plain
from .limits import MOST_PARTS, require_within


def policy_of(table: Table) -> Policy:
    return POLICIES[table["name"]](**{key: value for key, value in table.items() if key != "name"})


def read_policies(tables: Sequence[Mapping[str, Any]]) -> tuple[Table, ...]:
    """Every point once, in an order that does not depend on the study's."""
    given = [{key: plain(value) for key, value in table.items()} for table in tables]
    points = sum(
        math.prod(len(value) for value in table.values() if isinstance(value, list | tuple | range))
        for table in given
    )
    require_within(MOST_PARTS, points, "grid points", "use smaller grids")
    found: dict[str, Policy] = {}
    for number, table in enumerate(given, start=1):
        with located(f"[[policy]] {number}"):
            found |= {label_of(_table_of(policy)): policy for policy in _points(table)}
    ordered = sorted(found.values(), key=lambda one: (type(one).__name__, *one._parameters().values()))
    return tuple(map(_table_of, ordered))


def _fields(kind: type[Policy]) -> dict[str, Any]:
    return {field.name: field.default for field in dataclasses.fields(kind) if field.init}


def _points(table: Table) -> tuple[Policy, ...]:
    if "name" not in table:
        check_keys("key", table, ["name", *{key: 0 for kind in POLICIES.values() for key in _fields(kind)}])
        raise ValueError(f"it needs a name: one of {', '.join(POLICIES)}")
    kind = POLICIES[checks.one_of("policy", table["name"], POLICIES)]
    check_keys(f"{kind.__name__} key", table, ["name", *_fields(kind)])
    for key, default in _fields(kind).items():
        if default is dataclasses.MISSING and key not in table:
            raise ValueError(f"{kind.__name__} needs its own {key}")
        if isinstance(table.get(key), Mapping):
            raise TypeError(f"{key} must be a value or a list of values, got {table[key]!r}")
    return grid(kind, **{key: value for key, value in table.items() if key != "name"}).policies


def _table_of(policy: Policy) -> Table:
    """Defaults are left out, so that a policy stays the same one when a release gives it a new argument."""
    defaults = _fields(type(policy))
    changed = {key: value for key, value in policy._parameters().items() if value != defaults[key]}
    return {"name": type(policy).__name__, **changed}
