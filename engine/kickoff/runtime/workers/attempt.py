"""One attempt at one call, as a worker performs it."""

from collections.abc import Sequence
from typing import Any

import orjson

from kickoff.activities import ACTIVITIES
from kickoff.interpreter.invoke import timed_out
from kickoff.interpreter.signals import OUTCOME_UNKNOWN, Call
from kickoff.model.clock import SECOND, Clock, Instant
from kickoff.model.context import Context, Poll
from kickoff.model.errors import Fault
from kickoff.model.secrets import OPENING
from kickoff.model.values import Fields, Json
from kickoff.runtime.workers.outcome import Outcome, raised, returned
from kickoff.timing.durations import parse_duration

# How long a call that is aborted or stopped may take to end, so that its real outcome can be recorded.
CANCEL_GRACE = 5.0
_OPENING = OPENING.encode()


class Attempt:
    __slots__ = (
        "began",
        "call",
        "clock",
        "context",
        "fault",
        "give_up_at",
        "instance",
        "output",
        "queued",
        "secrets",
        "started",
        "timeout",
        "unkept",
    )

    def __init__(self, instance: Any, call: Call, context: Context, clock: Clock) -> None:
        self.instance = instance
        """Whatever the node knows the call's instance by."""
        self.call = call
        self.context = context
        self.clock = clock
        self.queued = clock.monotonic()
        self.timeout: str | None = call.request.get("timeout") or ACTIVITIES[call.kind].timeout
        self.started: float | None = None
        self.began: Instant | None = None
        self.give_up_at: float | None = None
        self.output: Json | Poll = None
        self.fault: Fault | None = None
        self.unkept: str | None = None
        """Why the result could not be kept, if so. The output is then None."""
        self.secrets: Sequence[str] = ()
        """Those that stand in the output or the fault, which are not masked."""

    @property
    def is_cancelled(self) -> bool:
        return self.give_up_at is not None

    def perform(self) -> Outcome:
        """Runs on a worker's thread. Whatever the activity does, the answer is fit to be stored."""
        self.started, self.began = self.clock.monotonic(), self.clock.now()
        try:
            return returned(self._call_activity(self.call.request, self.context), self.context)
        except BaseException as error:
            return raised(error, self.context)

    def end(self, outcome: Outcome) -> None:
        self.output, self.fault, self.unkept = outcome
        if self.context.has_secrets:
            self.secrets = self.context.secrets.found_in([self.output, self.fault and self.fault.dump(), self.unkept])

    def cancel(self, reason: Fault, grace: float = CANCEL_GRACE) -> None:
        if self.give_up_at is None:
            self.give_up_at = self.clock.monotonic() + max(grace, ACTIVITIES[self.call.kind].wind_down)
            self.context.cancel(reason)

    def deadline(self, now: float) -> float | None:
        """When `is_overdue` next has something to do."""
        if self.give_up_at is not None or self.timeout is None:
            return self.give_up_at
        return (now if self.started is None else self.started) + parse_duration(self.timeout).length / SECOND

    def is_overdue(self, now: float) -> bool:
        """Cancel it if it is out of time. True if it has also used up its grace."""
        deadline = self.deadline(now)
        if self.timeout and deadline is not None and now >= deadline:
            self.cancel(timed_out(self.timeout), grace=0)
        return self.give_up_at is not None and self.clock.monotonic() >= self.give_up_at

    def _call_activity(self, request: Fields, context: Context) -> Json | Poll:
        context.raise_if_cancelled()
        performer = context.host.activity(self.call.kind)
        if _OPENING in orjson.dumps(request):
            request = context.secrets.resolve(performer.before_secrets(request))
        if "input" in request:
            context.input = orjson.loads(orjson.dumps(request["input"]))  # a copy, which the task may change
        if "onCrash" in request and not context.host.mark_started(context, f"{self.call.step}.{self.call.attempt}"):
            raise Fault(OUTCOME_UNKNOWN, "outcome unknown: the run was cut off, and onCrash forbids running it again")
        return performer.perform(request, context)
