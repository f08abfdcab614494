"""One attempt at one call, as a worker performs it."""

import threading
from collections import deque
from collections.abc import Coroutine, Sequence
from types import CoroutineType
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
    # Most attempts never change these.
    started: float | None = None
    began: Instant | None = None
    output: Json | Poll = None
    fault: Fault | None = None
    unkept: str | None = None
    """Why the result could not be kept, if so. The output is then None."""
    missing: str | None = None
    """Why this node cannot import its code, if so. It has then not begun, and has no result."""
    secrets: Sequence[str] = ()
    """Those that stand in the output or the fault, which are not masked."""
    is_cancelled = False
    grace = 0.0
    give_up_at: float | None = None
    """When its thread is abandoned."""
    _is_out_of_time = False
    _allowance = 0.0

    def __init__(self, instance: Any, call: Call, context: Context, clock: Clock) -> None:
        self.instance = instance
        """Whatever the node knows the call's instance by."""
        self.call = call
        self.context = context
        self.clock = clock
        self.queued = clock.monotonic()
        self.timeout: str | None = call.request.get("timeout") or ACTIVITIES[call.kind].timeout

    @property
    def name(self) -> str:
        return self.context.instance.name

    @property
    def code(self) -> str:
        """For a kind that runs users' code: its name."""
        return str(self.call.request[self.call.kind])

    def begin(self, allowance: float = 0) -> None:
        """`allowance` is added to its timeout."""
        self.started, self.began, self._allowance = self.clock.monotonic(), self.clock.now(), allowance

    def perform(self) -> Outcome | Coroutine[Any, Any, Any]:
        """On the calling thread, unless it turns out to be async."""
        self.begin()
        context = self.context
        try:
            context.raise_if_cancelled()
            request = self.resolved_request()
            if "input" in request:
                context.input = orjson.loads(orjson.dumps(request["input"]))  # a copy, which the task may change
            performer = context.host.activity(self.call.kind)
            if "onCrash" in request:
                performer.load(request)  # a call whose code is missing must not count as begun
                self.mark_started()
            result = performer.perform(request, context)
            return result if type(result) is CoroutineType else returned(result, context)
        except BaseException as error:
            return raised(error, context)

    def resolved_request(self) -> Fields:
        request: Fields = self.call.request
        if _OPENING in orjson.dumps(request):
            request = self.context.secrets.resolve(self.context.host.activity(self.call.kind).before_secrets(request))
        return request

    def mark_started(self) -> None:
        if not self.context.host.mark_started(self.context, f"{self.call.step}.{self.call.attempt}"):
            raise Fault(OUTCOME_UNKNOWN, "outcome unknown: the run was cut off, and onCrash forbids running it again")

    def end(self, outcome: Outcome) -> None:
        context = self.context
        if self._is_out_of_time and ACTIVITIES[self.call.kind].runs_users_code and (reason := context.cancellation):
            outcome = Outcome(fault=Fault(reason.name, reason.message, trace=(outcome.fault or reason).trace))
        self.output, self.fault, self.unkept, self.missing = outcome
        context.finish_log()
        if context.has_secrets:
            self.secrets = context.secrets.found_in([self.output, self.fault and self.fault.dump(), self.unkept])

    def cancel(self, reason: Fault, grace: float = CANCEL_GRACE) -> None:
        """Users' code counts as running until it has really stopped, unless there is no `grace` at all."""
        kind = ACTIVITIES[self.call.kind]
        if self.give_up_at is None and not (kind.runs_users_code and grace):
            self.give_up_at = self.clock.monotonic() + max(grace, kind.wind_down)
        self._ask_to_end(reason, grace)

    def deadline(self) -> float | None:
        """When `is_overdue` next has something to do."""
        if self.is_cancelled or self.timeout is None or (started := self.started) is None:
            return self.give_up_at
        return started + self._allowance + parse_duration(self.timeout).length / SECOND

    def is_overdue(self, now: float) -> bool:
        """Cancel it if it is out of time. True if its thread should now be abandoned."""
        if self.timeout and not self.is_cancelled and (deadline := self.deadline()) is not None and now >= deadline:
            self._is_out_of_time = True
            ask = self._ask_to_end if ACTIVITIES[self.call.kind].runs_users_code else self.cancel
            ask(timed_out(self.timeout), 0)
        return self.give_up_at is not None and self.clock.monotonic() >= self.give_up_at

    def _ask_to_end(self, reason: Fault, grace: float) -> None:
        if not self.is_cancelled:
            self.is_cancelled, self.grace = True, grace
            self.context.cancel(reason)


class Reports:
    """What other threads have to tell the node's own about its attempts."""

    def __init__(self, wakeup: threading.Event) -> None:
        self._wakeup = wakeup
        self._ended: deque[Attempt] = deque()
        self._moved: deque[Attempt] = deque()

    def ended(self, attempt: Attempt, outcome: Outcome) -> None:
        attempt.end(outcome)
        self._ended.append(attempt)
        if not self._wakeup.is_set():
            self._wakeup.set()

    def moved_to_event_loop(self, attempt: Attempt) -> None:
        self._moved.append(attempt)
        if not self._wakeup.is_set():
            self._wakeup.set()

    def take_ended(self) -> list[Attempt]:
        return [self._ended.popleft() for _ in range(len(self._ended))]

    def take_moved(self) -> list[Attempt]:
        return [self._moved.popleft() for _ in range(len(self._moved))]
