"""One attempt at one call, as a worker performs it."""

import traceback
from typing import TYPE_CHECKING

import orjson

from kickoff.activities import ACTIVITIES
from kickoff.interpreter.invoke import timed_out
from kickoff.interpreter.signals import OUTCOME_UNKNOWN, Call
from kickoff.model.clock import SECOND, Clock, Instant
from kickoff.model.context import Context, Poll
from kickoff.model.errors import Fault, InvalidInput, KickoffError
from kickoff.model.secrets import OPENING
from kickoff.model.values import Fields, Json, clean, shorten, storable
from kickoff.timing.durations import parse_duration

if TYPE_CHECKING:
    from kickoff.runtime.node.claimed import ClaimedInstance

# How long a call that is aborted or stopped may take to end, so that its real outcome can be recorded.
CANCEL_GRACE = 5.0
_TRACE_LENGTH = 16_000
_OPENING = OPENING.encode()


class Attempt:
    __slots__ = (
        "began",
        "call",
        "clock",
        "context",
        "fault",
        "give_up_at",
        "held",
        "output",
        "queued",
        "started",
        "timeout",
    )

    def __init__(self, held: "ClaimedInstance", call: Call, context: Context, clock: Clock) -> None:
        self.held = held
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

    def perform(self) -> tuple[Json | Poll, Fault | None]:
        """Runs on a worker's thread. Whatever the activity does, the answer is fit to be stored."""
        self.started, self.began = self.clock.monotonic(), self.clock.now()
        context = self.context
        try:
            output = self._call_activity(self.call.request, context)
            if context.noticed_cancellation and context.cancellation:
                raise context.cancellation
            return (output if output is None or isinstance(output, Poll) else self._kept(output)), None
        except SystemExit as exit:
            return None, self._to_fault(Fault("SystemExit", f"the task exited with {exit.code}")) if exit.code else None
        except BaseException as error:
            try:
                fault = self._to_fault(error)
            except Exception:  # describing an error runs its class's own code
                fault = Fault(type(error).__name__)
            return fault.data, fault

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

    def _kept(self, value: object) -> Json:
        try:
            return self.context.masked(storable(value))
        except InvalidInput as error:
            # The work is done, so this is no reason to fault the run and have it retried.
            return f"The result was not kept: it {error}"

    def _to_fault(self, error: BaseException) -> Fault:
        if isinstance(error, Fault):
            name, message, data, trace = error.name, error.message, error.data, error.trace
            if self.context.noticed_cancellation and (reason := self.context.cancellation):
                name, message = reason.name, reason.message
            elif error.__cause__ and not trace:
                trace = _trace(error.__cause__)
        else:
            name, message, data = type(error).__name__, _message(error), None
            trace = None if isinstance(error, KickoffError) else _trace(error)
        name, message, trace = self.context.masked([clean(str(text or "")) for text in (name, message, trace)])
        return Fault(shorten(name, 200), shorten(message), self._kept(data), trace[-_TRACE_LENGTH:] if trace else None)


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _trace(error: BaseException) -> str:
    """The traceback from where the user's code begins."""
    start = error.__traceback__
    while start and start.tb_next and start.tb_frame.f_globals.get("__name__", "").startswith("kickoff."):
        start = start.tb_next
    return "".join(traceback.format_exception(type(error), error, start))
