"""What the simulations of processes share: two nodes that crash, and lose connections and commit replies."""

import os
from contextlib import ExitStack

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from kickoff.runtime.node.membership import LEASE
from tests.support import databases
from tests.support.cluster import Cluster

EXAMPLES = int(os.environ.get("KICKOFF_TEST_SIMULATIONS", 3))

seats = st.integers(0, 1)


class TwoNodes(RuleBasedStateMachine):
    def __init__(self, db, calls):
        super().__init__()
        databases.wipe(db)
        calls.contexts.clear()
        self.db, self.cleanup = db, ExitStack()
        self.cluster = self.cleanup.enter_context(Cluster(db))
        self.engine, self.calls = self.cluster.engine, calls
        self.has_failed = False
        for _ in range(2):
            self.cluster.join("node", workers=64)

    def mend_connections(self):
        for peer in self.cluster.peers:
            peer.wire.cut_in, peer.wire.loses_next_reply = None, False

    @rule(seat=seats, finishing=st.integers(0, 4))
    def turn(self, seat, finishing):
        self.cluster.leap(0.3)
        self.cluster.finish(self.cluster.peers[seat], finishing)
        self.cluster.turn(self.cluster.peers[seat])

    @rule()
    def work(self):
        for peer in self.cluster.peers:
            self.cluster.finish(peer)
        self.cluster.live(1.5)

    @rule(seat=seats, seconds=st.sampled_from([0, LEASE + 3]))
    def crash(self, seat, seconds):
        self.has_failed = True
        self.cluster.kill(self.cluster.peers[seat])
        self.cluster.join("node", workers=64)
        self.cluster.live(seconds)

    @rule(seat=seats, steps=st.none() | st.integers(0, 12))
    def cut_a_connection(self, seat, steps):
        wire = self.cluster.peers[seat].wire
        wire.cut_in, wire.loses_next_reply = steps, steps is None
        self.turn(seat, 4)


def simulate(make):
    options = settings(
        max_examples=EXAMPLES, stateful_step_count=40, phases=[Phase.generate], report_multiple_bugs=False
    )
    run_state_machine_as_test(make, settings=options)
