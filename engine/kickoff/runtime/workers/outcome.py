"""What a call returned or raised, as values that can be stored."""

import traceback
from typing import NamedTuple

from kickoff.model.context import Context, Poll, Unkept
from kickoff.model.errors import Fault, InvalidInput, KickoffError
from kickoff.model.values import Json, clean, shorten, storable

_TRACE_LENGTH = 16_000


class Outcome(NamedTuple):
    output: Json | Poll = None
    """Beside a fault, its data."""
    fault: Fault | None = None
    unkept: str | None = None
    """Why the result of a call that succeeded cannot be stored."""


NOTHING = Outcome()


def returned(value: object, context: Context) -> Outcome:
    if context.noticed_cancellation and context.cancellation:
        return raised(context.cancellation, context)
    if value is None:
        return NOTHING
    if isinstance(value, Unkept):
        return Outcome(unkept=value.cause)
    try:
        return Outcome(value if isinstance(value, Poll) else storable(value))
    except InvalidInput as error:
        return Outcome(unkept=str(error))
    except Exception as error:  # reading a lazy result runs the user's code
        return raised(error, context)


def raised(error: BaseException, context: Context) -> Outcome:
    try:
        cause = _first_cause(error)
        if isinstance(cause, SystemExit):
            if not cause.code:
                return NOTHING
            cause = error = Fault("SystemExit", f"the task exited with {cause.code}")
        fault = _to_fault(cause, error, context)
    except Exception:  # describing an error runs its class's own code
        fault = Fault(type(error).__name__)
    return Outcome(fault.data, fault)


def _first_cause(error: BaseException) -> BaseException:
    """A task group wraps what its tasks raise. Handlers are written for what is inside."""
    if isinstance(error, BaseExceptionGroup):
        return _first_cause((error.subgroup(Fault) or error).exceptions[0])
    return error


def _to_fault(error: BaseException, whole: BaseException, context: Context) -> Fault:
    if isinstance(error, Fault):
        name, message, data, trace = error.name, error.message, error.data, error.trace
        if context.noticed_cancellation and (reason := context.cancellation):
            name, message = reason.name, reason.message
        elif whole is not error:
            trace = _trace(whole)
        elif error.__cause__ and not trace:
            trace = _trace(error.__cause__)
    else:
        name, message, data = type(error).__name__, _message(error), None
        trace = None if isinstance(error, KickoffError) else _trace(whole)
    name, message, trace = (clean(str(text or "")) for text in (name, message, trace))
    message = shorten(message)
    try:
        data = storable(data)
    except InvalidInput as problem:
        data, message = None, f"{message} (its data was not kept: {problem})"
    return Fault(shorten(name, 200), message, data, trace[-_TRACE_LENGTH:] or None)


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
