"""Plays a Python workflow on the interpreter alone, in virtual time, standing in for the node and the world."""

import heapq
from itertools import count
from random import Random

from kickoff.activities.task.calls import call, find
from kickoff.interpreter import interpreter
from kickoff.interpreter.inbound import matching_key
from kickoff.interpreter.signals import TICK, Call, CancelCall, Delivered, PassOn, Returned, StopCall, stopped
from kickoff.languages.python.performer import WorkflowTurn
from kickoff.languages.python.process import compile_workflow
from kickoff.model.clock import SECOND
from kickoff.model.context import Context
from kickoff.model.identity import Identity
from kickoff.model.values import storable
from kickoff.runtime.workers.outcome import raised, returned
from tests.support.stage import reloaded

IDENTITY = Identity(1, 1, "P", 0)


class WorkflowStage:
    """A step takes as many seconds as its argument `takes` says, and one more if it is asked to stop."""

    def __init__(self, workflow, *args, breaks=0.0, turn_takes=0, seed=0):
        """`breaks` is the chance that the coroutine is lost at each turn."""
        self.process = compile_workflow(workflow.name, {})
        self.state = interpreter.create(self.process, workflow.input(args, {}), IDENTITY, 0)
        self.now = 0
        self.steps, self.sent, self.mailbox = [], [], []
        self.rebuilds = 0
        self._breaks, self._turn_takes, self._random = breaks, turn_takes, Random(seed)
        self._performer = WorkflowTurn(None)
        self._due, self._order, self._running = [], count(), {}
        self.at(0, lambda: self.apply(TICK))

    @property
    def ending(self):
        return self.state.fault["name"] if self.state.fault else self.state.output

    def at(self, seconds, act, *, first=False):
        heapq.heappush(self._due, (self.now + round(seconds * SECOND), -1 if first else next(self._order), act))
        return self

    def send(self, seconds, name, message):
        key = matching_key(self.process.mailbox, name, {})

        def send():
            self.sent.append(message)
            self.mailbox.append({"message": message, "keys": [key], "sentAt": self.now})

        return self.at(seconds, send)

    def play(self):
        """Until it ends, or nothing more is due."""
        while not self.state.outcome:
            wake, listeners = (
                self.state.wake_at(self.now),
                self.state.conversation and self.state.conversation.listeners,
            )
            self.mailbox.sort(key=lambda envelope: envelope["sentAt"])
            if self._due and self._due[0][:2] == (self.now, -1):
                heapq.heappop(self._due)[2]()
            elif envelope := next((it for it in self.mailbox if it["keys"][0] in (listeners or ())), None):
                self.mailbox.remove(envelope)
                self.apply(Delivered(envelope, envelope["keys"][0]))
            elif self._due and (wake is None or self._due[0][0] <= wake):
                self.now, _, act = heapq.heappop(self._due)
                act()
            elif wake is not None:
                self.now = max(self.now, wake)
                self.apply(TICK)
            else:
                break
        self._performer.close()
        return self

    def apply(self, event):
        if self._breaks:
            self.state = reloaded(self.state, self.process)
        for effect in interpreter.advance(self.process, self.state, event, IDENTITY, self.now):
            match effect:
                case Call(kind="workflow"):
                    self.at(self._turn_takes, lambda call=effect: self._turn(call), first=True)
                case Call():
                    self._running[effect.step] = effect
                    self.at(effect.request.get("input", {}).get("takes", 0), lambda call=effect: self._end(call))
                case StopCall():
                    self.at(1, lambda step=effect.step: self._stop(step))
                case CancelCall():
                    self._running.pop(effect.step, None)
                case PassOn():
                    self.mailbox.append(effect.envelope)

    def _turn(self, turn):
        self.rebuilds += bool(turn.request["input"].get("log"))
        is_lost = self._random.random() < self._breaks
        # Asking again must cost no time and bring no further events, or the two runs would not be of the same race.
        unheard = self.state.frames[turn.step].data["unheard"] if turn.step in self.state.frames else []
        if is_lost and not self._turn_takes and len(unheard) == len(turn.request["input"]["events"]):
            self._performer.close()
        output, fault, *_ = _perform(turn, lambda context: self._performer.perform(turn.request, context))
        if is_lost and output:
            output.pop("token", None)
        self.apply(Returned(turn.step, turn.attempt, output, fault))

    def _end(self, step):
        if self._running.get(step.step) is step:
            del self._running[step.step]
            self.steps.append(step.request)
            output, fault, *_ = _perform(
                step, lambda it: "task" in step.request and call(find(step.request["task"]), it.input, it)
            )
            self.apply(Returned(step.step, step.attempt, output, fault))

    def _stop(self, id):
        if step := self._running.pop(id, None):
            self.apply(Returned(step.step, step.attempt, fault=stopped()))


def _perform(request, perform):
    context = Context(None, IDENTITY, request.step, request.attempt)
    context.input = storable(request.request.get("input", {}))
    try:
        return returned(perform(context), context)
    except BaseException as error:
        return raised(error, context)
