"""Whatever is nested in whatever, an instance ends, leaves nothing open, and answers each caller once."""

from contextlib import suppress
from itertools import count
from random import Random

import pytest

from kickoff.interpreter.signals import Call, Stop
from kickoff.languages.yaml.process import compile_process
from kickoff.model.errors import InvalidInput

SEEDS = range(100)


class Author:
    def __init__(self, seed):
        self.random = Random(seed)
        self.names = []
        self.numbers = count()

    def seconds(self):
        return f"PT{self.random.randint(1, 4)}S"

    def step(self, depth, handler=None):
        random = self.random
        step = self.structured(depth, handler) if depth and random.random() < 0.8 else self.basic(handler)
        if depth and random.random() < 0.6:
            step |= self.handlers(depth - 1, handler)
        if self.names and random.random() < 0.05:
            step |= {"after": random.choice(self.names), "suppressJoinFailure": random.random() < 0.7}
        self.names.append(step.setdefault("name", f"s{next(self.numbers)}"))
        return step

    def basic(self, handler):
        pick = [{"receive": "ask", "then": {"reply": "ask"}}, {"wait": {"for": self.seconds()}}]
        steps = [{"empty": None}, {"throw": "oops"}, {"pick": pick}, {"invoke": {"task": "log:call"}}]
        steps += 3 * [{"wait": {"for": self.seconds()}}] + 2 * [{"compensate": None}] * bool(handler)
        return self.random.choice(steps + [{"rethrow": None}] * (handler == "faultHandlers"))

    def structured(self, depth, handler):
        random, word = self.random, self.random.choice(["sequence", "flow", "flow", "if", "forEach"])
        if word == "forEach":
            options = {"parallel": random.random() < 0.7, "enough": random.choice([None, 1, 2])}
            return {"forEach": "n", "in": [1, 2], "do": self.step(depth - 1, handler), **options}
        parts = [self.step(depth - 1, handler) for _ in range(2)]
        return {"if": random.random() < 0.5, "then": parts[0], "else": parts[1]} if word == "if" else {word: parts}

    def handlers(self, depth, handler):
        choices = {
            "faultHandlers": lambda: {"catchAll": self.step(depth, "faultHandlers")},
            "compensationHandler": lambda: self.step(depth, "compensationHandler"),
            "terminationHandler": lambda: self.step(depth, "terminationHandler"),
            "eventHandlers": lambda: [{"wait": {"for": self.seconds()}, "then": self.step(depth, handler)}],
            "isolated": lambda: True,
        }
        return {key: choices[key]() for key in self.random.sample([*choices], 2)}


def process_of(seed):
    attempts = count()
    while True:
        with suppress(InvalidInput):
            return compile_process("P", {"flow": [Author(f"{seed} {next(attempts)}").step(4)]})


@pytest.fixture(scope="module")
def processes():
    return {seed: process_of(seed) for seed in SEEDS}


def test_every_instance_ends_cleanly(play, processes):
    for seed, process in processes.items():
        stage, callers = play(process), []
        for second in range(8):
            if second == seed % 16:
                stage.apply(Stop())
            if not stage.wait(1).state.outcome and "ask" in process.operations:
                callers.append(f"caller {second}")
                stage.send("ask", caller=callers[-1])
        state = stage.wait(3600).state
        assert (bool(state.outcome), state.frames, state.timers, state.calls) == (True, {}, {}, {}), seed
        assert len(stage.answers.keys() - {"starter"}) + len(stage.passed_on) == len(callers), seed
        occurrences = [effect.occurrence for effect in stage.effects if isinstance(effect, Call)]
        assert len({*occurrences}) == len(occurrences), seed
