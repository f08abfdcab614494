"""Proof that a step which must not run twice has begun."""

import sqlalchemy as sa

from kickoff.store import instances
from kickoff.store.database import Transaction
from kickoff.store.tables import InstanceId, metadata

marks = sa.Table(
    "kickoff_marks",
    metadata,
    sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("step", sa.String(64), primary_key=True),
    sa.Column("token", sa.BigInteger, nullable=False),
)


def set_once(tx: Transaction, id: InstanceId, step: str, token: int, *, even_if_ended: bool = False) -> bool:
    """True if the mark is the caller's. `token` lets a caller that never heard of its commit ask again."""
    key = {"chain": id[0], "generation": id[1], "step": step}
    holder = tx.execute(sa.select(marks.c.token).filter_by(**key)).scalar()
    if holder is None:
        tx.insert_all(marks, [{**key, "token": token}])
    # Looked at last, since the mark of an instance that has ended may just have been pruned.
    return holder in (None, token) and (even_if_ended or instances.find(tx, id) is not None)


def clear(tx: Transaction, id: InstanceId, step: str) -> None:
    tx.execute(marks.delete().filter_by(chain=id[0], generation=id[1], step=step))


def prune(tx: Transaction, limit: int) -> int:
    """Remove the marks of instances that have ended, and did not fault: one that did may yet be resumed."""
    live = "SELECT 1 FROM kickoff_instances i WHERE i.generation = m.generation"
    faulted = "SELECT 1 FROM kickoff_history h WHERE h.outcome <> 'completed' AND h.outcome = 'faulted'"
    ended = tx.sql(
        f"SELECT chain, generation FROM kickoff_marks m WHERE NOT EXISTS ({live} AND i.id = m.chain)"
        f" AND NOT EXISTS ({live} AND i.run_of = m.chain)"
        f" AND NOT EXISTS ({faulted} AND h.chain = m.chain AND h.generation = m.generation) LIMIT {limit}"
    ).all()
    if ended:
        tx.execute(marks.delete().where(sa.tuple_(marks.c.chain, marks.c.generation).in_(ended)))
    return len(ended)
