"""Looking at schedules, instances and history."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, TypeVar, get_args

from kickoff.management import changes as recorded
from kickoff.management import views, waiting
from kickoff.management.core import Core, find_named, find_schedule, parse_id
from kickoff.model.access import ChangeView
from kickoff.model.clock import to_instant
from kickoff.model.errors import InvalidInput, NotFound, quoted, suggestion, within
from kickoff.model.values import clean
from kickoff.model.views import (
    MOST_COUNTED,
    HistoryItem,
    InstanceView,
    Outcome,
    Page,
    ScheduleStatus,
    ScheduleView,
    Sort,
)
from kickoff.store import changes as stored_changes
from kickoff.store import definitions, listings
from kickoff.store import instances as stored_instances
from kickoff.store import schedules as stored_schedules
from kickoff.store.database import Transaction
from kickoff.store.listings import Listing, Period
from kickoff.timing.durations import parse_duration
from kickoff.timing.moments import find_zone, local_zone_name, parse_moment

Item = TypeVar("Item")
Moment = str | datetime | None

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000

_STATUSES, _OUTCOMES = get_args(ScheduleStatus), get_args(Outcome)
_BY_AGE = ("newest", "oldest")


class Window(NamedTuple):
    """Which part of a list is wanted."""

    limit: int
    cursor: str | None
    sort: Sort = "newest"
    counted: bool = False

    def page(
        self,
        tx: Transaction,
        listing: Listing,
        read: Callable[[list[int]], Mapping[int, Item]],
        sorts: Sequence[str] = _BY_AGE,
    ) -> Page[Item]:
        _check_choice("sort", self.sort, sorts)
        cursor, most = page_window(self.limit, self.cursor)
        ids = listing.ids(tx, cursor, most, self.sort)
        shown, following = ids[: self.limit], None
        if len(ids) > self.limit:
            following = str(shown[-1] if self.sort in _BY_AGE else (cursor or 0) + self.limit)
        found, total = read(shown), listing.total(tx, MOST_COUNTED) if self.counted else None
        return Page(items=[found[id] for id in shown if id in found], next=following, total=total)


def schedule(core: Core, name: str) -> ScheduleView:
    with core.database.reading() as tx:
        found = find_schedule(tx, name)
        view = views.schedule_view(found)
        if found.current and found.has_begun and not view.reason:
            view.reason = waiting.in_pool(tx, found.current, core.clock.now())
        return view


def schedules(
    core: Core, status: str | None, group: str | None, search: str | None, window: Window
) -> Page[ScheduleView]:
    _check_choice("status", status, (*_STATUSES, "failing"))

    def read(ids: list[int]) -> dict[int, ScheduleView]:
        return {it.id: views.schedule_view(it) for it in stored_schedules.by_id(tx, ids)}

    with core.database.reading() as tx:
        listing = listings.of_schedules(
            tx, status=status, group=group and clean(group), search=search and clean(search)
        )
        return window.page(tx, listing, read, get_args(Sort))


def instances(core: Core, status: str | None, process: str | None, window: Window) -> Page[InstanceView]:
    """The live instances; by an outcome, those that ended so; or the last of each named chain that has finished."""
    _check_choice("status", status, (*_STATUSES, "completed", "faulted"))
    process, version = process and clean(process), core.catalog.version

    def live(ids: list[int]) -> dict[int, InstanceView]:
        return {
            id: views.live_instance(it, version(it.definition)) for id, it in stored_instances.by_row(tx, ids).items()
        }

    def finished(ids: list[int]) -> dict[int, InstanceView]:
        return {it.id: views.without_instance(it, version(it.definition)) for it in stored_schedules.by_id(tx, ids)}

    def ended(ids: list[int]) -> dict[int, InstanceView]:
        return {
            id: views.ended_instance(it, version(it.definition), name) for id, name, it in listings.entries(tx, ids)
        }

    with core.database.reading() as tx:
        if status == "finished":
            return window.page(
                tx, listings.of_schedules(tx, status=status, process=process, with_fields_only=False), finished
            )
        if status in _OUTCOMES:
            return window.page(tx, _of_history(core, tx, None, status, process, Period()), ended)
        return window.page(tx, listings.of_instances(tx, status=status, process=process), live)


def pending_runs(core: Core, name: str, limit: int, cursor: str | None) -> Page[InstanceView]:
    after_id, most = page_window(limit, cursor)
    with core.database.reading() as tx:
        rows = listings.run_page(tx, find_named(tx, name).id, after_id or 0, most)
    items = [views.live_instance(row, core.catalog.version(row.definition)) for row in rows[:limit]]
    return Page(items=items, next=str(rows[limit - 1].id) if len(rows) > limit else None)


def history(
    core: Core, name_or_id: str | None, outcome: str | None, process: str | None, period: Period, window: Window
) -> Page[HistoryItem]:
    _check_choice("outcome", outcome, _OUTCOMES)

    def read(ids: list[int]) -> dict[int, HistoryItem]:
        found = listings.entries(tx, ids)
        return {id: views.history_item(it, name, core.catalog.version(it.definition).name) for id, name, it in found}

    with core.database.reading() as tx:
        listing = _of_history(core, tx, _chain(tx, name_or_id), outcome, process and clean(process), period)
        return window.page(tx, listing, read)


def _of_history(
    core: Core, tx: Transaction, chain: int | None, outcome: str | None, process: str | None, period: Period
) -> Listing:
    versions, has_slots = None, True
    if process:
        versions = definitions.ids_of_process(tx, process)
        with suppress(NotFound, InvalidInput):
            has_slots = bool(versions) and core.catalog.deployed(versions[0]).process.is_schedule
    return listings.of_history(tx, chain=chain, outcome=outcome, versions=versions, has_slots=has_slots, period=period)


def changes(
    core: Core,
    name_or_id: str | None,
    window: Window,
    period: Period,
    who: str | None = None,
    target: str | None = None,
) -> Page[ChangeView]:
    def read(ids: list[int]) -> dict[int, ChangeView]:
        return {id: recorded.view(change) for id, change in stored_changes.by_id(tx, ids).items()}

    with core.database.reading() as tx:
        listing = listings.of_changes(tx, _chain(tx, name_or_id), who and clean(who), target and clean(target), period)
        return window.page(tx, listing, read)


def _chain(tx: Transaction, name_or_id: str | None) -> int | None:
    if not (id := parse_id(name_or_id) if name_or_id else None):
        return None if name_or_id is None else find_named(tx, name_or_id).id
    chain = id[0]
    if not (
        stored_instances.current(tx, chain)
        or stored_schedules.get(tx, chain)
        or listings.history_page(tx, None, 1, chain=chain)
    ):
        raise NotFound(f"there is no instance {name_or_id}")
    return chain


def read_period(core: Core, since: Moment, until: Moment) -> Period:
    """A duration stands for the time so long ago. A time without an offset is read in this machine's zone."""

    def read(field: str, time: Moment) -> int | None:
        if not time:
            return None
        with suppress(InvalidInput):
            return core.clock.now() - parse_duration(str(time)).length
        with within(field):
            zone = find_zone(local_zone_name())
            return to_instant(parse_moment(str(time), zone, core.clock.now(), end_of_day=field == "until"))

    return Period(read("since", since), read("until", until))


def _check_choice(field: str, value: str | None, choices: Sequence[str]) -> None:
    if value and value not in choices:
        raise InvalidInput(f"{quoted(value)} is not one of {', '.join(choices)}{suggestion(value, choices)}", field)


def page_window(limit: int, cursor: str | None) -> tuple[int | None, int]:
    if limit not in range(1, MAX_LIMIT + 1):
        raise InvalidInput(f"should be between 1 and {MAX_LIMIT:,}", "limit")
    if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise InvalidInput(f"{quoted(cursor)} is not the `next` of an earlier page", "cursor")
    return int(cursor) if cursor else None, limit + 1
