"""Looking at schedules, instances and history."""

from collections.abc import Callable, Sequence
from typing import TypeVar, get_args

from kickoff.management import changes as recorded
from kickoff.management import views
from kickoff.management.core import Core, find_named, find_schedule, parse_id
from kickoff.model.access import ChangeView
from kickoff.model.errors import InvalidInput, NotFound, quoted, suggestion
from kickoff.model.values import clean
from kickoff.model.views import HistoryItem, InstanceView, Outcome, Page, ScheduleStatus, ScheduleView
from kickoff.store import changes as stored_changes
from kickoff.store import definitions, listings
from kickoff.store import instances as stored_instances
from kickoff.store import schedules as stored_schedules
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.listings import Entry
from kickoff.store.schedules import Schedule

Row = TypeVar("Row", Schedule, Instance, Entry)
Item = TypeVar("Item")

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000

_STATUSES, _OUTCOMES = get_args(ScheduleStatus), get_args(Outcome)


def schedule(core: Core, name: str) -> ScheduleView:
    with core.database.reading() as tx:
        return views.schedule_view(find_schedule(tx, name))


def schedules(
    core: Core, status: str | None, group: str | None, search: str | None, limit: int, cursor: str | None
) -> Page[ScheduleView]:
    _check_choice("status", status, (*_STATUSES, "failing"))
    window, group, search = page_window(limit, cursor), group and clean(group), search and clean(search)
    with core.database.reading() as tx:
        found = listings.schedule_page(tx, *window, status=status, group=group, search=search)
    return _page(found, limit, views.schedule_view)


def instances(
    core: Core, status: str | None, process: str | None, limit: int, cursor: str | None
) -> Page[InstanceView]:
    """The live instances; by an outcome, those that ended so; or the last of each named chain that has finished."""
    _check_choice("status", status, (*_STATUSES, "completed", "faulted"))
    window, process = page_window(limit, cursor), process and clean(process)
    with core.database.reading() as tx:
        if status == "finished":
            ended = listings.schedule_page(tx, *window, status=status, process=process, with_fields_only=False)
            versions = definitions.by_id(tx, {it.definition for it in ended})
            return _page(ended, limit, lambda it: views.without_instance(it, versions[it.definition]))
        if status in _OUTCOMES:
            return _ended_page(tx, listings.history_page(tx, *window, outcome=status, process=process), limit)
        rows = listings.instance_page(tx, *window, status=status, process=process)
        return _live_page(tx, rows, limit)


def pending_runs(core: Core, name: str, limit: int, cursor: str | None) -> Page[InstanceView]:
    after_id, most = page_window(limit, cursor)
    with core.database.reading() as tx:
        return _live_page(tx, listings.run_page(tx, find_named(tx, name).id, after_id or 0, most), limit)


def _live_page(tx: Transaction, rows: list[Instance], limit: int) -> Page[InstanceView]:
    versions = definitions.by_id(tx, {row.definition for row in rows})
    return _page(rows, limit, lambda row: views.live_instance(row, versions[row.definition]))


def _ended_page(tx: Transaction, entries: list[Entry], limit: int) -> Page[InstanceView]:
    versions = definitions.by_id(tx, {entry.record.definition for entry in entries})
    return _page(entries, limit, lambda it: views.ended_instance(it.record, versions[it.record.definition], it.name))


def history(
    core: Core, name_or_id: str | None, outcome: str | None, limit: int, cursor: str | None
) -> Page[HistoryItem]:
    _check_choice("outcome", outcome, _OUTCOMES)
    with core.database.reading() as tx:
        id = parse_id(name_or_id) if name_or_id else None
        chain = id[0] if id else None if name_or_id is None else find_named(tx, name_or_id).id
        entries = listings.history_page(tx, *page_window(limit, cursor), chain=chain, outcome=outcome)
        if id and not (
            entries or outcome or cursor or stored_schedules.get(tx, id[0]) or stored_instances.current(tx, id[0])
        ):
            raise NotFound(f"there is no instance {name_or_id}")
        versions = definitions.by_id(tx, {entry.record.definition for entry in entries})
    return _page(entries, limit, lambda it: views.history_item(it.record, it.name, versions[it.record.definition].name))


def changes(core: Core, name_or_id: str | None, limit: int, cursor: str | None) -> Page[ChangeView]:
    with core.database.reading() as tx:
        id = parse_id(name_or_id) if name_or_id else None
        chain = id[0] if id else None if name_or_id is None else find_named(tx, name_or_id).id
        found = stored_changes.page(tx, *page_window(limit, cursor), chain)
    following = str(found[limit - 1][0]) if len(found) > limit else None
    return Page(items=[recorded.view(change) for _, change in found[:limit]], next=following)


def _check_choice(field: str, value: str | None, choices: Sequence[str]) -> None:
    if value and value not in choices:
        raise InvalidInput(f"{quoted(value)} is not one of {', '.join(choices)}{suggestion(value, choices)}", field)


def page_window(limit: int, cursor: str | None) -> tuple[int | None, int]:
    if limit not in range(1, MAX_LIMIT + 1):
        raise InvalidInput(f"should be between 1 and {MAX_LIMIT:,}", "limit")
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise InvalidInput(f"{quoted(cursor)} is not the `next` of an earlier page", "cursor")
    return int(cursor) if cursor else None, limit + 1


def _page(rows: Sequence[Row], limit: int, view: Callable[[Row], Item]) -> Page[Item]:
    return Page(items=[view(row) for row in rows[:limit]], next=str(rows[limit - 1].id) if len(rows) > limit else None)
