"""Grids of hyperparameters."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

from .._base import checks
from .._protocol.policy import Policy


@dataclasses.dataclass(frozen=True)
class Grid:
    """The policies at every combination of the axes' values, the last axis varying fastest."""

    axes: dict[str, tuple[Any, ...]]
    policies: tuple[Policy, ...]


def grid(policy: type[Policy], /, **arguments: Any) -> Grid:
    """A policy class over a grid, for `simulate` or `identify`.

    Each argument given as a list becomes a labelled dimension of the result. Numeric axes share one
    compilation.

    >>> from qmab_jax import QUCB
    >>> grid(QUCB, tau=[0.25, 0.5], alpha=1).policies
    (QUCB(tau=0.25, alpha=1.0), QUCB(tau=0.5, alpha=1.0))
    """
    if not (isinstance(policy, type) and issubclass(policy, Policy)):
        raise TypeError(f"grid takes a policy class, such as QUCB, got {policy!r}")
    known = [field.name for field in dataclasses.fields(policy) if field.init]
    axes = {}
    for name, values in arguments.items():
        checks.one_of(f"{policy.__name__} argument", name, known)
        if isinstance(values, Iterable) and not isinstance(values, str) and getattr(values, "ndim", 1) > 0:
            axes[name] = checks.labels(name, values)
    points = (dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values()))
    return Grid(axes, tuple(policy(**(arguments | point)) for point in points))


def as_grid(policy: Policy | Grid) -> Grid:
    """A single policy is a grid with no axes."""
    if isinstance(policy, Grid):
        return policy
    return Grid({}, (require_policy(policy),))


def require_policy(policy: Any) -> Policy:
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must be a policy with its arguments, such as QUCB(tau=0.5), got {policy!r}")
    return policy
