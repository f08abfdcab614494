"""Named calendars. A schedule keeps a copy of its calendar's fields, which a new version replaces."""

import logging
from collections.abc import Iterator, Mapping
from functools import cached_property

from kickoff.management import due_times
from kickoff.management.core import Core
from kickoff.management.editing import carry_out, plan_edit
from kickoff.model.calendar import Calendar
from kickoff.model.clock import Instant
from kickoff.model.definition import Document
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.values import Fields, dumps
from kickoff.store import definitions, schedules
from kickoff.store.database import Transaction
from kickoff.store.schedules import Schedule
from kickoff.timing.calendars.working_days import resolve_calendar
from kickoff.timing.resolve import check_working_slots

log = logging.getLogger("kickoff")


def calendar_document(name: str, fields: object, source: str | None = None) -> Document:
    declared = Calendar.parse(fields).model_dump(exclude_defaults=True)
    return Document("calendar", name, "yaml", resolve_calendar(declared), source)


class StoredCalendars(Mapping[str, Fields]):
    """By name. Nothing is read until a schedule names one."""

    def __init__(self, core: Core) -> None:
        self._core = core

    def __getitem__(self, name: str) -> Fields:
        fields: Fields = self._core.catalog.document(self._ids[name]).body
        return fields

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    @cached_property
    def _ids(self) -> dict[str, int]:
        with self._core.database.joining() as tx:
            return {version.name: version.id for version in definitions.current(tx, "calendar")}


def update_schedules(core: Core, tx: Transaction, calendar: Document, now: Instant) -> None:
    for schedule in schedules.where(tx, "s.calendar = ?", calendar.name, lock=True):
        try:
            follow(core, tx, schedule, calendar.body, now)
        except InvalidInput as error:
            cause = f"the schedule {quoted(schedule.name)} cannot follow it: {error}"
            if calendar.source is None:
                raise InvalidInput(cause) from None
            # The file has been checked against its folder's schedules, and one from elsewhere must not hold it up.
            log.warning("The calendar %s has changed, but %s", calendar.name, cause)


def follow(core: Core, tx: Transaction, schedule: Schedule, calendar: Fields, now: Instant) -> None:
    """Give a locked schedule its calendar's present fields, which may move its pending slot."""
    old = schedule.resolved_fields
    if not old or (new := {**old, "calendar": {"name": schedule.calendar, **calendar}}) == old:
        return
    if schedule.is_live:
        check_working_slots(new)
        edit = plan_edit(schedule, schedule.declared_fields, new, now, None)
        schedule.resolved = dumps(edit.resolved)
        carry_out(core, tx, schedule, edit, old, now)
        if "dueBy" in new:
            due_times.watch(tx, schedule, now)
    else:
        schedule.resolved = dumps(new)
        schedules.save(tx, schedule)
