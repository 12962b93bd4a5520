"""One policy on one bandit, checked and ready to be played in waves."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._bandits.base import Bandit
from .._base.scales import Ordinal
from .._base.setting import Setting
from .._policies.base import Policy
from .batching import batched, prepared
from .plan import Tiling, Traits, choose_tiling, device_bytes, require_room, traits_of, wave_bytes

_FIRST_CAPACITY = 2**15
_GROWTH = 8


class Outcome(NamedTuple):
    """What some runs did. After a run has stopped, `pulls` goes on counting pulls of its answer."""

    pulls: np.ndarray  # [runs, steps, arms]
    best: np.ndarray
    samples: np.ndarray
    stopped: np.ndarray


def _rounded_capacity(pulls: int) -> int:
    """Nearby horizons share a capacity, and so a compiled program."""
    unit = min(1 << (pulls - 1).bit_length(), 2**18)
    return max(256, -(-pulls // unit) * unit)


@dataclass(frozen=True)
class Job:
    """`runs` numbers the runs for their random streams. A bandit with a problem a run holds just these."""

    given: Policy
    bandit: Bandit
    steps: np.ndarray
    runs: range
    seed: int
    wants_best: bool
    policy: Policy  # Prepared and batched.
    traits: Traits
    tiling: Tiling
    capacity: int | None  # The pulls that the store can hold; None if it never fills.
    memory: int
    waves_at_once: int  # That the memory has room for.

    @classmethod
    def of(
        cls,
        policy: Policy,
        bandit: Bandit,
        steps: np.ndarray,
        runs: range,
        seed: int,
        wants_best: bool,
        device: Any,
    ) -> "Job":
        ready, capacity = _for_capacity(policy, bandit, 256), None
        traits = traits_of(ready)
        if not isinstance(bandit.scale, Ordinal) and traits != traits_of(_for_capacity(policy, bandit, 512)):
            # A run that may stop early starts with a small store, which grows if it must.
            capacity = _rounded_capacity(
                min(int(steps[-1]), _FIRST_CAPACITY) if traits.stops else int(steps[-1])
            )
            ready = _for_capacity(policy, bandit, capacity)
            traits = traits_of(ready)
        memory = device_bytes(device)
        largest = traits.state_bytes
        if capacity is not None and device.platform == "cpu":
            # A narrow tile is as fast on a CPU, and leaves room for the store to grow to the whole budget.
            largest = -(-largest * max(capacity, int(steps[-1])) // capacity)
        tiling = choose_tiling(largest, capacity is not None, device.platform, memory)
        require_room(traits.state_bytes, tiling, memory)
        at_once = max(
            1, memory // 2 // wave_bytes(min(largest, max(traits.state_bytes, memory // 64)), tiling)
        )
        return cls(
            policy, bandit, steps, runs, seed, wants_best, ready, traits, tiling, capacity, memory, at_once
        )

    def grown(self, capacity: int) -> tuple[Policy, int]:
        """The policy with a store that holds more than `capacity`, and how much it holds."""
        capacity = _rounded_capacity(
            min(int(self.steps[-1]), capacity * (_GROWTH if capacity < 2**18 else 2))
        )
        policy = _for_capacity(self.given, self.bandit, capacity)
        require_room(traits_of(policy).state_bytes, self.tiling, self.memory)
        return policy, capacity


def _for_capacity(policy: Policy, bandit: Bandit, capacity: int) -> Policy:
    return batched(prepared(policy, Setting.of(len(bandit.arms), bandit.scale, capacity)))
