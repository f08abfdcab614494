"""Replays logs against the code on disk, in a process of its own, as a new worker would after a deploy."""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import orjson

from kickoff.activities.task.hooks import set_up_django
from kickoff.languages.python.execution import Execution
from kickoff.languages.python.performer import find_workflow
from kickoff.languages.python.records import Record
from kickoff.languages.python.replay import replay
from kickoff.model.context import Context
from kickoff.model.faults import to_fault
from kickoff.model.identity import Identity
from kickoff.model.values import Fields

_SECONDS_FOR_EACH = 60


class Case(NamedTuple):
    function: str
    instance: Identity
    arguments: Fields
    log: list[Record]


def rehearse(cases: Iterable[Case], folders: Sequence[str]) -> Iterator[str | None]:
    """For each, why it would not go on, or None. Modules are also looked for in `folders`."""
    with tempfile.TemporaryDirectory() as scratch:
        given, answers = Path(scratch, "cases"), Path(scratch, "answers")
        with given.open("wb") as file:
            count = sum(bool(file.write(orjson.dumps([*case], option=orjson.OPT_APPEND_NEWLINE))) for case in cases)
        done = 0
        while done < count:  # code that ends its process spoils only its own case
            answers.write_bytes(b"")
            subprocess.run(
                [sys.executable, "-B", "-m", __name__, given, answers, str(done), *sys.path, *folders],
                env={"PYTHONHASHSEED": "0", **os.environ},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                check=False,
            )
            found = [*map(orjson.loads, answers.read_bytes().splitlines())]
            if done + len(found) < count:
                found.append(f"the code crashes, or does not come to a step within {_SECONDS_FOR_EACH} seconds")
            done += len(found)
            yield from found


def _cause(function: str, instance: Fields, arguments: Fields, log: list[Record]) -> str | None:
    identity = Identity(**instance)
    try:
        execution = Execution(find_workflow(function), arguments, identity)  # type: ignore[abstract]
        try:
            replay(execution, log, Context(None, identity, 0, 1))  # type: ignore[arg-type]
        finally:
            execution.close()
    except BaseException as error:
        return str(to_fault(error))
    fault = (execution.ending or {}).get("fault")
    return f"the code now raises {fault['name']}: {fault['message']}" if fault else None


def _main(given: str, answers: str, first: str, *path: str) -> None:
    # Cached bytecode is trusted by its file's size and the second of its last change, which an edit may not alter.
    sys.path[:], sys.pycache_prefix = path, str(Path(given).parent)
    set_up_django()
    with Path(given).open("rb") as cases, Path(answers).open("wb", buffering=0) as out:
        for line in itertools.islice(cases, int(first), None):
            signal.alarm(_SECONDS_FOR_EACH)
            out.write(orjson.dumps(_cause(*orjson.loads(line)), option=orjson.OPT_APPEND_NEWLINE))
    os._exit(0)  # whatever threads the user's modules have started


if __name__ == "__main__":
    _main(*sys.argv[1:])
