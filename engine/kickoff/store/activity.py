"""The history summed up by the hour, so that a chart costs the same however much has run."""

from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import HOUR, MILLISECOND, Instant
from kickoff.store import groups, settings, timeline
from kickoff.store.columns import Word
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata

SUMMED_UP_TO = "activitySummedUpTo"

activity = sa.Table(
    "kickoff_activity",
    metadata,
    sa.Column("hour", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("outcome", Word, primary_key=True),
    sa.Column("total", sa.BigInteger, nullable=False),
    sa.Column("timed", sa.BigInteger, nullable=False),
    sa.Column("lateness", sa.BigInteger, nullable=False),
    sa.Column("max_lateness", sa.BigInteger, nullable=False),
)


class Sum(NamedTuple):
    hour: Instant
    outcome: str
    total: int
    timed: int
    """How many of the runs had a slot to be late for."""
    lateness: int
    """In milliseconds, as the maximum is."""
    max_lateness: int

    def plus(self, other: "Sum") -> "Sum":
        added = (self.total + other.total, self.timed + other.timed, self.lateness + other.lateness)
        return Sum(self.hour, self.outcome, *added, max(self.max_lateness, other.max_lateness))


def since(tx: Transaction, start: Instant, most_unsummed: int) -> list[Sum]:
    if groups.limit():  # the stored sums are everyone's
        first, last = timeline.ids_between(tx, "kickoff_history", "ended_at", start, None)
        return [it for it in _sum(tx, first - 1, last) if it.hour >= start]
    stored = [Sum(*row) for row in tx.execute(sa.select(activity).where(activity.c.hour >= start))]
    done = int(settings.get(tx, SUMMED_UP_TO) or 0)
    newest = tx.sql("SELECT max(id) FROM kickoff_history").scalar() or 0
    return stored + [it for it in _sum(tx, max(done, newest - most_unsummed), newest) if it.hour >= start]


def next_stretch(tx: Transaction, ended_before: Instant, size: int) -> tuple[int, int] | None:
    """The ids after which, and up to which, the history is to be summed next."""
    done = int(settings.get(tx, SUMMED_UP_TO) or 0)
    stretch = f"SELECT id, ended_at FROM kickoff_history WHERE id > ? ORDER BY id LIMIT {size}"
    last = tx.sql(f"SELECT max(id) FROM ({stretch}) stretch WHERE ended_at < ?", done, ended_before).scalar()
    return last and (done, last)


def sum_up(tx: Transaction, after_id: int, last_id: int, keep_from: Instant) -> None:
    """Does nothing if another node has got there first."""
    if int(settings.get(tx, SUMMED_UP_TO, lock=True) or 0) != after_id:
        return
    settings.put(tx, SUMMED_UP_TO, str(last_id))
    for new in _sum(tx, after_id, last_id):
        key = {"hour": new.hour, "outcome": new.outcome}
        if old := tx.execute(sa.select(activity).filter_by(**key)).first():
            tx.execute(activity.update().filter_by(**key).values(new.plus(Sum(*old))._asdict()))
        else:
            tx.insert_all(activity, [new._asdict()])
    tx.execute(activity.delete().where(activity.c.hour < keep_from))


def _sum(tx: Transaction, after_id: int, last_id: int) -> list[Sum]:
    late = f"CASE WHEN slots > 0 AND began_at >= slot THEN (began_at - slot) / {MILLISECOND} END"
    hour = f"ended_at - ended_at {'%' if tx.dialect.placeholder == '?' else '%%'} {HOUR}"
    rows = tx.sql(
        f"SELECT {hour}, outcome, sum(CASE outcome WHEN 'skipped' THEN slots ELSE 1 END), count({late}), sum({late}),"
        f" max({late}) FROM kickoff_history WHERE id > ? AND id <= ?"
        f" AND {groups.visible(tx, 'kickoff_history.chain')} GROUP BY 1, 2",
        after_id,
        last_id,
    )
    return [Sum(hour, outcome, *(int(figure or 0) for figure in figures)) for hour, outcome, *figures in rows]
