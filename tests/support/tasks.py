"""A task whose behaviour a test decides."""

import threading
from collections import defaultdict

TASK = "tests.support.tasks:perform"


class Calls:
    def __init__(self):
        self.contexts = []
        self.behaviours = defaultdict(lambda: lambda context: None)
        self.released = threading.Event()

    def on(self, name, behaviour):
        self.behaviours[name] = behaviour

    def block(self, context):
        """A behaviour: ignore cancellation, and return only when `released` is set or the test ends."""
        self.released.wait(60)

    def slots(self, name=None):
        """The slots that have run, as HH:MM:SS."""
        return [f"{context.slot:%H:%M:%S}" for context in self.contexts if name in (None, context.name)]

    def __len__(self):
        return len(self.contexts)


current = Calls()


def perform(context):
    calls = current
    calls.contexts.append(context)
    return calls.behaviours[context.name](context)


def fail(context):
    raise ValueError("the disk is on fire")


def refuse(password):
    raise ValueError(f"{password!r} is wrong")
