"""Rebuilding a coroutine from its log, and telling when the code no longer matches it."""

from collections.abc import Sequence

from kickoff.languages.python.execution import Execution
from kickoff.languages.python.records import Record, describe_command
from kickoff.model.context import Context
from kickoff.model.errors import Fault

MISMATCH = "codeMismatch"


def replay(execution: Execution, log: Sequence[Record], turn: Context) -> list[Record]:
    """Returns what the code asks for beyond the log. Raises the fault `codeMismatch` if it asks for anything else."""
    events = [place for place, record in enumerate(log) if "at" in record]
    execution.patches = {record["patch"]: True for record in log if "patch" in record}
    execution.is_replaying = True
    extra: list[Record] = []
    for start, end in zip(events, [*events[1:], len(log)], strict=False):
        execution.hear(log[start], start, turn)
        # Commands in answer to one event may come in any order, as those from a set do.
        recorded = {_identity(log[place]): place for place in range(start + 1, end) if "patch" not in log[place]}
        extra = []
        for command in execution.take_commands():
            if (place := recorded.pop(_identity(command), None)) is None:
                extra.append(command)
            else:
                execution.place(command, place)
        if recorded or (end < len(log) and (extra or execution.ending)):
            unclaimed = next(iter(recorded.values()), end)
            raise Fault(MISMATCH, f"{_what_it_does(execution, extra, log)}, {_what_it_did(log, unclaimed)}")
    execution.is_replaying = False
    execution.length = len(log)
    return extra


def _identity(command: Record) -> str | int:
    return command["key"] if "key" in command else command["cancel"]


def _what_it_does(execution: Execution, extra: list[Record], log: Sequence[Record]) -> str:
    if extra and "call" in extra[0]:
        return f"the code now calls {describe_command(extra[0], log)}"
    if error := execution.failure or execution.error:
        return f"the code now raises {type(error).__name__}: {error}"
    if execution.ending:
        return "the code now returns"
    return f"the code now calls {describe_command(extra[0], log)}" if extra else "the code now calls nothing more"


def _what_it_did(log: Sequence[Record], place: int) -> str:
    command = next((it for it in log[place:] if "call" in it or "cancel" in it), None)
    command = command or log[log[place].get("of", 0)]
    did = f"called {describe_command(command, log)}" if "at" not in command else "was stopped"
    return f"where this instance {did}; mend the code, or put the change behind patched(), and resume"
