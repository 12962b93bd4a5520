"""A live trial: hand out tickets, take their answers whenever they come, and say what is known."""

import contextlib
import os
import threading
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._base import checks
from .._base.scales import Scale
from .._decide.decision import MAX_BATCH, decision_for
from .._decide.report import Decision
from .._policies.base import Policy
from .history import History
from .learner import Learner
from .log import Log
from .outcomes import Arms, Outcomes
from .setup import Setup, require_storable
from .tickets import Ledger, Ticket

_NOT_GIVEN: Any = object()


@dataclass(frozen=True)
class Status:
    """Where an experiment stands.

    Attributes:
        certified: The arm that the policy stopped on, if it has a `delta` to vouch for it. Otherwise empty.
        leader: The policy's answer so far; None while it has nothing to go by.
        stopped: Whether that answer is final.
        counted: The answers that the policy has seen from each arm, existing ratings included.
        held: How many answers wait for an earlier ticket of their arm.
        cancelled: How many tickets were cancelled.
        open: The tickets that have no answer yet, oldest first.
    """

    certified: list[Hashable]
    leader: Hashable | None
    stopped: bool
    counted: dict[Hashable, int]
    held: int
    cancelled: int
    open: list[Ticket]


class Experiment:
    """Runs any policy on answers that come from outside: late, in batches and in any order.

    A call that is refused changes nothing. Threads may share an experiment.

    Args:
        policy: Chooses the arms and, if it has a stopping rule, the answer.
        arms: Their names.
        scale: An `Ordinal` or a `Real`.
        path: A new file, in which every call is recorded before it returns. See `Experiment.open`.
        seed: Settles ties and the policy's random choices.
        counts: Ratings at hand, as `{arm: [a count for each level]}` or `{arm: {outcome: count}}`.

    >>> from qmab_jax import QLUCB, Ordinal
    >>> live = Experiment(QLUCB(0.5, 0.05, 0.05), ["old", "new"], Ordinal(["bad", "fair", "good"]))
    >>> while not live.status().certified:
    ...     for ticket in live.ask(4):
    ...         live.tell(ticket.id, "good" if ticket.arm == "new" else "fair")
    >>> live.status().certified
    ['new']
    """

    def __init__(
        self,
        policy: Policy,
        arms: Iterable[Hashable],
        scale: Scale,
        path: str | os.PathLike[str] | None = None,
        *,
        seed: int = 0,
        counts: Any = None,
    ) -> None:
        self._begin(Setup.of(policy, arms, scale, seed, counts))
        self._learner = self._learner_for(self._arms)
        if path is not None:
            header = self._setup.header()
            with self._opening(path) as log:
                log.create(header)

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, policy: Policy | None = None) -> Self:
        """Carry on from a log. A torn last line is set aside, with a warning.

        `policy` is needed only for a class of your own, and must have the arguments that it had.
        """
        if not Path(path).expanduser().exists():
            raise FileNotFoundError(f"there is no experiment's log at {os.fspath(path)}")
        self = cls.__new__(cls)
        with self._opening(path) as log:
            self._replay(log, policy)
            self._learner = self._learner_for(self._arms)
            log.start_appending()
        return self

    @property
    def arms(self) -> tuple[Hashable, ...]:
        return self._arms.names

    @property
    def scale(self) -> Scale:
        return self._setup.scale

    @property
    def policy(self) -> Policy:
        return self._setup.policy

    def ask(self, n: int = 1, *, available: Iterable[Hashable] | None = None) -> list[Ticket]:
        """`n` tickets, for any arms or for the `available` ones. After a stop, they are for the answer."""
        n = checks.integer("n", n, 0, MAX_BATCH)
        with self._writing():
            arms = self._learner.choose(
                n, self._ledger.issued, self._arms.mask(available), self._ledger.awaited
            )
            issued = [[ticket, self.arms[arm]] for ticket, arm in enumerate(arms, self._ledger.issued + 1)]
            self._commit("ask", issued)
            return [Ticket(*ticket) for ticket in issued]  # type: ignore[arg-type]

    def tell(self, ticket: Any, outcome: Any = _NOT_GIVEN) -> None:
        """Record `tell(ticket, outcome)`, or a batch: a mapping from tickets to outcomes, or such pairs.

        A ticket may be given by its id. An answer counts once its arm's earlier tickets are settled.
        """
        answers = []
        for one, label in [(ticket, outcome)] if outcome is not _NOT_GIVEN else _pairs(ticket):
            number = _ticket_id(one)
            try:
                answers.append([number, self._outcomes.outcome(self._outcomes.reward(label))])
            except (ValueError, TypeError) as error:
                raise type(error)(f"ticket {number}: {error}") from None
        with self._writing():
            self._ledger.require_open([number for number, _ in answers])  # type: ignore[misc]
            self._commit("tell", answers)

    def cancel(self, tickets: Any) -> None:
        """Give up on one ticket or several, and so release the answers held behind them."""
        one = (
            isinstance(tickets, str) or not isinstance(tickets, Iterable) or getattr(tickets, "ndim", 1) == 0
        )
        numbers = [_ticket_id(ticket) for ticket in ([tickets] if one else tickets)]
        with self._writing():
            self._ledger.require_open(numbers)
            self._commit("cancel", numbers)

    def add_arm(self, name: Hashable) -> None:
        """Add an arm. All answers are judged afresh for the larger set, so a certificate may be withdrawn."""
        with self._writing():
            arms = Arms([*self.arms, name])
            if self._log is not None:
                require_storable(arms.names)
            learner = self._learner_for(arms)
            self._commit("add_arm", [arms.names[-1]], learner)

    def status(self) -> Status:
        with self._lock:
            ledger, (leader, stopped) = self._ledger, self._learner.verdict()
            known = 0 <= leader < len(self.arms) and (stopped or len(self._history) > 0)
            guaranteed = self.policy._has_guarantee(self.scale)
            return Status(
                certified=[self.arms[leader]] if known and stopped and guaranteed else [],
                leader=self.arms[leader] if known else None,
                stopped=stopped,
                counted=dict(zip(self.arms, ledger.counted, strict=True)),
                held=len(ledger.held),
                cancelled=len(ledger.cancelled),
                open=[Ticket(ticket, self.arms[arm]) for ticket, arm in ledger.open.items()],
            )

    def decide(
        self, *, tau: float | None = None, epsilon: float | None = None, delta: float | None = None
    ) -> Decision:
        """What `qmab_jax.decide` makes of the counted answers. It holds whichever policy gathered them.

        The arguments default to the policy's own, and then to 0.5, 0.05 and 0.05.
        """
        own: Any = self.policy if hasattr(self.policy, "tau") else None
        with self._lock:
            ratings = self._history.ratings(self.arms, self.scale)
        return decision_for(
            ratings,
            getattr(own, "tau", 0.5) if tau is None else tau,
            getattr(own, "epsilon", 0.05) if epsilon is None else epsilon,
            getattr(self.policy, "delta", 0.05) if delta is None else delta,
        )

    def close(self) -> None:
        """Release the log. `status` and `decide` go on working."""
        with self._lock:
            self._refusal = "this experiment is closed"
            if self._log is not None:
                self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"<Experiment: {self.policy!r}, {len(self.arms)} arms, "
            f"{len(self._history):,} answers counted, {len(self._ledger.open):,} tickets open>"
        )

    def _begin(self, setup: Setup) -> None:
        self._setup, self._arms, self._outcomes = setup, setup.arms, Outcomes(setup.scale)
        self._history = History(setup.counts)
        counted = np.bincount(self._history.part()[0], minlength=len(setup.arms))
        self._ledger = Ledger(self._history, counted.tolist())
        self._lock = threading.RLock()
        self._log: Log | None = None
        self._refusal = ""

    def _learner_for(self, arms: Arms) -> Learner:
        return Learner(self.policy, len(arms), self.scale, self._setup.seed, self._history)

    @contextlib.contextmanager
    def _opening(self, path: str | os.PathLike[str]) -> Iterator[Log]:
        log = Log(path)
        try:
            yield log
        except BaseException:
            log.close()
            raise
        self._log = log

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock:
            if self._refusal:
                raise ValueError(self._refusal)
            yield

    def _commit(self, kind: str, items: list[Any], learner: Learner | None = None) -> None:
        """Log a checked event, then apply it."""
        if not items:
            return
        if self._log is not None:
            # Ctrl-C between the two would leave the log ahead of memory, and ticket ids would then repeat.
            self._refusal = "a call was interrupted part-way; close this experiment and open its log again"
            try:
                self._log.append({kind: items})
            except OSError:
                self._refusal = ""
                raise
        self._apply(kind, items)
        self._learner, self._refusal = learner or self._learner, ""

    def _apply(self, kind: str, items: list[Any]) -> None:
        ledger = self._ledger
        for item in items:
            if kind == "ask":
                if item[0] != ledger.issued + 1:
                    raise ValueError(f"ticket {item[0]} cannot follow ticket {ledger.issued}")
                ledger.issue(self._arms.position(item[1]))
            elif kind == "tell":
                ledger.require_open(item[:1])
                ledger.answer(item[0], self._outcomes.reward(item[1]))
            elif kind == "cancel":
                ledger.require_open([item])
                ledger.cancel(item)
            elif kind == "add_arm":
                self._arms = Arms([*self.arms, item])
                ledger.add_arm()
            else:
                raise ValueError(f"unknown event {kind!r}")

    def _replay(self, log: Log, policy: Policy | None) -> None:
        begun = False
        for number, record in log.records():
            try:
                if begun:
                    if not (
                        isinstance(record, dict) and [type(items) for items in record.values()] == [list]
                    ):
                        raise ValueError("this is not an event")
                    self._apply(*record.popitem())
                else:
                    self._begin(Setup.from_header(record, policy))
                    begun = True
            except (ValueError, TypeError, LookupError) as error:
                cause = f"an entry is missing ({error})" if isinstance(error, LookupError) else error
                raise ValueError(f"{log.path}, line {number}: {cause}") from None
        if not begun:
            raise ValueError(f"{log.path} is empty, and so not an experiment's log")


def _ticket_id(ticket: Any) -> int:
    return checks.integer(
        "a ticket's id", ticket.id if isinstance(ticket, Ticket) else ticket, -(2**63), 2**63
    )


def _pairs(batch: Any) -> list[Any]:
    if hasattr(batch, "items"):
        return list(batch.items())
    pairs = list(batch) if isinstance(batch, Iterable) else [batch]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise TypeError(
            "tell takes a ticket and its outcome, a mapping from tickets to outcomes, or such pairs"
        )
    return pairs
