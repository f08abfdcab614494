"""From an exception of a user's code to the fault that is stored."""

import traceback

from kickoff.model.errors import Fault, InvalidInput, KickoffError
from kickoff.model.values import Fields, Json, clean, shorten, storable

_TRACE_LENGTH = 16_000


def first_cause(error: BaseException) -> BaseException:
    """A task group wraps what its tasks raise. Handlers are written for what is inside."""
    if isinstance(error, BaseExceptionGroup):
        return first_cause((error.subgroup(Fault) or error).exceptions[0])
    return error


def to_fault(whole: BaseException) -> Fault:
    error = first_cause(whole)
    if isinstance(error, Fault):
        name, message, data, trace = error.name, error.message, error.data, error.trace
        if whole is not error:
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
    return Fault(shorten(name, 200), message, data, trace[-_TRACE_LENGTH:] or None, _describe(error))


def _describe(error: BaseException) -> Fields | None:
    kind = type(error)
    if kind is Fault:
        return None
    # Unlike `args`, this has an OSError's file name.
    args = error.__reduce__()[1] if isinstance(error, OSError) else error.args
    skipped = vars(Fault("")) if isinstance(error, Fault) else ()
    return {
        "class": f"{kind.__module__}:{kind.__qualname__}",
        "names": [base.__name__ for base in kind.__mro__[:-2]],
        "args": None if isinstance(error, Fault) else _json_or_none(args),
        "attributes": {name: _json_or_none(value) for name, value in vars(error).items() if name not in skipped},
    }


def _json_or_none(value: object) -> Json:
    try:
        return storable(value, _TRACE_LENGTH)
    except InvalidInput:
        return None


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
