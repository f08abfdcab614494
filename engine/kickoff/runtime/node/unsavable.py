"""Finds the instances that make a whole batch fail to be saved, so that they hold up no other."""

import logging
from collections.abc import Callable, Iterable

from kickoff.model.errors import StoreError
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.runtime.node.commit import Commit
from kickoff.store.database import Database, Transaction, Unstorable

log = logging.getLogger("kickoff")


def is_an_outage(error: Exception) -> bool:
    return isinstance(error, StoreError) and not isinstance(error, Unstorable)


def blame(database: Database, batch: Iterable[ClaimedInstance], new_commit: Callable[[Transaction], Commit]) -> bool:
    """Rehearse saving each alone, and give a `problem` to those that fail. False if none does."""
    has_found = False
    for held in [held for held in batch if not held.problem]:
        try:
            with database.writing() as tx:
                new_commit(tx).save([held], may_keep=True)
                tx.connection.rollback()
        except Exception as error:
            if is_an_outage(error):
                raise
            log.exception("Instance %s cannot be saved", held.identity.id)
            held.problem, has_found = f"its state cannot be stored: {error}", True
    return has_found
