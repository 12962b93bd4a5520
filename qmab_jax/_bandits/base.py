"""What every bandit offers: names, a scale, ground truth, and a source of rewards for the engine."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from jax import Array

from .._base import checks
from .._base.scales import Scale
from .._base.struct import Struct
from .._goals.truth import Truth


class Source(Struct):
    """The arrays from which one problem's rewards are drawn on a device."""

    def draw(self, arm: Array, nth: Array, bits: Array) -> Array:
        """The reward of an arm's `nth` pull, from 32 random bits. An arm out of range gives some reward."""
        raise NotImplementedError


class Bandit(ABC):
    """A problem, or one problem for each run. Ground truth then has a leading axis of runs.

    On a finite scale, rewards and quantiles are positions in `scale.levels`.
    """

    arms: tuple[Hashable, ...]
    scale: Scale
    _truth: Truth
    _problems: int | None = None  # None when every run faces the same problem.
    _rewards_an_arm: int | None = None  # None when they never run out.
    _rewards_need_checks: bool = False

    def _name_arms(self, arms: Iterable[Hashable] | None, shape: tuple[int, ...]) -> None:
        """`shape` is `[arms]` or `[runs, arms]`."""
        count = checks.integer("the number of arms", shape[-1], 1, checks.MAX_ARMS)
        self.arms = tuple(range(count)) if arms is None else checks.labels("arms", arms)
        if len(self.arms) != count:
            raise ValueError(f"arms has {len(self.arms)} names for {count} arms")
        self._problems = shape[0] if len(shape) == 2 else None

    @abstractmethod
    def _source(self, problems: np.ndarray) -> Source:
        """The source. With a problem for each run, its arrays have a leading axis of these problems."""

    def _rows(self, array: np.ndarray, problems: np.ndarray) -> np.ndarray:
        return array if self._problems is None else array[problems]

    def quantiles(self, tau: float) -> np.ndarray:
        """Each arm's Q(τ) = min{x : F(x) ≥ τ}."""
        return self._truth.quantile(checks.tau(tau))

    def optimal(self, tau: float, epsilon: float = 0.0) -> np.ndarray:
        """Whether each arm is (ε, τ)-optimal: Q_k(τ + ε) ≥ max_j Q_j(τ)."""
        return self._truth.optimal(checks.tau(tau), checks.epsilon(epsilon))

    def regret_gaps(self, tau: float) -> np.ndarray:
        """The quantile regret ρ_k of one pull of each arm."""
        return self._truth.regret_gaps(checks.tau(tau))

    def means(self) -> np.ndarray:
        """The mean of each arm's values."""
        return np.array(self._truth.means())

    def __repr__(self) -> str:
        runs = "" if self._problems is None else f", a problem for each of {self._problems} runs"
        return f"<{type(self).__name__}: {len(self.arms)} arms{runs}, on {self.scale}>"


def require_bandit(bandit: Any) -> Bandit:
    if not isinstance(bandit, Bandit):
        raise TypeError(f"bandit must be a bandit, such as Categorical or Gaussian, got {bandit!r}")
    return bandit


def _is_mapping(rows: Any) -> bool:
    return hasattr(rows, "keys") and not hasattr(rows, "columns")


def named_array(
    name: str, rows: Any, arms: Iterable[Hashable] | None, axes: list[str], scalar: bool = False
) -> tuple[np.ndarray, Iterable[Hashable] | None]:
    """Finite numbers along `axes`, perhaps behind an axis of runs, and the arms' names."""
    layout = f"[{', '.join(axes)}]"
    if _is_mapping(rows):  # Its first axis is the arms, so a further one could only be misread.
        ranks, layout = [len(axes)], f"{layout} when a mapping names the arms"
    else:
        ranks, layout = [*[0] * scalar, len(axes), len(axes) + 1], f"{layout} or [runs, {layout[1:]}"
    rows, arms = named_rows(rows, arms)
    return checks.finite_array(name, rows, ranks, layout), arms


def named_rows(rows: Any, arms: Iterable[Hashable] | None) -> tuple[Any, Iterable[Hashable] | None]:
    """The rows and their names, which a mapping gives by itself."""
    if not _is_mapping(rows):
        return rows, arms
    if arms is not None:
        raise ValueError("arms must be left out when a mapping already names them")
    return [rows[name] for name in rows.keys()], list(rows.keys())  # noqa: SIM118 (a Series iterates its values)
