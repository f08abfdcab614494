"""Replays a workflow's log against the code that this process finds."""

from kickoff.languages.python.execution import Execution
from kickoff.languages.python.performer import find_workflow
from kickoff.languages.python.records import Record
from kickoff.languages.python.replay import replay
from kickoff.model.context import Context
from kickoff.model.identity import Identity
from kickoff.model.values import Fields


def rehearse(function: str, identity: Identity, arguments: Fields, log: list[Record]) -> str | None:
    """Returns or raises why it would not go on."""
    execution = Execution(find_workflow(function), arguments, identity)  # type: ignore[abstract]
    try:
        replay(execution, log, Context(None, identity, 0, 1))  # type: ignore[arg-type]
    finally:
        execution.close()
    fault = (execution.ending or {}).get("fault")
    return f"the code now raises {fault['name']}: {fault['message']}" if fault else None
