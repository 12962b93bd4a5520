"""Which tickets are open, and when an answer may count."""

from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from .history import History


@dataclass(frozen=True)
class Ticket:
    """A request for one sample of `arm`. Its `id` counts from 1."""

    id: int
    arm: Hashable


class Ledger:
    """Passes each arm's answers to a history in the order in which their tickets were issued.

    How soon an answer comes may depend on what it is, so the order of arrival would be a biased sample.
    """

    def __init__(self, history: History, counted: list[int]) -> None:
        self.issued = 0
        self.open: dict[int, int] = {}  # Ticket to arm.
        self.held: dict[int, float] = {}  # Ticket to reward.
        self.cancelled: set[int] = set()
        self.counted = counted
        self.awaited = [0] * len(counted)  # Open or held.
        self._queues: list[deque[int]] = [deque() for _ in counted]
        self._history = history

    def add_arm(self) -> None:
        self.counted.append(0)
        self.awaited.append(0)
        self._queues.append(deque())

    def issue(self, arm: int) -> None:
        self.issued += 1
        self.open[self.issued] = arm
        self.awaited[arm] += 1
        self._queues[arm].append(self.issued)

    def require_open(self, tickets: Sequence[int]) -> None:
        """Raise unless each ticket is open, and named once."""
        named: set[int] = set()
        for ticket in tickets:
            if ticket in named:
                raise ValueError(f"ticket {ticket} is named twice")
            if ticket in self.cancelled:
                raise ValueError(f"ticket {ticket} was already cancelled")
            if not 1 <= ticket <= self.issued:
                raise ValueError(
                    f"unknown ticket {ticket}: {self.issued:,} have been issued, numbered from 1"
                )
            if ticket not in self.open:
                raise ValueError(f"ticket {ticket} was already answered")
            named.add(ticket)

    def answer(self, ticket: int, reward: float) -> None:
        self.held[ticket] = reward
        self._release(self.open.pop(ticket))

    def cancel(self, ticket: int) -> None:
        arm = self.open.pop(ticket)
        self.cancelled.add(ticket)
        self.awaited[arm] -= 1
        self._release(arm)

    def _release(self, arm: int) -> None:
        queue = self._queues[arm]
        while queue and queue[0] not in self.open:
            reward = self.held.pop(queue.popleft(), None)
            if reward is not None:
                self._history.append(arm, reward)
                self.awaited[arm] -= 1
                self.counted[arm] += 1
