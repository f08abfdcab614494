"""Proof that a step which must not run twice has begun."""

import sqlalchemy as sa

from kickoff.store import chains
from kickoff.store.database import Transaction
from kickoff.store.tables import marks


def set_once(tx: Transaction, chain: int, generation: int, step: str, token: int) -> bool:
    """True if the mark is the caller's. `token` lets a caller that never heard of its commit ask again."""
    if chains.of_instance(tx, chain, generation) is None:
        return False
    key = {"chain": chain, "generation": generation, "step": step}
    holder = tx.execute(sa.select(marks.c.token).filter_by(**key)).scalar()
    if holder is None:
        tx.insert_all(marks, [{**key, "token": token}])
    return holder in (None, token)
