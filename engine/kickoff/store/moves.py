"""A live instance's statuses, and every move between them. A move's fields are the columns that it writes."""

from typing import Literal, NamedTuple

from kickoff.model.clock import Instant
from kickoff.model.views import Origin

StoredStatus = Literal["waiting", "queued", "paused", "blocked"]
Status = Literal[StoredStatus, "running", "ended"]
"""`running` is stored as an owner, so that a claim touches no further index. `ended` is a record in the history."""

NOBODY = 0
NO_WORKER = ""
"""The lane of an instance whose next call, if any, is not known."""


class Created(NamedTuple):
    process: str
    definition: int
    state: str
    wake_at: Instant | None
    lane: str = NO_WORKER
    slot: Instant | None = None
    runs: int = 0
    name: str | None = None
    pinned: str | None = None
    id: int | None = None
    generation: int = 1
    status: StoredStatus = "waiting"
    reason: str | None = None
    run_of: int | None = None
    parent: int | None = None
    caller: str | None = None
    origin: Origin | None = None
    queued_at: Instant | None = None
    began_at: Instant | None = None
    crashes: int = 0
    has_mail: int | None = None
    needs_schedule: int | None = None
    group: str | None = None
    """No column: a new chain's is stored in `groups`."""


class Claimed(NamedTuple):
    owner: int
    claimed_at: Instant


class Saved(NamedTuple):
    """Its node has advanced it, and keeps it only as its `owner`."""

    state: str
    wake_at: Instant | None
    lane: str
    crashes: int
    has_mail: int | None
    began_at: Instant
    owner: int
    claimed_at: None = None


class Released(NamedTuple):
    """It goes back as it was last saved."""

    wake_at: Instant
    owner: int = NOBODY


class Succeeded(NamedTuple):
    """It has ended, and the next instance of its chain takes the row. This is all that a plain firing writes."""

    definition: int
    state: str
    wake_at: Instant | None
    lane: str
    slot: Instant | None
    runs: int
    generation: int
    owner: int = NOBODY
    claimed_at: None = None


class Replaced(NamedTuple):
    """Another instance of its chain takes the row, and inherits nothing from it."""

    process: str
    definition: int
    state: str
    wake_at: Instant | None
    lane: str
    slot: Instant | None
    runs: int
    pinned: str | None
    generation: int
    status: StoredStatus
    reason: str | None
    queued_at: Instant | None
    needs_schedule: int | None
    owner: int = NOBODY
    crashes: int = 0
    claimed_at: None = None
    began_at: None = None
    has_mail: None = None

    @classmethod
    def by(cls, new: Created) -> "Replaced":
        return cls(*(getattr(new, field) for field in cls._fields if field not in cls._field_defaults))


class Queued(NamedTuple):
    """It waits for other runs of its schedule to end."""

    queued_at: Instant
    status: StoredStatus = "queued"
    reason: None = None
    owner: int = NOBODY
    claimed_at: None = None
    wake_at: None = None


class Admitted(NamedTuple):
    wake_at: Instant
    queued_at: Instant | None
    status: StoredStatus = "waiting"
    reason: None = None


class Awaiting(NamedTuple):
    """Its slot waits for the schedules that it runs after, since `queued_at`."""

    reason: str | None
    wake_at: Instant | None
    queued_at: Instant | None
    owner: int = NOBODY
    claimed_at: None = None


class NoLongerAwaiting(NamedTuple):
    reason: None = None


class Paused(NamedTuple):
    status: StoredStatus = "paused"
    wake_at: None = None
    queued_at: None = None
    reason: None = None


class Blocked(NamedTuple):
    reason: str
    status: StoredStatus = "blocked"
    owner: int = NOBODY
    wake_at: None = None
    lane: str = NO_WORKER
    crashes: int = 0


class Unblocked(NamedTuple):
    wake_at: Instant
    status: StoredStatus = "waiting"
    reason: None = None


class Repaired(NamedTuple):
    """A person has resumed it at its failed step, or moved it to another version."""

    definition: int
    state: str
    wake_at: Instant | None
    lane: str
    status: StoredStatus
    reason: str | None


class GotMail(NamedTuple):
    wake_at: Instant | None
    has_mail: int = 1


class ScheduleChanged(NamedTuple):
    pinned: str | None
    needs_schedule: int | None = 1


class Ended(NamedTuple):
    """Its row is deleted."""


Move = (
    Claimed
    | Saved
    | Released
    | Succeeded
    | Replaced
    | Queued
    | Admitted
    | Awaiting
    | NoLongerAwaiting
    | Paused
    | Blocked
    | Unblocked
    | Repaired
    | GotMail
    | ScheduleChanged
    | Ended
)


class Transition(NamedTuple):
    sources: tuple[Status, ...]
    targets: tuple[Status, ...]
    """Empty if the status stays as it is."""


_LIVE: tuple[Status, ...] = ("waiting", "queued", "paused", "blocked", "running")
TRANSITIONS: dict[type, Transition] = {
    Created: Transition((), ("waiting", "queued", "paused", "blocked")),
    Claimed: Transition(("waiting",), ("running",)),
    Saved: Transition(("running",), ("running", "waiting")),
    Released: Transition(("running",), ("waiting",)),
    Succeeded: Transition(("running",), ("ended",)),
    Replaced: Transition(_LIVE, ("ended",)),
    Queued: Transition(("running", "blocked", "waiting"), ("queued",)),
    Admitted: Transition(("queued",), ("waiting",)),
    Awaiting: Transition(("running", "waiting", "queued"), ("waiting", "queued")),
    NoLongerAwaiting: Transition(("running",), ()),
    Paused: Transition(("waiting", "queued"), ("paused",)),
    Blocked: Transition(("running",), ("blocked",)),
    Unblocked: Transition(("blocked",), ("waiting",)),
    Repaired: Transition(("waiting", "queued", "paused", "blocked"), ("waiting", "queued", "paused", "blocked")),
    GotMail: Transition(_LIVE, ()),
    ScheduleChanged: Transition(_LIVE, ()),
    Ended: Transition(_LIVE, ("ended",)),
}


def check(status: Status, move: Move) -> None:
    assert status in TRANSITIONS[type(move)].sources, f"an instance that is {status} cannot be {type(move).__name__}"
