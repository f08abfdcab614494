"""Finds the instances that make a whole batch fail to be saved, so that they hold up no other."""

import logging
from collections.abc import Callable, Iterable

from kickoff.model.errors import StoreError
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.runtime.node.commit import Commit
from kickoff.store.database import Database, Transaction, Unstorable

log = logging.getLogger("kickoff")


def is_an_outage(error: Exception) -> bool:
    """Whether it is the fault of the database or the node, and of no instance."""
    return isinstance(error, StoreError | MemoryError | OSError) and not isinstance(error, Unstorable)


def find_unsavable(
    database: Database, batch: Iterable[ClaimedInstance], new_commit: Callable[[Transaction], Commit]
) -> bool:
    """Rehearse saving each alone, and give a `problem` to those that fail. False if none does."""
    has_found = False
    for claimed in [claimed for claimed in batch if claimed.is_sound]:
        try:
            with database.writing() as tx:
                new_commit(tx).save([claimed], may_keep=True)
                tx.send_deferred()
                tx.connection.rollback()
        except Exception as error:
            if is_an_outage(error):
                raise
            log.exception("Instance %s cannot be saved", claimed.row.public_id)
            claimed.problem, has_found = f"its state cannot be stored: {error}", True
    return has_found
