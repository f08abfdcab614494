"""The messages that an instance waits for, and what they must hold to reach it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from kickoff.interpreter.correlation import set_variable
from kickoff.interpreter.definition import Process
from kickoff.interpreter.inbound import Correlation
from kickoff.interpreter.stored import StoredInstance
from kickoff.model.clock import Instant
from kickoff.model.errors import Fault
from kickoff.model.identity import Identity
from kickoff.model.secrets import masked
from kickoff.model.values import Fields, Json
from kickoff.model.views import AwaitedMessage


class _Scope(NamedTuple):
    now: Instant
    instance: Identity
    variables: Fields

    def read(self, name: str) -> Json:
        return self.variables[name]


def awaited_messages(
    process: Process, stored: StoredInstance, identity: Identity, now: Instant
) -> Iterator[AwaitedMessage]:
    for frame in stored.open_frames():
        activity = process.activities[frame.activity]
        if process.function and activity.kind == "receive":
            yield AwaitedMessage(operation=str(frame.name).removeprefix("receive "))
        for inbound in activity.inbounds:
            scope = _Scope(now, identity, stored.variables_at(frame.id))
            match = {name: value for use in inbound.correlations for name, value in _values(use, scope)}
            fields = {name: inbound.fields.get(name, "string") for name in (*match, *inbound.fields)}
            shown = {name: masked(value, stored.secrets) for name, value in match.items() if value is not None}
            yield AwaitedMessage(operation=inbound.operation, types=fields, match=shown)


def _values(use: Correlation, scope: _Scope) -> Iterator[tuple[str, Json]]:
    """None for a field that the first message is still to set."""
    values = None
    with suppress(Fault):
        values = use.expected(scope) if use.expected else scope.variables.get(set_variable(use.set))
    return zip(use.fields, values or [None] * len(use.fields), strict=False)
