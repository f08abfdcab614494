"""From rows and records to what users see."""

from datetime import datetime

import orjson

from kickoff.model.clock import Instant, to_datetime
from kickoff.model.definition import TIMER_KICKOFF
from kickoff.model.values import Fields
from kickoff.model.views import HistoryItem, InstanceView, ScheduleStatus, ScheduleView
from kickoff.store.chains import NOBODY, Chain
from kickoff.store.definitions import Version
from kickoff.store.history import Record


def moment(instant: Instant | None) -> datetime | None:
    return None if instant is None else to_datetime(instant)


def readable(stored: str | None) -> Fields:
    """Stored JSON, or nothing if it is damaged: a row that cannot be run must still be shown."""
    try:
        value = orjson.loads(stored or "{}")
    except orjson.JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}


def progress(stored: Fields) -> Fields:
    """The variables, trail and result in a live instance's state, or in an ended one's record."""
    found: Fields = stored.get("progress", stored)
    return found


def last_call(stored: Fields) -> Fields:
    return next((entry for entry in reversed(progress(stored).get("trail", ())) if "attempt" in entry), {})


def purpose(stored: Fields) -> str:
    """The name of the schedule that a run belongs to. An alert's says whom it is about."""
    schedule = stored.get("input", {}).get("schedule")
    return str(schedule.get("name", "")) if isinstance(schedule, dict) else ""


def status_of(row: Chain) -> ScheduleStatus:
    if row.status != "active":
        return row.status
    return "running" if row.is_running else "waiting"


def reason_of(row: Chain) -> str | None:
    if row.status == "active" and row.queued_at and not row.has_begun:
        return "it waits for another run of its schedule to end"
    return row.reason if row.is_live else None


def schedule_view(head: Chain) -> ScheduleView:
    settled = readable(head.settled)
    return ScheduleView(
        name=str(head.name),
        status=status_of(head),
        reason=reason_of(head),
        next_slot=moment(head.slot),
        runs=head.runs,
        instance=f"{head.id}.{head.generation}",
        process=head.process,
        timezone=settled.get("timezone", "UTC"),
        group=head.group_name,
        fields=readable(head.given),
        settled=settled,
        source=head.source,
        last_success=moment(head.succeeded_at),
        last_failure=moment(head.failed_at),
        failing_since=moment(head.failing_since),
        created_at=to_datetime(head.created_at),
    )


def live_instance(row: Chain, version: Version, name: str | None) -> InstanceView:
    return InstanceView(
        id=f"{row.chain}.{row.generation}",
        name=name,
        process=row.process,
        version=version.version,
        status=status_of(row),
        reason=reason_of(row),
        slot=moment(row.slot),
        wakes_at=moment(row.wake_at if row.owner == NOBODY else None),
        began_at=moment(row.began_at or row.claimed_at),
        ended_at=None,
        origin=row.origin,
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
        wakes_at=None,
        began_at=moment(record.began_at),
        ended_at=moment(record.ended_at),
        origin=record.origin,
    )


def history_item(record: Record, name: str | None, process: str) -> HistoryItem:
    stored = readable(record.detail)
    detail, call = progress(stored), last_call(stored)
    fault = detail.get("fault")
    return HistoryItem(
        instance=None if record.outcome == "skipped" else f"{record.chain}.{record.generation}",
        name=name,
        process=purpose(stored) if name is None and process == TIMER_KICKOFF else process,
        slot=moment(record.slot),
        last_slot=moment(detail.get("lastSlot", record.slot)),
        slots=record.slots,
        at_least=detail.get("atLeast", False),
        outcome=record.outcome,
        reason=record.reason,
        origin=record.origin,
        began_at=moment(record.began_at),
        ended_at=to_datetime(record.ended_at),
        node=record.node,
        attempts=call.get("attempt", 0),
        output=call.get("output") if detail.get("output") is None else detail["output"],
        error=(fault["trace"] or record.reason) if fault else None,
    )
