"""A call's leave to start in a pool, from the transaction that grants it to the one that gives its place back."""

from dataclasses import dataclass

from kickoff.interpreter.retries import retry_after
from kickoff.interpreter.signals import Call
from kickoff.model.clock import SECOND, Clock, Instant
from kickoff.model.context import Context, Poll
from kickoff.model.errors import Fault, quoted
from kickoff.model.pool import HOLDS_A_PLACE, takes_a_turn, without_pool
from kickoff.model.values import Fields
from kickoff.runtime.workers.attempt import Attempt
from kickoff.runtime.workers.outcome import Outcome
from kickoff.store.pools.calls import FIRST_CALL, PoolCall

NO_POOL = ""
"""Calls with a priority and no pool stand in line here, under no limit."""

# A start counts towards the rate from when its receiver can be taken to have seen it. Until the node reports that, it
# counts from the latest possible moment.
PERMIT_LASTS = SECOND
_COLD_START = SECOND
LATEST_ARRIVAL = PERMIT_LASTS + _COLD_START
_SHARE_OF_THE_PERIOD = 20

EXPIRED = Fault("handedBack", "its permit to start has expired")


@dataclass(eq=False)
class Permit:
    call: PoolCall
    """With the node that it was granted to."""
    granted_at: Instant
    period: int
    use: int | None
    """The id of what counts it towards the rate."""
    is_known: bool
    """False if there is no such pool."""
    is_cold: bool = False
    """Whether its start may take long, for code that is imported or a connection that is made."""
    attempt: "PermittedAttempt | None" = None
    ended_at: Instant | None = None

    def covers(self, call: Call) -> bool:
        """A permit for an instance's first call is tied here to the step that makes it."""
        if self.call.step == FIRST_CALL and call.request.get("pool", NO_POOL) == self.call.pool:
            self.call = self.call._replace(step=call.step, attempt=call.attempt)
        return (self.call.step, self.call.attempt) == (call.step, call.attempt)

    def answer(self, call: Call) -> Fault | Poll | None:
        """What becomes of a call that no worker is to perform."""
        if not self.is_known:
            return Fault("unknownPool", f"there is no pool {quoted(self.call.pool)}")
        # A child is only started in its turn. Were its caller to keep the place, a child in that pool might never run.
        return Poll(without_pool(call.request), 0) if call.kind == "process" else None

    def attempt_at(self, instance: object, call: Call, context: Context, clock: Clock) -> Attempt:
        self.attempt = PermittedAttempt(instance, call, context, clock)
        self.attempt.permit = self
        return self.attempt

    @property
    def is_used(self) -> bool:
        if self.attempt is None:
            return self.ended_at is not None and self.call.kind == "process"
        return self.attempt.began is not None and not (self.attempt.has_expired or self.attempt.missing)

    def arrival(self) -> Instant | None:
        """By when its receiver has seen the call, if it has begun."""
        if self.attempt is None or self.attempt.began is None:
            return self.ended_at
        latest = self.attempt.began + (
            _COLD_START if self.is_cold else min(self.period // _SHARE_OF_THE_PERIOD, _COLD_START)
        )
        return latest if self.ended_at is None else min(latest, self.ended_at)

    def hold(self) -> int:
        """For how long its reply has asked to be left alone."""
        fault = self.attempt and self.attempt.fault
        return retry_after(fault) if fault and self.call.pool != NO_POOL else 0

    @property
    def goes_on_elsewhere(self) -> bool:
        return self.attempt is not None and isinstance(self.attempt.output, Poll) and self.call.pool != NO_POOL


class PermittedAttempt(Attempt):
    """It starts at once or not at all, so that calls which were held up cannot bunch."""

    permit: Permit
    has_expired = False

    @property
    def is_stale(self) -> bool:
        return self.permit.call.pool != NO_POOL and self.clock.now() > self.permit.granted_at + PERMIT_LASTS

    def begin(self, allowance: float = 0) -> None:
        self.permit.is_cold |= allowance > 0
        super().begin(allowance)

    def resolved_request(self) -> Fields:
        if self.is_stale:
            self.has_expired = True
            raise EXPIRED
        return super().resolved_request()

    def end(self, outcome: Outcome) -> None:
        super().end(outcome)
        self.permit.ended_at = self.clock.now()
        if isinstance(poll := self.output, Poll) and takes_a_turn(self.call.request):
            marker = {HOLDS_A_PLACE: True} if self.permit.goes_on_elsewhere else {}
            self.output = Poll({**without_pool(poll.request), **marker}, poll.delay)
