"""What a call returned or raised, as values that can be stored."""

from collections.abc import Awaitable
from typing import NamedTuple

from kickoff.activities import MissingCode
from kickoff.model.context import Context, Poll, Unkept
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.faults import first_cause, to_fault
from kickoff.model.values import Json, clean, shorten, storable


class Outcome(NamedTuple):
    output: Json | Poll = None
    """Beside a fault, its data."""
    fault: Fault | None = None
    unkept: str | None = None
    """Why the result of a call that succeeded cannot be stored."""
    missing: str | None = None
    """Why the call could not begin on this node."""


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


async def awaited(work: Awaitable[object], context: Context) -> Outcome:
    try:
        return returned(await work, context)
    except BaseException as error:
        return raised(error, context)


def raised(error: BaseException, context: Context) -> Outcome:
    if isinstance(error, MissingCode):
        return Outcome(missing=shorten(clean(str(error)), 500))
    try:
        cause = first_cause(error)
        if isinstance(cause, SystemExit):
            if not cause.code:
                return NOTHING
            cause = error = Fault("SystemExit", f"the task exited with {cause.code}")
        fault = to_fault(error)
        if isinstance(cause, Fault) and context.noticed_cancellation and (reason := context.cancellation):
            fault = Fault(reason.name, reason.message, fault.data, cause.trace)
    except Exception:  # describing an error runs its class's own code
        fault = Fault(type(error).__name__)
    return Outcome(fault.data, fault)
