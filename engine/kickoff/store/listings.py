"""Lists of schedules, instances, history and changes, of the groups of whoever asks."""

from typing import Any, NamedTuple

from kickoff.model.clock import Instant
from kickoff.model.definition import TIMER_KICKOFF
from kickoff.model.views import Sort
from kickoff.store import groups, instances, overview, timeline
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.store.instances import UNDER_WAY, Instance
from kickoff.store.moves import NOBODY
from kickoff.store.tables import among

SEARCHED_THROUGH = 20_000
"""A search looks inside the names of this many of the newest schedules, and at the beginning of all others."""

_IS_IDLE = f"owner = {NOBODY} AND lane <> '{UNDER_WAY}'"
_RUNNING = (f"owner > {NOBODY}", f"owner = {NOBODY} AND lane = '{UNDER_WAY}'")
_ORDERS = {"newest": "{id} DESC", "oldest": "{id}", "name": "s.name", "nextSlot": "i.slot IS NULL, i.slot, {id}"}


class Listing(NamedTuple):
    """The rows that match some filters."""

    source: str
    id: str
    condition: str
    parameters: list[Any]

    def ids(self, tx: Transaction, cursor: int | None, limit: int, sort: Sort = "newest") -> list[int]:
        """`cursor` is the last id that has been shown; or, in an order other than by id, how many have been."""
        passed = {"newest": f"AND {self.id} < {cursor}", "oldest": f"AND {self.id} > {cursor}"}
        where = f"{self.condition} {passed.get(sort, '') if cursor else ''}"
        window = f"LIMIT {limit} OFFSET {0 if sort in passed else cursor or 0}"
        statement = (
            f"SELECT {self.id} FROM {self.source} WHERE {where} ORDER BY {_ORDERS[sort].format(id=self.id)} {window}"
        )
        return [*tx.sql(statement, *self.parameters).scalars()]

    def total(self, tx: Transaction, cap: int) -> int:
        capped = f"SELECT 1 AS one FROM {self.source} WHERE {self.condition} LIMIT {cap}"
        return int(tx.sql(f"SELECT count(*) FROM ({capped}) capped", *self.parameters).scalar())


class Period(NamedTuple):
    since: Instant | None = None
    until: Instant | None = None


class Entry(NamedTuple):
    id: int
    name: str | None
    record: Record


def _few(table: str, *conditions: str) -> str:
    """The ids of rows that are few. Asked directly, a planner walks the whole table in the page's order."""
    found = " UNION ALL ".join(f"SELECT id FROM kickoff_{table} WHERE {condition}" for condition in conditions)
    return f"(SELECT id FROM ({found} LIMIT {10**9}) few)"  # the limit makes every planner find them first


_SCHEDULES_BY_STATUS = {
    "waiting": f"s.status = 'active' AND (i.id IS NULL OR (i.status <> 'blocked' AND {_IS_IDLE}))",
    "running": f"s.status = 'active' AND s.id IN {_few('instances', *_RUNNING)}",
    "blocked": f"s.id IN {_few('instances', overview.BLOCKED)}",
    "failing": f"s.status <> 'aborted' AND s.id IN {_few('schedules', 'failing_since IS NOT NULL')}",
    **{status: f"s.status <> 'active' AND s.status = '{status}'" for status in ("paused", "finished", "aborted")},
}
_INSTANCES_BY_STATUS = {
    "waiting": f"status IN ('waiting', 'queued') AND {_IS_IDLE}",
    "running": f"id IN {_few('instances', *_RUNNING)}",
    "blocked": overview.BLOCKED,
    "paused": "status <> 'waiting' AND status = 'paused'",
}


def of_schedules(
    tx: Transaction,
    *,
    status: str | None = None,
    group: str | None = None,
    search: str | None = None,
    process: str | None = None,
    with_fields_only: bool = True,
) -> Listing:
    return _listing(
        "kickoff_schedules s LEFT JOIN kickoff_instances i ON i.id = s.id",
        "s.id",
        [
            groups.visible(tx, "s.id"),
            "s.declared IS NOT NULL" * with_fields_only,
            status and _SCHEDULES_BY_STATUS[status],
        ],
        {"s.group_name = ?": group, "s.process = ?": process, **(_search(tx, search) if search else {})},
    )


def searched_from(tx: Transaction) -> int:
    """The id of the newest schedule whose name is searched only by its beginning, or else 0."""
    return tx.sql(f"SELECT id FROM kickoff_schedules ORDER BY id DESC LIMIT 1 OFFSET {SEARCHED_THROUGH}").scalar() or 0


def _search(tx: Transaction, text: str) -> dict[str, Any]:
    if not (oldest := searched_from(tx)):
        return {_contains("s.name"): _pattern(text)}
    begins, bounds = "{name} >= ? AND {name} < ?", (text, text + chr(0x10FFFF))
    holds = f"{{id}} > {oldest} AND {_contains('{name}')}"
    by_beginning = Listing("kickoff_schedules", "id", begins.format(name="name"), [*bounds])
    if by_beginning.total(tx, SEARCHED_THROUGH) < SEARCHED_THROUGH:
        condition = f"s.id IN {_few('schedules', begins, holds)}".format(id="id", name="name")
    else:
        # The CASE hides it from MariaDB's planner, which would sort every match before it shows the first.
        condition = f"CASE WHEN ({begins}) OR ({holds}) THEN 1 END = 1".format(id="s.id", name="s.name")
    return {condition: (*bounds, _pattern(text))}


def of_instances(tx: Transaction, *, status: str | None = None, process: str | None = None) -> Listing:
    is_indexed = f"process <> '{TIMER_KICKOFF}'" if process and process != TIMER_KICKOFF else None
    conditions = [overview.own(tx), status and _INSTANCES_BY_STATUS[status], is_indexed]
    return _listing("kickoff_instances", "id", conditions, {"process = ?": process})


def run_page(tx: Transaction, chain: int, after: int, limit: int) -> list[Instance]:
    """A schedule's concurrent and manual runs, oldest first."""
    return instances.where(tx, f"run_of = ? AND id > ? ORDER BY id LIMIT {limit}", chain, after)


def runs_between(tx: Transaction, chain: int, first: Instant, last: Instant, limit: int) -> list[Instance]:
    return instances.where(tx, f"run_of = ? AND slot BETWEEN ? AND ? ORDER BY id LIMIT {limit}", chain, first, last)


def of_history(
    tx: Transaction,
    *,
    chain: int | None = None,
    outcome: str | None = None,
    versions: list[int] | None = None,
    has_slots: bool = True,
    period: Period = Period(),  # noqa: B008 - immutable
) -> Listing:
    """`versions` are those of a process. Unless it `has_slots`, its records are found by an index."""
    conditions = [
        groups.visible(tx, "h.chain") if chain is None else None,
        # Written out, not bound, so that the planner sees that a partial index applies.
        "outcome <> 'completed'" if outcome not in (None, "", "completed") and chain is None else None,
        None if versions is None else f"definition IN {among([0, *versions])}",
        None if has_slots else "slots = 0",
        *_within(tx, "kickoff_history", "ended_at", period),
    ]
    return _listing("kickoff_history h", "id", conditions, {"chain = ?": chain, "outcome = ?": outcome})


def entries(tx: Transaction, ids: list[int]) -> list[Entry]:
    """In the order of `ids`."""
    name = "(SELECT name FROM kickoff_schedules s WHERE s.id = h.chain)"
    rows = tx.sql(
        f"SELECT id, {name}, {', '.join(Record._fields)} FROM kickoff_history h WHERE id IN {among([0, *ids])}"
    )
    found = {id: Entry(id, name, Record(*rest)) for id, name, *rest in rows}
    return [found[id] for id in ids if id in found]


def history_page(
    tx: Transaction, before: int | None, limit: int, *, chain: int, outcome: str | None = None
) -> list[Entry]:
    return entries(tx, of_history(tx, chain=chain, outcome=outcome).ids(tx, before, limit))


def of_changes(tx: Transaction, chain: int | None, who: str | None, target: str | None, period: Period) -> Listing:
    given = {
        "chain = ?": chain,
        _contains("actor"): who and _pattern(who),
        _contains("target"): target and _pattern(target),
    }
    return _listing("kickoff_changes", "id", [*_within(tx, "kickoff_changes", "at", period)], given)


def _within(tx: Transaction, table: str, column: str, period: Period) -> list[str]:
    bounds = [f"{column} {sign} {time:d}" for sign, time in zip((">=", "<="), period, strict=True) if time is not None]
    return [*bounds, "id BETWEEN {} AND {}".format(*timeline.ids_between(tx, table, column, *period))] if bounds else []


def _contains(column: str) -> str:
    return f"lower({column}) LIKE lower(?) ESCAPE '!'"


def _pattern(text: str) -> str:
    return f"%{text.replace('!', '!!').replace('%', '!%').replace('_', '!_')}%"


def _listing(source: str, id: str, plain: list[str | None], with_parameters: dict[str, Any]) -> Listing:
    """Of all the conditions that are not empty."""
    wanted = {condition: value for condition, value in with_parameters.items() if value not in (None, "")}
    parameters = [one for value in wanted.values() for one in (value if isinstance(value, tuple) else [value])]
    return Listing(source, id, " AND ".join([*filter(None, plain), *wanted]) or "1 = 1", parameters)
