"""From rows and records to what users see."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from kickoff.interpreter.stored import StoredInstance
from kickoff.model.clock import Instant, to_datetime
from kickoff.model.definition import TIMER_KICKOFF
from kickoff.model.errors import InvalidInput
from kickoff.model.secrets import masked
from kickoff.model.values import Fields, readable
from kickoff.model.views import HistoryItem, InstanceView, ScheduleStatus, ScheduleView
from kickoff.store.claims import NEEDS_CODE
from kickoff.store.definitions import Version
from kickoff.store.history import Record
from kickoff.store.instances import UNDER_WAY, Instance
from kickoff.store.moves import NOBODY
from kickoff.store.schedules import Schedule
from kickoff.timing.rule import Rule


def moment(instant: Instant | None) -> datetime | None:
    return None if instant is None else to_datetime(instant)


def shown(stored: StoredInstance, **values: Any) -> Fields:
    """Fields of a view that hold an instance's values: masked, and saying so if that has changed any."""
    copies = {field: masked(value, stored.secrets) for field, value in values.items()}
    return {**copies, "masked": bool(stored.secrets) and copies != values}


def instance_status(row: Instance) -> ScheduleStatus:
    if row.status in ("blocked", "paused"):
        return row.status
    return "running" if row.owner != NOBODY or row.lane == UNDER_WAY else "waiting"


def instance_reason(row: Instance) -> str | None:
    if row.lane == NEEDS_CODE and row.owner == NOBODY:
        return "it waits for a node that has its code"
    is_queued = row.queued_at and not row.has_begun and row.status != "blocked"
    return "it waits for another run of its schedule to end" if is_queued and not row.reason else row.reason


def schedule_status(schedule: Schedule) -> ScheduleStatus:
    if schedule.is_blocked:
        return "blocked"
    if schedule.status != "active":
        return schedule.status
    return instance_status(schedule.current) if schedule.current else "waiting"


def schedule_reason(schedule: Schedule) -> str | None:
    return (schedule.current and instance_reason(schedule.current)) or schedule.reason


def schedule_view(schedule: Schedule) -> ScheduleView:
    resolved = schedule.resolved_fields
    return ScheduleView(
        name=schedule.name,
        status=schedule_status(schedule),
        reason=schedule_reason(schedule),
        next_slot=moment(_next_run(resolved, schedule.slot) if "calendar" in resolved else schedule.slot),
        runs=schedule.runs,
        instance=f"{schedule.id}.{schedule.generation}",
        process=schedule.process,
        timezone=resolved.get("timezone", "UTC"),
        group=schedule.group_name,
        fields=schedule.declared_fields,
        settled=resolved,
        source=schedule.source,
        differs_from_file=schedule.in_file is not None,
        last_success=moment(schedule.succeeded_at),
        last_failure=moment(schedule.failed_at),
        failing_since=moment(schedule.failing_since),
        created_at=to_datetime(schedule.created_at),
    )


def _next_run(resolved: Fields, pending: Instant | None) -> Instant | None:
    """A pending slot on a day off is only there to be recorded."""
    with suppress(InvalidInput):  # the calendar may end
        return Rule(resolved).next_run(pending)
    return None


def live_instance(row: Instance, version: Version) -> InstanceView:
    return InstanceView(
        id=row.public_id,
        name=row.name,
        process=row.process,
        version=version.version,
        status=instance_status(row),
        reason=instance_reason(row),
        slot=moment(row.slot),
        wakes_at=moment(row.wake_at if row.owner == NOBODY else None),
        began_at=moment(row.began_at or row.claimed_at),
        origin=row.origin,
    )


def without_instance(schedule: Schedule, version: Version) -> InstanceView:
    """Stands for the instance of a manual schedule, or of an ended one whose history has been pruned."""
    return InstanceView(
        id=f"{schedule.id}.{schedule.generation}",
        name=schedule.name,
        process=schedule.process,
        version=version.version,
        status=schedule_status(schedule),
        reason=schedule.reason,
    )


def ended_instance(record: Record, version: Version, name: str | None) -> InstanceView:
    return InstanceView(
        id=f"{record.chain}.{record.generation}",
        name=name,
        process=version.name,
        version=version.version,
        status=record.outcome,
        reason=record.reason,
        slot=moment(record.slot),
        began_at=moment(record.began_at),
        ended_at=moment(record.ended_at),
        origin=record.origin,
    )


def history_item(record: Record, name: str | None, process: str) -> HistoryItem:
    detail = readable(record.detail)
    stored = StoredInstance(detail)
    output, is_left_out = stored.result()
    error = stored.fault["trace"] if stored.fault else None
    return HistoryItem(
        instance=None if record.outcome == "skipped" else f"{record.chain}.{record.generation}",
        name=name,
        process=stored.purpose if name is None and process == TIMER_KICKOFF else process,
        slot=moment(record.slot),
        last_slot=moment(detail.get("lastSlot", record.slot)),
        slots=record.slots,
        at_least=detail.get("atLeast", False),
        outcome=record.outcome,
        reason=record.reason,
        note=detail.get("note") if record.outcome == "skipped" else None,
        origin=record.origin,
        began_at=moment(record.began_at),
        ended_at=to_datetime(record.ended_at),
        node=record.node,
        attempts=stored.last_call.get("attempt", 0),
        output_left_out=is_left_out,
        output_not_kept=masked(stored.last_call.get("unkept"), stored.secrets),
        **shown(stored, output=output, error=error or (record.reason if stored.has_fault else None)),
    )
