"""The group of each chain that has one, which goes for its instances, steps, logs, history and changes alike."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import sha256

import sqlalchemy as sa

from kickoff.store.columns import Serial
from kickoff.store.database import Transaction
from kickoff.store.tables import among, metadata

groups = sa.Table(
    "kickoff_groups",
    metadata,
    sa.Column("chain", Serial, primary_key=True, autoincrement=False),
    sa.Column("digest", sa.BigInteger, nullable=False),
    sa.Index("kickoff_groups_digest", "digest", "chain"),
)

_FEW_CHAINS = 200
_only: ContextVar[Collection[str]] = ContextVar("groups", default=())


def digest(name: str) -> int:
    """Stands for a group's name, so that a condition needs no parameters and fits into any statement."""
    return int.from_bytes(sha256(name.encode()).digest()[:8], signed=True)


@contextmanager
def limited_to(names: Collection[str]) -> Iterator[None]:
    """In the block, `visible` admits only these groups. With none, it admits everything."""
    token = _only.set(names)
    try:
        yield
    finally:
        _only.reset(token)


def limit() -> Collection[str]:
    return _only.get()


def visible(tx: Transaction, *columns: str) -> str:
    """An SQL condition: one of these columns holds a chain that may be seen."""
    if not limit():
        return "1 = 1"
    own = f"FROM kickoff_groups g WHERE g.digest IN {among(map(digest, limit()))}"
    # A small group's rows are found by their chains. A large one's soon turn up among the newest.
    few = tx.sql(f"SELECT g.chain {own} LIMIT {_FEW_CHAINS + 1}").scalars()
    test = f"{{}} IN {among([-1, *few])}" if len(few) <= _FEW_CHAINS else f"EXISTS (SELECT 1 {own} AND g.chain = {{}})"
    return f"({' OR '.join(map(test.format, columns))})"


def is_visible(tx: Transaction, chain: int) -> bool:
    own = f"SELECT 1 FROM kickoff_groups WHERE chain = ? AND digest IN {among(map(digest, limit()))}"
    return not limit() or tx.sql(own, chain).first() is not None


def add(tx: Transaction, of_new_chains: Iterable[tuple[int, str | None]]) -> None:
    if rows := [(chain, digest(name)) for chain, name in of_new_chains if name]:
        tx.dialect.insert(tx.connection, groups, ("chain", "digest"), rows)


def change(tx: Transaction, chain: int, name: str | None) -> None:
    if tx.sql("SELECT digest FROM kickoff_groups WHERE chain = ?", chain).scalar() != (digest(name) if name else None):
        tx.sql("DELETE FROM kickoff_groups WHERE chain = ?", chain)
        add(tx, [(chain, name)])


def prune(tx: Transaction, after: int, batch: int) -> tuple[int, bool]:
    """Of a batch of chains, forget those of which nothing is left.

    Returns the last of a full batch, or else 0; and whether it has forgotten any.
    """
    places = {"schedules": "id", "instances": "id", "history": "chain"}
    is_used = " OR ".join(f"EXISTS (SELECT 1 FROM kickoff_{it} t WHERE t.{places[it]} = g.chain)" for it in places)
    rows = tx.sql(
        f"SELECT g.chain, {is_used} FROM kickoff_groups g WHERE g.chain > ? ORDER BY 1 LIMIT {batch}", after
    ).all()
    if gone := [chain for chain, used in rows if not used]:
        tx.sql(f"DELETE FROM kickoff_groups WHERE chain IN {among(gone)}")
    return rows[-1][0] if len(rows) == batch else 0, bool(gone)
