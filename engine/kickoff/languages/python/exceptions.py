"""From a step's fault to the exception that `except` catches in a workflow, and from there to the instance's fault."""

from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from kickoff.languages.python.records import Ending
from kickoff.model.errors import Fault
from kickoff.model.faults import first_cause, to_fault
from kickoff.model.values import Fields, shorten

_ORIGIN = "_kickoff_origin"


class StepTimeout(Fault, TimeoutError):
    """The fault `timeout`, which `except TimeoutError` catches too."""


def rebuild(stored: Fields) -> BaseException:
    """The exception that a fault stands for, as its own class if that can be made again, and else as a `Fault`."""
    fault = (StepTimeout if stored["name"] == "timeout" else Fault).load(stored)
    if fault.exception:
        with suppress(Exception):
            return _make(fault.exception, fault)
    return fault


def with_origin(error: BaseException, event: int, fault: Fields | None = None) -> BaseException:
    """Note the event that an exception goes back to, and the step's fault that it stands for."""
    vars(error).setdefault(_ORIGIN, (event, fault))
    return error


def ending_for(error: BaseException, event: int) -> Ending:
    """How an exception from a workflow's body, in answer to `event`, ends the instance."""
    since = min((vars(it)[_ORIGIN][0] for it in _causes(error) if _ORIGIN in vars(it)), default=event)
    of_a_step: Fields | None = vars(first_cause(error)).pop(_ORIGIN, (0, None))[1]
    return {"fault": of_a_step or to_fault(error).dump(), "since": since, "is_of_a_step": bool(of_a_step)}


def _make(described: Fields, fault: Fault) -> Exception:
    kind: type = resolve_name(described["class"])
    # These two would be taken for the end of the coroutine that they are raised in.
    if not issubclass(kind, Exception) or issubclass(kind, StopIteration | StopAsyncIteration):
        return fault
    args = [fault.message] if described["args"] is None else described["args"]
    with suppress(Exception):
        error = kind(*args)
        vars(error).update(described["attributes"])
        if shorten(str(error)) == fault.message and not isinstance(error, Fault):
            return error
    # Its constructor takes something other than what it hands on to Exception's.
    error = kind.__new__(kind)
    error.args = tuple(args)
    vars(error).update(described["attributes"])
    if isinstance(error, Fault):
        vars(error).update(vars(fault))
    str(error)  # which may fail without what could not be stored
    return error


def _causes(error: BaseException) -> list[BaseException]:
    """An exception, and all that led to it or is grouped in it."""
    found = {id(error): error}
    queue = [error]
    for current in queue:
        inner: Any = current.exceptions if isinstance(current, BaseExceptionGroup) else ()
        for other in (current.__cause__, current.__context__, *inner):
            if other is not None and id(other) not in found:
                found[id(other)] = other
                queue.append(other)
    return queue
