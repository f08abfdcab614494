"""What an activity, and a user's task, knows about the run that it serves."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from random import random
from threading import Event
from typing import Any, Protocol
from uuid import UUID, uuid4

from kickoff.model import tracing
from kickoff.model.clock import to_datetime
from kickoff.model.definition import DefinitionKind, Document
from kickoff.model.errors import Fault
from kickoff.model.identity import Identity
from kickoff.model.run_log import Line, RunLog
from kickoff.model.secrets import Secrets
from kickoff.model.values import Fields, Json


@dataclass(frozen=True)
class Poll:
    """An activity's result that means: not finished, so call me with `request` after `delay` microseconds."""

    request: Fields
    delay: int
    if_abandoned: Fields | None = None
    """An action that calls the work off. It is done as a run of its own if the step ends while it waits."""


@dataclass(frozen=True)
class Unkept:
    """An activity's result that means: the work is done, but what it gave is not to be had."""

    cause: str


class Host(Protocol):
    """What a node offers to its activities."""

    @property
    def installation(self) -> str: ...

    def document(self, kind: DefinitionKind, name: str) -> Document:
        """The newest version, as the same object for as long as it is the newest. Raises `NotFound`."""

    def find_document(self, kind: DefinitionKind, name: str) -> Document | None:
        """Like `document`, for one that need not exist."""

    @property
    def key_file(self) -> Path:
        """Where the key is kept that encrypts typed passwords."""

    def activity(self, kind: str) -> Any:
        """The one performer of a kind of activity."""

    def mark_started(self, context: "Context", step: str) -> bool:
        """Durably note that a step begins. False if it has begun before."""

    def clear_mark(self, context: "Context", step: str) -> None:
        """The step is known to have failed, so it may begin again."""

    def live_instances(self, ids: Collection[tuple[int, int]]) -> set[tuple[int, int]]:
        """Those of these (chain, generation) pairs that have not ended, or have faulted and may be resumed."""


class Context:
    """One attempt at one call."""

    __slots__ = (
        "_cancellation",
        "_listeners",
        "_log",
        "_secrets",
        "affinity",
        "attempt",
        "host",
        "input",
        "instance",
        "is_apart",
        "key",
        "messages",
        "noticed_cancellation",
        "reported_progress",
        "step",
        "writes",
    )

    def __init__(self, host: Host, instance: Identity, step: int, attempt: int, key: str | None = None) -> None:
        self.host = host
        self.instance = instance
        self.step = step
        self.attempt = attempt
        self.key = key or f"{instance.chain}-{instance.generation}-{step}"
        self.input: Fields = {}
        self.messages: list[Fields] = []
        self.writes = 0
        self.is_apart = False
        self.noticed_cancellation = False
        self._cancellation: Fault | None = None
        self._listeners: list[Callable[[], object]] = []
        self._secrets: Secrets | None = None
        self._log: RunLog | None = None
        self.reported_progress: tuple[float, float | None] | None = None
        self.affinity = 0.0
        """Set by a performer that keeps something in memory for this chain's next call of its kind, which then prefers
        the same worker process: the seconds for which that worker should stay."""

    @property
    def name(self) -> str:
        return self.instance.name

    @property
    def slot(self) -> datetime | None:
        """The nominal due time, in UTC, if a schedule started this run or one that it belongs to."""
        return None if self.instance.slot is None else to_datetime(self.instance.slot)

    @property
    def date(self) -> date | None:
        """The date of the slot, in its schedule's zone."""
        return None if self.instance.date is None else date.fromisoformat(self.instance.date)

    @property
    def idempotency_key(self) -> str:
        """The same for every attempt at this call, and for no other call anywhere."""
        return f"{self.host.installation}-{self.key}"

    @property
    def traceparent(self) -> str | None:
        """The W3C trace context of this attempt, while the node traces."""
        return self.instance.trace and tracing.below(self.instance.trace, self.step, self.attempt)

    @property
    def cancelled(self) -> bool:
        """True once the run is aborted, stopped or out of time. A long task should look, and return."""
        self.noticed_cancellation = self._cancellation is not None
        return self.noticed_cancellation

    def sleep(self, seconds: float) -> bool:
        """Wait, but no longer than until the run is cancelled. Returns `cancelled`."""
        woken = Event()
        with self.watching(woken.set):
            woken.wait(seconds)
        return self.cancelled

    def now(self) -> datetime:
        """The time, in UTC. Like the next two, in a workflow's body it gives the same at each replay."""
        return datetime.now(UTC)

    def uuid(self) -> UUID:
        return uuid4()

    def random(self) -> float:
        """From 0 up to 1."""
        return random()

    def progress(self, done: float, total: float | None = None) -> None:
        """Say how far the task has got, for the console to draw. It is cheap enough to call for every item."""
        if not (math.isfinite(done) and math.isfinite(total or 0)):
            raise ValueError("progress must be given in finite numbers")
        self.reported_progress = (float(done), None if total is None else float(total))

    def invoke_operation(
        self, service: str, operation: str, parameters: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    ) -> Json:
        """Run an operation of a data service, with one set of parameters or a batch. A write happens exactly once."""
        self.raise_if_cancelled()
        return self.host.activity("operation").invoke(service, operation, parameters, self)

    # The rest serves activities and the node rather than users' tasks.

    @property
    def secrets(self) -> Secrets:
        """Whatever is resolved through this is masked in the call's output and errors."""
        self._secrets = self._secrets or Secrets()
        return self._secrets

    @property
    def has_secrets(self) -> bool:
        return self._secrets is not None

    def apart(self) -> "Context":
        """A context for tidying up, which nothing cancels. No attempt repeats its writes, so they take no receipt."""
        apart = Context(self.host, self.instance, self.step, self.attempt, self.key)
        apart.is_apart = True
        return apart

    def masked(self, value: Json) -> Json:
        return value if self._secrets is None else self._secrets.mask(value)

    def log(self, source: str, text: str) -> str:
        """Add to the run's log. Returns the lines that this completes, masked."""
        self._log = self._log or RunLog(self.masked)
        return self._log.write(source, text)

    @property
    def has_log(self) -> bool:
        return self._log is not None

    def take_log(self) -> list[Line]:
        return self._log.take() if self._log else []

    def finish_log(self) -> str:
        return self._log.finish() if self._log else ""

    def send(self, request: Fields) -> None:
        """Have `request` (an action, with its data protected by `secrets.literal`) done as a durable run of its own."""
        self.messages.append(request)

    @property
    def cancellation(self) -> Fault | None:
        return self._cancellation

    def raise_if_cancelled(self) -> None:
        if self.cancelled and self._cancellation:
            raise self._cancellation

    def on_cancel(self, listener: Callable[[], object]) -> None:
        """Call `listener`, which must not block and may be called twice, when the run is cancelled."""
        self._listeners.append(listener)
        if self._cancellation:
            listener()

    @contextmanager
    def watching(self, listener: Callable[[], object]) -> Iterator[None]:
        """`on_cancel`, for the length of a block."""
        self.on_cancel(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def cancel(self, reason: Fault) -> None:
        self._cancellation = self._cancellation or reason
        for listener in tuple(self._listeners):
            listener()
