"""Functions that stand in for steps and jobs in a test."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from kickoff.activities import Performer
from kickoff.activities.task.calls import find
from kickoff.activities.task.signature import read_signature, signature_of
from kickoff.model.context import Context
from kickoff.model.faults import to_fault
from kickoff.model.values import Fields, Json, storable

Fake = Callable[..., Any]


class Faking(Performer):
    """Performs one kind of activity, but for the calls that have a fake."""

    def __init__(self, kind: str, real: Performer, fakes: Mapping[str, Fake]) -> None:
        self._kind = kind
        self._real = real
        self._fakes = fakes

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def before_secrets(self, request: Fields) -> Fields:
        return self._real.before_secrets(request)

    def perform(self, request: Fields, context: Context) -> Json:
        target = request[self._kind]
        if (fake := self._fakes.get(target) if isinstance(target, str) else None) is None:
            return self._real.perform(request, context)
        if self._kind == "task":
            return _call_like(target, fake, context.input, context)
        if self._kind != "workflow":
            return _finished(fake(request))
        try:
            ending = {"result": storable(_call_like(target, fake, context.input["arguments"], context))}
        except Exception as error:
            ending = {"fault": to_fault(error).dump(), "since": 0}
        return {"commands": [[], []], "ending": ending}

    def close(self) -> None:
        self._real.close()


def _call_like(name: str, fake: Fake, input: Fields, context: Context) -> Any:
    """With the arguments that the real function would get, by position where it takes them so, and no context."""
    real = find(name)
    args, kwargs = signature_of(real).to_arguments(input, context)
    parameters = [it for it in read_signature(real).parameters.values() if kwargs.get(it.name) is not context]
    bound = inspect.Signature(parameters).bind(
        *(it for it in args if it is not context), **{name: it for name, it in kwargs.items() if it is not context}
    )
    return _finished(fake(*bound.args, **bound.kwargs))


def _finished(result: Any) -> Any:
    return asyncio.run(result) if inspect.iscoroutine(result) else result
