"""One policy on one bandit, checked and ready to be played in waves."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from .._bandits.base import Bandit, Source
from .._base.jax_settings import current_settings
from .._base.memory import host_bytes, require_memory
from .._base.noise import seed_words
from .._base.scales import Ordinal
from .._base.setting import Setting
from .._protocol.policy import Policy
from . import rounds
from .backends.base import Backend, Task
from .backends.choosing import choose_backend
from .player import Player, example_of, signature

_FIRST_CAPACITY = 2**15
_GROWTH = 8
_CPU_WAVE_RUNS = 2**11
_CPU_WAVE_BYTES = 2**24
_ACCELERATOR_WAVE_RUNS = 2**20
_COPIES = 3  # Of a state: the old one, the new one, and the program's scratch space.
_ADVICE = "use fewer arms, or fewer pulls: every continuous reward is kept"


class Outcome(NamedTuple):
    """What some runs did. After a run has stopped, `pulls` goes on counting pulls of its best arm."""

    pulls: np.ndarray  # [runs, steps, arms]
    best: np.ndarray
    answer: np.ndarray  # [runs, arms]
    samples: np.ndarray
    stopped: np.ndarray


class Stage(NamedTuple):
    """A job with stores of one size."""

    player: Player
    capacity: int | None  # The pulls that the stores can hold; None if they never fill.


class Plan(NamedTuple):
    """What a wave needs to play a stage on a back end."""

    run: rounds.Run  # The shapes of one.
    start: Task
    advance: Task


@dataclass(frozen=True)
class Job:
    """`runs` numbers the runs for their random streams. A bandit with a problem a run holds just these."""

    policy: Policy
    bandit: Bandit
    steps: np.ndarray
    runs: range
    seed: int
    wants_best: bool
    device: Any

    def __post_init__(self) -> None:
        self._require_room(self.first_stage)

    @functools.cached_property
    def first_stage(self) -> Stage:
        small, horizon = self._stage(256), int(self.steps[-1])
        traits = small.player.traits
        if isinstance(self.bandit.scale, Ordinal) or traits == self._stage(512).player.traits:
            return Stage(small.player, None)
        # A run that may stop early starts with a small store, which grows if it must.
        return self._stage(min(horizon, _FIRST_CAPACITY) if traits.stops else horizon)

    def stage_after(self, capacity: int) -> Stage:
        stage = self._stage(min(int(self.steps[-1]), capacity * (_GROWTH if capacity < 2**18 else 2)))
        self._require_room(stage)
        return stage

    @functools.cached_property
    def in_step(self) -> bool:
        traits = self.first_stage.player.traits
        return traits.one_arm and not traits.stops

    @functools.cached_property
    def backend(self) -> Backend:
        """Compiles the job."""
        stage, name = self.first_stage, type(self.policy).__name__
        size, grows = stage.player.traits.state_bytes, stage.capacity is not None
        return choose_backend(
            name, self.device, len(self.runs), size, grows, lambda it: self.plan(stage, it)[1:]
        )

    @functools.cached_property
    def wave_runs(self) -> int:
        """The most runs that a wave should hold."""
        if self.device.platform != "cpu":
            fitting = self._memory // (8 * _COPIES * self.first_stage.player.traits.state_bytes)
            return min(_ACCELERATOR_WAVE_RUNS, 1 << max(1, fitting).bit_length() - 1)
        tiles = min(_CPU_WAVE_RUNS, _CPU_WAVE_BYTES // self._largest_bytes) // self.backend.width
        return max(1, tiles) * self.backend.width

    @property
    def waves_at_once(self) -> int:
        """That the memory has room for."""
        return max(1, self._memory // 2 // (_COPIES * self._largest_bytes * self.wave_runs))

    def sources(self, positions: range) -> tuple[Source | None, Source | None]:
        """The source that each of these runs has of its own, or else the one that they share."""
        source = self.bandit._source(np.asarray(positions))
        return (None, source) if self.bandit._problems is None else (source, None)

    def shared(self, stage: Stage, source: Source | None) -> rounds.Shared:
        return rounds.Shared(stage.player, source, seed_words(self.seed))  # type: ignore[arg-type]

    def plan(self, stage: Stage, backend: Backend) -> Plan:
        own, common = self._first_sources
        shared, may_stop = self.shared(stage, common), stage.player.traits.stops
        run = _shapes(
            signature((np.int32(0), jax.tree.map(lambda leaf: leaf[0], own), shared)), current_settings()
        )
        options = rounds.Options(
            self.in_step, self.bandit._rewards_need_checks, self.wants_best or may_stop, backend.lockstep
        )
        start = Task.of(rounds.start, None, run, shared, 2)
        return Plan(run, start, start._replace(function=rounds.advance, options=options))

    @functools.cached_property
    def _first_sources(self) -> tuple[Source | None, Source | None]:
        return self.sources(range(1))

    @functools.cached_property
    def _memory(self) -> int:
        stats = None if self.device.platform == "cpu" else self.device.memory_stats()
        return (stats or {}).get("bytes_limit") or host_bytes()

    @functools.cached_property
    def _largest_bytes(self) -> int:
        """Of one run's state, if its store grows as far as it can."""
        player, capacity = self.first_stage
        growth = 1 if capacity is None else max(1, int(self.steps[-1]) / capacity)
        return int(
            min(player.traits.state_bytes * growth, max(player.traits.state_bytes, self._memory // 64))
        )

    def _stage(self, pulls: int) -> Stage:
        """Nearby horizons share a capacity, and so a compiled program."""
        unit = min(1 << (pulls - 1).bit_length(), 2**18)
        capacity = max(256, -(-pulls // unit) * unit)
        return Stage(
            Player.of(self.policy, Setting.of(len(self.bandit.arms), self.bandit.scale, capacity)), capacity
        )

    def _require_room(self, stage: Stage) -> None:
        needed = _COPIES * stage.player.traits.state_bytes
        require_memory("the policy's store of rewards", needed, _ADVICE, self._memory)


@functools.lru_cache(maxsize=256)
def _shapes(arguments: tuple[Any, ...], settings: Any) -> rounds.Run:
    with jax.disable_jit(False):
        return jax.eval_shape(rounds.new_run, *example_of(arguments))
