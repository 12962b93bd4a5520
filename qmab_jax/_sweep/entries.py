"""What the tables of a study share: checked keys, labels, and errors that say where."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._base import checks

Table = dict[str, Any]


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of the message of any bad input."""
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{place}: {error}") from None


def check_keys(what: str, table: Iterable[Any], known: Iterable[str]) -> None:
    known = list(known)
    for key in table:
        checks.one_of(what, key, known)


def tables_of(study: Mapping[str, Any], key: str) -> list[Mapping[str, Any]]:
    tables = study.get(key)
    if isinstance(tables, Mapping):
        return [tables]
    if not tables:
        raise ValueError(f"the study needs at least one [[{key}]] table")
    if not isinstance(tables, list | tuple) or not all(isinstance(table, Mapping) for table in tables):
        raise TypeError(f"{key} must be a list of [[{key}]] tables, each with a name, got {tables!r}")
    return list(tables)


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's, which JSON can hold."""
    return value.tolist() if hasattr(value, "tolist") else value


def label_of(table: Table) -> str:
    """
    >>> label_of({"name": "QUCB", "tau": 0.5}), label_of({"name": "UCB1"})
    ('QUCB(tau=0.5)', 'UCB1')
    """
    arguments = ", ".join(f"{key}={value!r}" for key, value in table.items() if key != "name")
    return f"{table['name']}({arguments})" if arguments else table["name"]


def fingerprint(value: Any) -> str:
    """Stored folders are named by this, so it must never change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
