"""Processes of many steps on several nodes, through crashes, lost commit replies, messages, stops and aborts."""

from collections import Counter, defaultdict
from contextlib import suppress

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    initialize,
    invariant,
    precondition,
    rule,
)

from kickoff import Conflict, Fault
from tests.support import databases
from tests.support.simulation import EXAMPLES, TwoNodes, simulate
from tests.support.tasks import TASK

FORWARD = ["book flight", "book hotel", "pay", "ship 1", "ship 2", "confirm"]


def call(step, **options):
    return {"name": step, "invoke": {"task": TASK, "input": {"order": "{{ order }}", "step": step}, **options}}


def undoable(step):
    return {**call(step), "compensationHandler": call(f"undo {step}")}


ORDER = {"order": "integer"}
PROCESSES = {
    "Shipping": {"inputs": ORDER, "forEach": "n", "in": [1, 2], "parallel": True, "do": call("ship {{ n }}")},
    "Order": {
        "inputs": ORDER,
        "sequence": [
            {"flow": [undoable("book flight"), undoable("book hotel")]},
            call("pay", retries=1, retryDelay="PT2S"),
            {"receive": "approve", "match": {"order": "{{ order }}"}},
            {"invoke": {"process": "Shipping", "input": {"order": "{{ order }}"}}},
            call("confirm"),
        ],
    },
}
orders = st.integers(0, 99)


class Simulation(TwoNodes):
    """Each payment fails at its first attempt, and every third order at its last step."""

    def __init__(self, db, calls):
        super().__init__(db, calls)
        self.ids, self.approved, self.stopped, self.aborted = [], set(), set(), set()
        for name, process in PROCESSES.items():
            self.engine.define(name, process)
            calls.on(name, self.perform)

    def perform(self, context):
        self.cluster.hold(context)
        step, order = context.input["step"], context.input["order"]
        if (step == "pay" and context.attempt == 1) or (step == "confirm" and order % 3 == 2):
            raise Fault("declined")

    def made(self, order):
        return [context for context in self.calls.contexts if context.input["order"] == order]

    @initialize()
    def start(self):
        for _ in range(3):
            self.order()

    @precondition(lambda self: len(self.ids) < 9)
    @rule()
    def order(self):
        self.ids.append(self.engine.start("Order", {"order": len(self.ids)}).id)
        self.cluster.settle()

    @rule(order=orders)
    def approve(self, order):
        if (order := order % len(self.ids)) not in self.approved:
            self.approved.add(order)
            self.engine.messages.send("Order", "approve", {"order": order})

    @rule(order=orders, action=st.sampled_from(["stop", "stop", "abort"]))
    def interrupt(self, order, action):
        order %= len(self.ids)
        if self.engine.instance(self.ids[order]).ended_at is None:
            with suppress(Conflict):
                getattr(self.engine, action)(self.ids[order])
                (self.stopped if action == "stop" else self.aborted).add(order)

    @invariant()
    def a_call_has_one_key_and_is_repeated_only_after_a_crash(self):
        attempts = defaultdict(list)
        for context in self.calls.contexts:
            attempts[context.input["order"], context.input["step"]].append((context.idempotency_key, context.attempt))
        keys = [{key for key, _ in made} for made in attempts.values()]
        assert {len(own) for own in keys} <= {1}
        assert len(set().union(*keys)) == len(keys)
        assert self.has_failed or all(len(made) == len({*made}) for made in attempts.values())

    def teardown(self):
        with self.cleanup:
            self.mend_connections()
            for order in range(len(self.ids)):
                self.approve(order)
            for _ in range(60):
                if self.engine.instances().items or any(peer.jobs() for peer in self.cluster.peers):
                    self.work()
            assert self.engine.instances().items == [], "an instance is stuck"
            for order, id in enumerate(self.ids):
                self.check_ending(order, self.engine.instance(id))
            ended = databases.sql(self.db, "SELECT chain, generation FROM kickoff_history")
            assert len(ended) == len({*ended})
            for table in ("inbox", "waiters"):
                assert databases.sql(self.db, f"SELECT * FROM kickoff_{table}") == []

    def check_ending(self, order, instance):
        steps = self.engine.steps(instance.id).items
        assert max(Counter(step.id for step in steps).values(), default=1) == 1, "a step is recorded twice"
        done, made = (
            {it.name for it in steps if it.status == "completed"},
            {it.input["step"] for it in self.made(order)},
        )
        if order in self.aborted or any(step.fault and step.fault.name == "crashed" for step in steps):
            return
        if instance.status == "completed":
            assert (sorted(made), order % 3) in ((sorted(FORWARD), 0), (sorted(FORWARD), 1))
        else:
            assert order in self.stopped or (instance.fault.name, order % 3) == ("declined", 2) or self.has_failed
            booked = {step for step in made if step.startswith("book")}
            assert {f"undo {step}" for step in booked} <= done, "a booking was made, and never undone"


@pytest.mark.timeout(120 * EXAMPLES)
def test_no_failure_loses_a_step_repeats_one_without_its_key_or_leaves_a_booking(db, calls):
    simulate(lambda: Simulation(db, calls))
