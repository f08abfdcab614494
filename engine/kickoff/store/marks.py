"""Proof that a step which must not run twice has begun."""

import sqlalchemy as sa

from kickoff.store import chains
from kickoff.store.database import Transaction
from kickoff.store.tables import marks


def set_once(tx: Transaction, chain: int, generation: int, step: str, token: int) -> bool:
    """True if the mark is the caller's. `token` lets a caller that never heard of its commit ask again."""
    key = {"chain": chain, "generation": generation, "step": step}
    holder = tx.execute(sa.select(marks.c.token).filter_by(**key)).scalar()
    if holder is None:
        tx.insert_all(marks, [{**key, "token": token}])
    # Looked at last, since the mark of an instance that has ended may just have been pruned.
    return holder in (None, token) and chains.of_instance(tx, chain, generation) is not None


def prune(tx: Transaction, limit: int) -> int:
    """Remove marks whose instances have ended."""
    live = "SELECT 1 FROM kickoff_chains c WHERE c.generation = m.generation AND c.state IS NOT NULL"
    ended = tx.sql(
        f"SELECT chain, generation FROM kickoff_marks m WHERE NOT EXISTS ({live} AND c.id = m.chain)"
        f" AND NOT EXISTS ({live} AND c.parent = m.chain AND c.head = m.chain) LIMIT {limit}"
    ).all()
    if ended:
        tx.execute(marks.delete().where(sa.tuple_(marks.c.chain, marks.c.generation).in_(ended)))
    return len(ended)
