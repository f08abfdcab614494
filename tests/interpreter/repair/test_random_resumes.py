"""Whatever the process, and whichever steps fail, resuming leads to the calls and the output of a run with no fault."""

from collections import Counter
from itertools import count
from random import Random

import pytest

from kickoff.interpreter.recovery import LateAnswer
from kickoff.interpreter.signals import Call, CancelCall, Returned, StartChild, Stop, StopCall, StopChild
from kickoff.languages.yaml.process import compile_process
from kickoff.model.clock import SECOND
from kickoff.model.errors import Fault
from tests.support.repair_stage import RepairStage

SEEDS = range(40)


class Author:
    """Each step adds to the variable that it is given, and no two branches share one, so timing changes no value."""

    def __init__(self, seed, blocks):
        self.blocks = blocks
        self.random = Random(seed)
        self.numbers = count()

    def step(self, depth, total):
        kinds = [self.sequence, self.flow, self.links, self.loop, self.for_each, self.choice, self.scope, self.caught]
        return self.random.choice(kinds)(depth - 1, total) if depth else self.call(total)

    def call(self, total):
        name = f"v{next(self.numbers)}"
        target = self.random.choice([{"task": "any:call"}] * 3 + [{"process": "Child"}])
        invoke = {"name": name, "invoke": {**target, "input": {"n": f"{{{{ {total} }}}}"}}, "output": name}
        steps = [invoke, {"assign": {total: f"{{{{ ({total} * 3 + {name}) % 1009 }}}}"}}]
        if self.random.random() < 0.3:
            steps.insert(self.random.randrange(3), self.wait())
        return {"scope": steps, "variables": {name: None}}

    def wait(self):
        return {"wait": {"for": f"PT{self.random.randint(1, 9)}S"}}

    def sequence(self, depth, total):
        return {"sequence": [self.step(depth, total), self.step(self.random.randint(0, depth), total)]}

    def flow(self, depth, total, linked=False):
        totals = [f"t{next(self.numbers)}" for _ in range(3 if linked else 2)]
        branches = [{"sequence": [self.step(0 if linked else depth, name)], "name": name} for name in totals]
        if linked:
            branches[0]["after"] = totals[1:]
        add_up = {"assign": {total: f"{{{{ {' + '.join(totals)} }}}}"}}
        return {"scope": [{"flow": branches}, add_up], "variables": dict.fromkeys(totals, f"{{{{ {total} }}}}")}

    def links(self, depth, total):
        return self.flow(depth, total, linked=True)

    def loop(self, depth, total):
        turn = f"i{next(self.numbers)}"
        body = [self.step(depth, total), {"assign": {turn: f"{{{{ {turn} + 1 }}}}"}}]
        word, test = self.random.choice([("while", "<"), ("repeatUntil", ">=")])
        return {word: f"{{{{ {turn} {test} 2 }}}}", "do": body, "variables": {turn: 0}}

    def for_each(self, depth, total):
        item, results = f"i{next(self.numbers)}", f"r{next(self.numbers)}"
        loop = {"forEach": item, "in": [1, 5, 2], "parallel": self.random.choice([False, 2, True])}
        loop |= {"do": self.step(depth, item), "collect": f"{{{{ {item} }}}}", "output": results}
        add_up = {"assign": {total: f"{{{{ {total} + {results}[0] * 7 + {results} | sum }}}}"}}
        return {"scope": [loop, add_up], "variables": {results: None}}

    def choice(self, depth, total):
        return {"if": f"{{{{ {total} is even }}}}", "then": self.step(depth, total), "else": self.call(total)}

    def scope(self, depth, total):
        spoil = {"assign": {total: -1}}
        handlers = self.random.choice(
            [
                {"faultHandlers": {"catchAll": [spoil, "rethrow"]}},
                {"faultHandlers": {"away": [self.wait(), spoil, {"throw": "translated"}]}},
                {"terminationHandler": [spoil, self.wait()]},
                {"isolated": True},
            ]
        )
        return {"scope": [self.step(depth, total)], **handlers}

    def caught(self, depth, total):
        handled = {"throw": "expected", "faultHandlers": {"expected": {"assign": {total: f"{{{{ {total} + 1 }}}}"}}}}
        return {"sequence": ["empty" if self.blocks else handled, self.step(depth, total)]}


class World(RepairStage):
    """Ends calls and children in a random order. Each fails, the first time, with the chance `trouble`."""

    def __init__(self, process, seed, trouble, reloads=False):
        self.random, self.trouble = Random(seed), trouble
        self.running, self.ended, self.late, self.failed = {}, {}, {}, set()
        self.made = Counter()
        super().__init__(process, reloads=reloads)

    def run(self, stops=False):
        self.resumes = 0
        while self.state.outcome != "completed":
            if self.state.outcome or self.state.is_blocked:
                self._repair()
            elif stops and self.random.random() < 0.05:
                self.apply(Stop())
            elif self.running and self.random.random() < 0.7:
                self._end(self.random.choice([*self.running]))
            else:
                self.wait(1)
            assert self.now / SECOND + self.resumes < 5000, "it is stuck"
        return self

    def _repair(self):
        self.resumes += 1
        late, self.late = self.late, {}
        self.resume(late=late)
        for child in self.resumption.children:
            start = self.ended.pop(child.id)
            start.attempt = child.attempt
            self.running[child.step] = start

    def _carry_out(self, effect):
        match effect:
            case Call() | StartChild():
                assert effect.occurrence not in self.ended, "a child is resumed in place"
                self.running[effect.step] = effect
            case CancelCall():
                call = self.running.pop(effect.step)
                if self.random.random() < 0.5:
                    self.late[call.step] = LateAnswer(self._make(call), None)
            case StopCall() | StopChild() if self.random.random() < 0.5 and effect.step in self.running:
                self._events.append(self._failure(self.running.pop(effect.step), "stopped"))

    def _end(self, step):
        call = self.running.pop(step)
        if call.occurrence not in self.failed and self.random.random() < self.trouble:
            self.failed.add(call.occurrence)
            self.apply(self._failure(call, "away"))
        else:
            self.apply(Returned(step, call.attempt, self._make(call)))

    def _failure(self, call, name):
        child = call.occurrence if isinstance(call, StartChild) else None
        self.ended.update({child: call} if child else {})
        return Returned(call.step, call.attempt, fault=Fault(name), child=child)

    def _make(self, call):
        number = (call.input if isinstance(call, StartChild) else call.request["input"])["n"]
        self.made[call.occurrence, number] += 1
        return number * 2 + 1


def process_of(seed, **fields):
    steps = Author(seed, blocks=bool(fields)).step(3, "total")
    return compile_process("P", {"variables": {"total": 1}, "sequence": [steps], "output": "{{ total }}", **fields})


@pytest.mark.parametrize("seeds", [SEEDS, pytest.param(range(40, 400), marks=pytest.mark.slow)], ids=["few", "many"])
def test_a_resumed_run_equals_one_that_never_failed(seeds):
    resumes = 0
    for seed in seeds:
        process = process_of(seed, **({"onFault": "block"} if seed % 4 == 0 else {}))
        expected = World(process, seed, trouble=0).run()
        assert {*expected.made.values()} == {1}
        for stops in (False, True):
            world = World(process, seed, trouble=0.3, reloads=seed % 2).run(stops)
            assert (world.made, world.state.output) == (expected.made, expected.state.output), seed
            assert (world.running, world.state.frames, world.state.recovery) == ({}, {}, None), seed
            resumes += world.resumes
    assert resumes > 3 * len(seeds)
