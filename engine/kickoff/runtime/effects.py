"""Carries out an instance's effects on other rows, in the transaction that saves it."""

from kickoff.model.clock import Instant
from kickoff.process.signals import CancelChild, Effect, StartChild
from kickoff.runtime.abort import abort
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.children import Caller, start_child
from kickoff.store import chains
from kickoff.store.chains import Claim
from kickoff.store.database import Transaction


def carry_out(tx: Transaction, catalog: Catalog, row: Claim, effect: Effect, now: Instant) -> None:
    match effect:
        case StartChild():
            start_child(tx, catalog, row, effect, now)
        case CancelChild():
            if child := chains.child_of(tx, row.chain, Caller.at(row, effect).dump()):
                child.caller = None
                abort(tx, child, "its caller no longer waits for it", now)
