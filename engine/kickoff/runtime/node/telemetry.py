"""What a node asks of its tracer, if it has one."""

from collections.abc import Iterable
from typing import Protocol

from kickoff.model.clock import Instant
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.runtime.node.commit import Commit
from kickoff.runtime.telemetry import spans_if_wanted
from kickoff.runtime.workers.attempt import Attempt


class Tracer(Protocol):
    def take(self, claimed: ClaimedInstance) -> None: ...

    def of_attempt(self, claimed: ClaimedInstance, ended: Attempt, now: Instant) -> None: ...

    def of_commit(self, commit: Commit, batch: Iterable[ClaimedInstance]) -> None: ...

    def flush(self) -> None: ...


def tracer_for(node: str) -> Tracer | None:
    tracer: Tracer | None = spans_if_wanted(node)
    return tracer
