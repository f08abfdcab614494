"""Plays an instance on the interpreter alone, standing in for the node and the world."""

from collections import deque
from textwrap import dedent, indent

import orjson

from kickoff.interpreter import interpreter
from kickoff.interpreter.definition import Process
from kickoff.interpreter.signals import (
    TICK,
    Answer,
    Call,
    CancelCall,
    Delivered,
    PassOn,
    Returned,
    StartChild,
    StopChild,
)
from kickoff.interpreter.state import State
from kickoff.languages.yaml.process import compile_process
from kickoff.languages.yaml.text import load_yaml
from kickoff.model.clock import SECOND
from kickoff.model.errors import Fault
from kickoff.model.identity import Identity

IDENTITY = Identity(1, 1, "P", 0)


def body_of(text):
    indented = indent(dedent(text), "    ")
    return load_yaml(f"processes:\n  P:\n{indented}".encode())["processes"]["P"]


def compiled(text):
    return compile_process("P", body_of(text))


def reloaded(state, process):
    return State.load(orjson.loads(orjson.dumps(state.dump())), process.activities)


class Stage:
    """A call to `task: log:NAME` is noted in `log` and returns its input. `fail:NAME` faults, and `hang:NAME` lasts.

    So does a child process, until `end(NAME)`.
    """

    def __init__(self, process, input=None, *, reloads=False):
        self.process = process if isinstance(process, Process) else compiled(process)
        self.reloads = reloads
        self.now = 0
        self.log, self.cancelled, self.passed_on = [], [], []
        self.answers = {}
        self.effects = []
        self._events = deque([TICK])
        self._hanging = {}
        self.state = interpreter.create(self.process, self.process.accept(input or {}), IDENTITY, 0, "starter")
        self._settle()

    @property
    def variables(self):
        return self.state.variables

    @property
    def fault(self):
        return self.state.fault and self.state.fault["name"]

    def answer(self, caller):
        """The reply, or the name of the fault."""
        answer = self.answers[caller]
        return answer.fault["name"] if answer.fault else answer.message

    def wait(self, seconds):
        end = self.now + seconds * SECOND
        while self.state.timers and not self.state.is_blocked and (due := min(self.state.timers.values())) <= end:
            self.now = max(self.now, due)
            self.apply(TICK)
        self.now = end
        return self

    def send(self, operation, message=None, caller=None, sent_at=None):
        keys = self.process.operations[operation].waiting_keys(message)
        sent_at = self.now if sent_at is None else sent_at
        envelope = {"operation": operation, "message": message, "keys": keys, "caller": caller, "sentAt": sent_at}
        return self.apply(Delivered(envelope, keys[0]))

    def end(self, name, output=None, fault=None):
        """End the oldest lasting call or child of this name."""
        step = next(step for step, (known, _) in self._hanging.items() if known == name)
        return self.apply(Returned(step, self._hanging.pop(step)[1], output, fault and Fault(fault)))

    def apply(self, event):
        self._events.append(event)
        self._settle()
        return self

    def _is_ready(self):
        return self.state.agenda and not self.state.is_blocked

    def _settle(self):
        while (self._events or self._is_ready()) and not self.state.outcome:
            if self.reloads:
                self.state = reloaded(self.state, self.process)
            event = TICK if self._is_ready() else self._events.popleft()
            for effect in interpreter.advance(self.process, self.state, event, IDENTITY, self.now):
                self._carry_out(effect)

    def _carry_out(self, effect):
        self.effects.append(effect)
        match effect:
            case Call():
                module, name = effect.request["task"].split(":")
                input = effect.request.get("input")
                self.log.append(" ".join([name, *map(str, (input or {}).values())]))
                if module == "hang":
                    self._hanging[effect.step] = (name, effect.attempt)
                else:
                    fault = Fault(name) if module == "fail" else None
                    self._events.append(Returned(effect.step, effect.attempt, input, fault))
            case CancelCall():
                self.cancelled.append(self._hanging.get(effect.step, [None])[0])
            case StartChild():
                self.log.append(effect.process)
                self._hanging[effect.step] = (effect.process, effect.attempt)
            case StopChild():
                self.log.append(f"stop {self._hanging[effect.step][0]}")
            case Answer():
                assert effect.caller not in self.answers
                self.answers[effect.caller] = effect
            case PassOn():
                self.passed_on.append(effect.envelope["operation"])
