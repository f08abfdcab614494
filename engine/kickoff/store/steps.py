"""What exactly-once writes ask of Kickoff's own tables."""

from collections.abc import Collection

from kickoff.store.database import Transaction
from kickoff.store.tables import marks


def live_instances(tx: Transaction, ids: Collection[tuple[int, int]]) -> set[tuple[int, int]]:
    """Those of these (chain, generation) pairs that have not ended."""
    if not ids:
        return set()
    chains, generations = (", ".join(map(str, set(map(int, numbers)))) for numbers in zip(*ids, strict=True))
    live = f"FROM kickoff_chains WHERE generation IN ({generations}) AND state IS NOT NULL"
    found = tx.sql(
        f"SELECT id, generation {live} AND id IN ({chains}) AND head IS NULL"
        f" UNION ALL SELECT head, generation {live} AND parent IN ({chains}) AND head = parent"
    )
    return {(chain, generation) for chain, generation in found}.intersection(ids)


def clear_mark(tx: Transaction, chain: int, generation: int, step: str) -> None:
    tx.execute(marks.delete().filter_by(chain=chain, generation=generation, step=step))
