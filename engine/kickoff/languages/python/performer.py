"""Lets a workflow's coroutine hear of events, in a worker, and keeps it alive for the next ones."""

import atexit
import secrets
import threading
import time
from collections import OrderedDict
from itertools import count
from typing import Any, NamedTuple, cast

from kickoff.activities import Performer, Style
from kickoff.activities.task.calls import find
from kickoff.languages.python.execution import Execution
from kickoff.languages.python.functions import Workflow
from kickoff.languages.python.records import Answer, Record, Turn
from kickoff.languages.python.replay import replay
from kickoff.model.context import Context, Host
from kickoff.model.errors import Fault
from kickoff.model.secrets import literal
from kickoff.model.values import Fields

MAX_LIVE = 2000
IDLE_SECONDS = 60.0
# A workflow with a shorter log is quickly rebuilt, so it holds no memory while it sleeps.
_WORTH_KEEPING = 100


class Live(NamedTuple):
    execution: Execution
    since: float


class WorkflowTurn(Performer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        # A token is good for one turn, so a coroutine that has heard what was never stored is not used again.
        self._live: OrderedDict[str, Live] = OrderedDict()
        self._tokens = map(f"{secrets.token_hex(8)}.{{}}".format, count())
        self._lock = threading.Lock()
        atexit.register(self.close)

    def before_secrets(self, request: Fields) -> Fields:
        return cast(Fields, literal(request))

    def load(self, request: Fields) -> Style:
        find_workflow(request["workflow"])
        return Style.PLAIN

    def perform(self, request: Fields, context: Context) -> Answer:
        turn, workflow = cast(Turn, context.input), find_workflow(request["workflow"])
        if "token" not in turn:
            execution = Execution(workflow, turn["arguments"], context.instance)  # type: ignore[abstract]
        elif (live := self._take(turn["token"], workflow)) is None:
            return {}
        else:
            execution = live
        answer: Answer = {}
        try:
            extra = replay(execution, turn["log"], context) if "log" in turn else []
            answer["commands"] = [_placed(execution, extra)]
            for event in turn["events"]:
                if not execution.ending:
                    execution.hear(event, execution.length, context)
                    answer["commands"].append(_placed(execution, execution.take_commands()))
            if execution.ending:
                answer["ending"] = execution.ending
            elif _is_worth_keeping(execution):
                answer["token"], context.affinity = self._keep(execution), IDLE_SECONDS
        finally:
            if "token" not in answer:
                execution.close()
        return answer

    def close(self) -> None:
        atexit.unregister(self.close)
        with self._lock:
            lives, self._live = self._live, OrderedDict()
        for live in lives.values():
            live.execution.close()

    def _take(self, token: str, workflow: Workflow[..., Any]) -> Execution | None:
        with self._lock:
            live = self._live.pop(token, None)
        if live and live.execution.workflow != workflow:  # its module was loaded again
            live.execution.close()
            return None
        return live and live.execution

    def _keep(self, execution: Execution) -> str:
        token, now, evicted = next(self._tokens), time.monotonic(), []
        with self._lock:
            self._live[token] = Live(execution, now)
            while len(self._live) > MAX_LIVE or next(iter(self._live.values())).since < now - IDLE_SECONDS:
                evicted.append(self._live.popitem(last=False)[1])
        for live in evicted:
            live.execution.close()
        return token


def find_workflow(name: str) -> Workflow[..., Any]:
    code = find(name)
    if not isinstance(code, Workflow):
        raise Fault("invalidTask", f"{name} is not a workflow; mark it with @workflow")
    return code


def _placed(execution: Execution, commands: list[Record]) -> list[Record]:
    for place, command in enumerate(commands, execution.length):
        execution.place(command, place)
    execution.length += len(commands)
    return commands


def _is_worth_keeping(execution: Execution) -> bool:
    return execution.length > _WORTH_KEEPING or any(it.command["call"] == "step" for it in execution.open.values())
