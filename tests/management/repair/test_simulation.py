"""Resume, migrate and delete, racing with crashes, messages and aborts."""

from collections import Counter, defaultdict
from contextlib import suppress

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from kickoff import Conflict, Fault
from tests.support import databases
from tests.support.simulation import EXAMPLES, TwoNodes, simulate
from tests.support.tasks import TASK

ORDERS = 6
STEPS = ["charge", "pack", "label", "ship 1", "ship 2", "confirm"]
orders = st.integers(0, ORDERS - 1)


def call(step, **options):
    name = step.split()[0]
    return {"name": name, "invoke": {"task": TASK, "input": {"order": "{{ order }}", "step": step}, **options}}


def order_process(version):
    """Each version has one more step at its start, which renumbers all others."""
    approval = {"name": "approval", "receive": "approve", "match": {"order": "{{ order }}"}}
    shipping = {"name": "shipping", "invoke": {"process": "Shipping", "input": {"order": "{{ order }}"}}}
    branches = [[call("pack"), shipping], call("label"), approval]
    steps = [*["empty"] * version, call("charge"), {"flow": branches}, call("confirm", onFault="block")]
    return {"inputs": {"order": "integer"}, "sequence": steps}


SHIPPING = {"inputs": {"order": "integer"}, "forEach": "n", "in": [1, 2], "parallel": True, "do": call("ship {{ n }}")}


class Simulation(TwoNodes):
    """Each order has two steps that fail the first time. The schedule's runs all do."""

    def __init__(self, db, calls):
        super().__init__(db, calls)
        self.version, self.ids, self.deleted = 0, [], []
        self.approved, self.aborted, self.failed = set(), set(), set()
        self.successes, self.begun_before_a_crash = Counter(), set()
        self.engine.define("Shipping", SHIPPING)
        self.engine.define("Order", order_process(0))
        for name in ("Order", "Shipping", "report"):
            calls.on(name, self.perform)

    def perform(self, context):
        self.cluster.hold(context)
        made = order, step = context.input["order"], context.input["step"]
        if step in ("report", STEPS[order], STEPS[(order * 2 + 1) % 6]) and context.idempotency_key not in self.failed:
            self.failed.add(context.idempotency_key)
            raise Fault("away")
        self.successes[made] += 1

    def schedule(self):
        self.engine.schedule("report", interval="PT4S", task=TASK, input={"order": 0, "step": "report"})

    @initialize()
    def start(self):
        self.ids = [self.engine.start("Order", {"order": order}).id for order in range(ORDERS)]
        self.schedule()
        self.cluster.settle()

    @rule(order=orders)
    def approve(self, order):
        if order not in self.approved:
            self.approved.add(order)
            self.engine.messages.send("Order", "approve", {"order": order})

    @rule(order=orders, newest=st.booleans())
    def resume(self, order, newest):
        with suppress(Conflict):
            self.engine.resume(self.ids[order], newest=newest)

    @rule(selection=st.sampled_from([{"process": "Order"}, {"process": "Shipping"}, {"name": "report"}]))
    def resume_in_bulk(self, selection):
        self.engine.repairs.in_bulk("resume", **selection)

    @rule()
    def migrate(self):
        self.version += 1
        self.engine.define("Order", order_process(self.version))
        self.engine.migrate("Order")

    @rule(order=orders)
    def abort(self, order):
        if len(self.aborted) < 2 and self.engine.instance(self.ids[order]).ended_at is None:
            self.engine.abort(self.ids[order])
            self.aborted.add(order)

    @rule()
    def delete_the_schedule(self):
        self.deleted.append(self.engine.get_schedule("report").instance.partition(".")[0])
        self.engine.delete_schedule("report")
        self.schedule()

    @invariant()
    def a_step_has_one_key_and_succeeds_twice_only_after_a_crash(self):
        keys = defaultdict(set)
        for context in self.calls.contexts:
            if context.name != "report":
                keys[context.input["order"], context.input["step"]].add(context.idempotency_key)
        assert all(len(own) == 1 for own in keys.values())
        if self.has_failed:
            self.has_failed, self.begun_before_a_crash = False, {*keys}
        assert [made for made in keys if self.successes[made] > 1 and made not in self.begun_before_a_crash] == []

    @invariant()
    def an_instance_is_live_or_ended_and_none_outlives_its_schedule(self):
        live = databases.sql(self.db, "SELECT coalesce(run_of, id), generation FROM kickoff_instances")
        ended = databases.sql(self.db, "SELECT chain, generation FROM kickoff_history WHERE outcome <> 'skipped'")
        assert len({*live, *ended}) == len(live) + len(ended)
        assert {str(chain) for chain, _ in live}.isdisjoint(self.deleted)

    def teardown(self):
        with self.cleanup:
            self.mend_connections()
            if self.ids:
                self.engine.delete_schedule("report")
            for order in range(len(self.ids)):
                self.approve(order)
            wanted = [order for order in range(len(self.ids)) if order not in self.aborted]
            for _ in range(60):
                if any(self.engine.instance(self.ids[order]).status != "completed" for order in wanted):
                    self.resume_in_bulk({"process": "Order"})
                    self.work()
            self.a_step_has_one_key_and_succeeds_twice_only_after_a_crash()
            for order in wanted:
                assert self.engine.instance(self.ids[order]).status == "completed"
                assert all(self.successes[order, step] for step in STEPS)
                done = Counter(it.name for it in self.engine.steps(self.ids[order]).items if it.status == "completed")
                assert done == dict.fromkeys(["charge", "pack", "label", "approval", "shipping", "confirm"], 1)
            for table in ("instances", "inbox", "waiters"):
                assert databases.sql(self.db, f"SELECT * FROM kickoff_{table}") == []


@pytest.mark.slow
@pytest.mark.timeout(120 * EXAMPLES)
def test_every_order_is_finished_with_each_step_made_once(db, calls):
    simulate(lambda: Simulation(db, calls))
