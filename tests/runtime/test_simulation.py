"""Several nodes on the real store, with anything going wrong at any point."""

import os
from collections import defaultdict
from contextlib import ExitStack, suppress

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from kickoff.model.clock import MILLISECOND, SECOND, to_instant, to_iso
from kickoff.model.errors import Conflict
from kickoff.runtime.node.membership import LEASE
from kickoff.store import claims, nodes, schedules
from tests.support import databases, ledger
from tests.support.cluster import Cluster
from tests.support.tasks import TASK

EXAMPLES = int(os.environ.get("KICKOFF_TEST_SIMULATIONS", 3))
INTERVAL = 4 * SECOND
SCHEDULES = {
    "once": {},
    "all": {"catchUp": "all"},
    "concurrent": {"allowConcurrent": True, "maxConcurrent": 2},
    "retried": {"retries": 1, "retryDelay": "PT2S"},
}

names = st.sampled_from([*SCHEDULES])
seats = st.integers(0, 2)
skews = st.sampled_from([0, -3, 3])


class Simulation(RuleBasedStateMachine):
    """Each timing edit moves a schedule by a millisecond, so a slot tells which of its grids it lies on."""

    def __init__(self, db, calls):
        super().__init__()
        databases.wipe(db)
        calls.contexts.clear()
        self.cleanup = ExitStack()
        self.cluster = self.cleanup.enter_context(Cluster(db))
        self.outsider = self.cleanup.enter_context(databases.connect(db))
        self.engine, self.calls = self.cluster.engine, calls
        self.grids = defaultdict(list)
        self.aborted = {}
        self.has_failed = False
        for name in SCHEDULES:
            calls.on(name, self.perform)
            self.move(name)

    def perform(self, context):
        self.cluster.hold(context)
        if context.name == "retried" and context.attempt == 1:
            raise ValueError("try again")

    def head(self, name):
        with self.engine.core.database.reading() as tx:
            return schedules.named(tx, [name])[name]

    def instances(self, chain):
        rows = f"SELECT generation FROM kickoff_instances WHERE {chain} IN (id, run_of)"
        return [*self.outsider.exec_driver_sql(rows).scalars()]

    def records(self, chain):
        rows = f"SELECT generation, outcome, origin FROM kickoff_history WHERE chain = {chain} AND outcome <> 'skipped'"
        return self.outsider.exec_driver_sql(rows).all()

    @initialize(skews=st.tuples(skews, skews, skews))
    def start(self, skews):
        for skew in skews:
            self.cluster.join("node", skew)
        self.cluster.live(4.5)

    @rule(seat=seats, finishing=st.integers(0, 3))
    def turn(self, seat, finishing):
        self.cluster.leap(0.3)
        if not (peer := self.cluster.peers[seat]).is_frozen:
            self.cluster.finish(peer, finishing)
            self.cluster.turn(peer)

    @rule(seconds=st.sampled_from([1.5, 4.5, LEASE + 3]))
    def time_passes(self, seconds):
        self.cluster.live(seconds)

    @rule(seat=seats, skew=skews)
    def crash(self, seat, skew):
        self.has_failed = True
        self.cluster.kill(self.cluster.peers[seat])
        self.cluster.join("node", skew)

    @rule(seat=seats, seconds=st.sampled_from([0, LEASE + 3]))
    def freeze_or_thaw(self, seat, seconds):
        self.has_failed = True
        self.cluster.peers[seat].is_frozen ^= True
        self.cluster.live(seconds)

    @rule(seat=seats, steps=st.none() | st.integers(0, 12))
    def cut_a_connection(self, seat, steps):
        wire = self.cluster.peers[seat].wire
        wire.cut_in, wire.loses_next_reply = steps, steps is None
        self.turn(seat, 3)

    @rule(name=names)
    def move(self, name):
        """A timing edit, which also starts an aborted schedule anew."""
        offset = (len(self.grids[name]) + 1) * MILLISECOND
        start = (self.cluster.clock.now() // SECOND + 1) * SECOND + offset
        self.engine.schedule(name, startDate=to_iso(start), interval="PT4S", task=TASK, **SCHEDULES[name])
        self.grids[name].append(start)
        self.aborted.pop(name, None)

    @rule(name=names, text=st.sampled_from("abc"))
    def edit(self, name, text):
        self.engine.edit(name, description=text)

    @rule(name=names, action=st.sampled_from(["pause", "resume", "run", "stop"]))
    def act(self, name, action):
        with suppress(Conflict):
            getattr(self.engine, action)(name)

    @rule(name=names)
    def abort(self, name):
        self.engine.abort(name)
        self.aborted.setdefault(name, {record.generation for record in self.records(self.head(name).id)})

    @invariant()
    def nothing_is_lost_or_doubled(self):
        for name in SCHEDULES:
            head = self.head(name)
            generations = [record.generation for record in self.records(head.id)] + self.instances(head.id)
            assert len(generations) == len(set(generations)), "an instance has ended twice, or lives on after its end"
            called = {context.instance.generation for context in self.calls.contexts if context.name == name}
            assert called <= {*generations}, "a call belongs to no instance"
            if name in self.aborted:
                assert (head.status, head.slot, {*generations}) == ("aborted", None, self.aborted[name])
            else:
                assert head.is_live
                assert head.slot is not None
            self.check_slots(name, head)

    def check_slots(self, name, head):
        stretches = ledger.stretches(self.outsider, head.id)
        for start in self.grids[name]:
            on_grid = [stretch for stretch in stretches if stretch.first % SECOND == start % SECOND]
            assert ledger.gaps_and_overlaps(on_grid, start, INTERVAL) == []

    @invariant()
    def a_slot_has_one_idempotency_key(self):
        keys = defaultdict(list)
        for context in self.calls.contexts:
            if to_instant(context.slot) % SECOND in {start % SECOND for start in self.grids[context.name]}:
                keys[context.name, context.slot].append((context.idempotency_key, context.attempt))
        for calls in keys.values():
            assert len({key for key, _ in calls}) == 1
            assert self.has_failed or len(calls) == len({*calls}), "a call was repeated though no node had failed"

    @rule()
    def everything_recovers(self):
        for peer in self.cluster.peers:
            peer.is_frozen, peer.wire.cut_in, peer.wire.loses_next_reply = False, None, False
        before = {name: self.head(name) for name in SCHEDULES}

        def has_recovered():
            for peer in self.cluster.peers:
                self.cluster.finish(peer)
            heads = [(head, self.head(name)) for name, head in before.items() if head.status == "active"]
            return all(new.generation > old.generation or new.is_blocked for old, new in heads)

        self.cluster.live(60, until=has_recovered)
        assert has_recovered(), "a chain has died"

    def teardown(self):
        self.cleanup.close()


def simulate(db, calls, examples):
    options = settings(
        max_examples=examples, stateful_step_count=40, phases=[Phase.generate], report_multiple_bugs=False
    )
    run_state_machine_as_test(lambda: Simulation(db, calls), settings=options)


@pytest.mark.timeout(120 * EXAMPLES)
def test_no_failure_loses_or_doubles_a_slot(db, calls):
    simulate(db, calls, EXAMPLES)


def test_the_simulation_notices_a_removed_fence(sqlite_db, calls, monkeypatch):
    """Every node believes that it is alive, and that none of its rows has changed."""

    class Unchanged:
        def get(self, id):
            return self

        def __eq__(self, revision):
            return True

    beat = nodes.beat
    monkeypatch.setattr(nodes, "beat", lambda *arguments: beat(*arguments) and (lambda: True))
    monkeypatch.setattr(claims, "revisions", lambda *arguments, lock: Unchanged())
    with pytest.raises(AssertionError):
        simulate(sqlite_db, calls, 50)
