"""What the history says about one slot of a schedule."""

from kickoff.model.clock import Instant
from kickoff.store.database import Transaction
from kickoff.store.history import Record

_NEWEST = f"SELECT {', '.join(Record._fields)} FROM kickoff_history WHERE chain = ? AND {{}} ORDER BY id DESC LIMIT 1"


def success(tx: Transaction, chain: int, slot: Instant) -> Record | None:
    """Its latest completed run, by the schedule or by hand."""
    # Nothing ends before its slot, so the search stops at the first record that is older.
    found = _newest(tx, chain, "((slot = ? AND outcome = 'completed') OR ended_at < ?)", slot, slot)
    return found if found and (found.slot, found.outcome) == (slot, "completed") else None


def last_accounted(tx: Transaction, chain: int, until: Instant) -> Record | None:
    """The newest record of a slot up to `until`, or of slots that begin by then. Days off do not count."""
    return _newest(tx, chain, "slots > 0 AND slot <= ? AND (outcome <> 'skipped' OR reason <> 'holiday')", until)


def own_record(tx: Transaction, chain: int, slot: Instant) -> Record | None:
    """That of the slot's latest run, or else the newest that may account for it among others."""
    found = _newest(tx, chain, "(slot = ? OR ended_at < ?)", slot, slot)
    return found if found and found.slot == slot else last_accounted(tx, chain, slot)


def _newest(tx: Transaction, chain: int, condition: str, *parameters: Instant) -> Record | None:
    row = tx.sql(_NEWEST.format(condition), chain, *parameters).first()
    return None if row is None else Record(*row)
