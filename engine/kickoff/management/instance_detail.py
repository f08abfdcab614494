"""One instance, with its values, its trail and its steps."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from kickoff.interpreter.definition import Process
from kickoff.interpreter.packing import unpack
from kickoff.interpreter.stored import OpenFrame, StoredInstance
from kickoff.interpreter.trail import STEP_KINDS, finished_steps
from kickoff.management import views, waiting
from kickoff.management.awaited import awaited_messages
from kickoff.management.core import Core, find_named, parse_id
from kickoff.management.queries import page_window
from kickoff.model.errors import Conflict, InvalidInput, NotFound
from kickoff.model.identity import Identity
from kickoff.model.values import MAX_VALUE_BYTES, Fields, dumps, readable
from kickoff.model.views import InstanceDetail, InstanceView, Page, Progress, Step, StepView
from kickoff.runtime.messaging.outbox import Caller
from kickoff.store import history, instances, large_values, nodes, schedules
from kickoff.store import steps as stored_steps
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.store.instances import Instance
from kickoff.store.moves import NOBODY
from kickoff.store.schedules import Schedule
from kickoff.store.tables import InstanceId

TRAIL_LENGTH = 200
_ATTEMPTS = 5
_MOST_AWAITED = 20


class _Found(NamedTuple):
    id: InstanceId
    summary: InstanceView
    stored: StoredInstance
    process: Process | None
    """None if its definition can no longer be compiled."""
    is_live: bool
    is_claimed: bool

    def open_frames(self) -> Iterator[OpenFrame]:
        return self.stored.open_frames() if self.is_live else iter(())

    def label(self, activity: int) -> str:
        with suppress(IndexError):
            return self.process.activities[activity].label if self.process else ""
        return ""


def instance(core: Core, name_or_id: str) -> InstanceDetail:
    """By name: the chain's current instance, or its last."""
    with core.database.reading() as tx:
        found = _find(core, tx, name_or_id)
        last = found.stored.steps
        rows = stored_steps.between(tx, found.id, max(found.stored.steps_on_older_versions, last - TRAIL_LENGTH), last)
        reports = nodes.reports(tx) if found.is_claimed else []
        faulted = stored_steps.faulted_ids(tx, found.id) if last else []
        abortable = found.is_live or _has_more_to_abort(tx, found.id)
    detail = _detail(found, [StoredInstance(readable(row.detail)) for row in rows])
    reported = (it for _, report in reports for it in report.progress.get(detail.id, ()))
    detail.progress = [Progress(done=done or 0, total=total) for done, total in reported]
    detail.abortable, detail.parent = abortable, found.stored.lineage.parent
    if process := found.process:
        latest = [*finished_steps(process, found.stored.trail)]
        detail.finished_steps = last + len(latest)
        detail.faulted_steps = [*faulted, *(step.step_id for step in latest if step.status == "faulted")]
        if found.is_live:
            now, lineage = core.clock.now(), found.stored.lineage
            identity = Identity(*found.id, detail.name or process.name, now, lineage.slot, lineage.date)
            detail.awaits = [*islice(awaited_messages(process, found.stored, identity, now), _MOST_AWAITED)]
    return detail


def _has_more_to_abort(tx: Transaction, ended: InstanceId) -> bool:
    if (schedule := schedules.get(tx, ended[0])) is None:
        return instances.current(tx, ended[0]) is not None
    return bool(schedule.is_live or schedule.failing_since) and not schedule.is_earlier_use(ended[1])


def describe_new(core: Core, new: Instance | Schedule | str) -> InstanceDetail:
    """Text is the id of what an earlier request with the same key has started."""
    return instance(core, new) if isinstance(new, str) else _detail(_read(core, None, new, new.name), [])


def steps(core: Core, name_or_id: str, limit: int, cursor: str | None) -> Page[StepView]:
    """A page ends early once its results are as large as one value may be."""
    after, size = page_window(limit, cursor)[0] or 0, 0
    items: list[StepView] = []
    with core.database.reading() as tx:
        for step in islice(_steps(tx, _find(core, tx, name_or_id), after, limit + 1), limit + 1):
            if len(items) == limit or size > MAX_VALUE_BYTES:
                return Page(items=items, next=str(after + len(items)))
            items.append(step)
            size += len(dumps(step.result))
    return Page(items=items, next=None)


def _find(core: Core, tx: Transaction, name_or_id: str) -> _Found:
    for _ in range(_ATTEMPTS):
        id = parse_id(name_or_id)
        schedule = schedules.get(tx, id[0]) if id else find_named(tx, name_or_id)
        id = id or ((schedule.id, schedule.generation) if schedule else (0, 0))
        found = instances.find(tx, id) or history.of_instance(tx, *id)
        stand_in = schedule if schedule and schedule.generation == id[1] else None
        if (found := found or stand_in) is None:  # type: ignore[assignment]
            raise NotFound(f"there is no instance {name_or_id}")
        with suppress(IndexError):  # a large value was replaced while it was being read
            return _read(core, tx, found, schedule.name if schedule else None)
    raise Conflict(f"the large values of {name_or_id} cannot be read just now")


def _read(core: Core, tx: Transaction | None, found: Instance | Record | Schedule, name: str | None) -> _Found:
    version = core.catalog.version(found.definition)
    if isinstance(found, Instance):
        id, summary, document = found.key, views.live_instance(found, version), readable(found.state)
        if tx and not summary.reason:
            summary.reason = waiting.in_pool(tx, found, core.clock.now())
    elif isinstance(found, Schedule):
        id, summary, document = (found.id, found.generation), views.without_instance(found, version), {}
    else:
        id, summary = (found.chain, found.generation), views.ended_instance(found, version, name)
        document = readable(found.detail)
    if tx:
        unpack(document, lambda names: large_values.read(tx, id, names))
    process = None
    with suppress(InvalidInput):
        process = core.catalog.deployed(found.definition).process
    row = found if isinstance(found, Instance) else None
    return _Found(id, summary, StoredInstance(document), process, bool(row), bool(row and row.owner != NOBODY))


def _detail(found: _Found, earlier: list[StoredInstance]) -> InstanceDetail:
    stored, summary = found.stored, found.summary
    past = [_past_entry(found, part, n) for part in (*earlier, stored) for n in range(len(part.trail))][-TRAIL_LENGTH:]
    trail = [*past, *(_open_entry(found, frame) for frame in islice(found.open_frames(), TRAIL_LENGTH))]
    is_a_run = found.process and (found.process.is_schedule or found.process.is_job) and not found.is_live
    output = stored.result()[0] if is_a_run else stored.output
    values = views.shown(
        stored,
        input=stored.arguments,
        variables=stored.variables,
        output=output,
        output_not_kept=stored.last_call.get("unkept"),
        fault=stored.fault,
        trail=trail,
    )
    return InstanceDetail.model_validate({**vars(summary), "slot": summary.slot or views.moment(stored.slot), **values})


def _past_entry(found: _Found, part: StoredInstance, place: int) -> Fields:
    entry = part.trail[place]
    output, is_left_out = part.output_of(place)
    return {
        **{field: entry.get(field) for field in ("activity", "attempt", "node", "error")},
        **{field: views.moment(entry.get(field)) for field in ("at", "began")},
        "label": entry.get("name") or found.label(entry["activity"]),
        "outcome": "faulted" if "error" in entry else "completed",
        "output": output,
        "output_left_out": is_left_out,
    }


def _open_entry(found: _Found, frame: OpenFrame) -> Step:
    outcome = "running" if frame.has_call and found.is_claimed else "waiting"
    label = frame.name or found.label(frame.activity)
    return Step(activity=frame.activity, label=label, outcome=outcome, at=views.moment(frame.wakes_at))


def _steps(tx: Transaction, found: _Found, after: int, limit: int) -> Iterator[StepView]:
    stored = found.stored
    for row in stored_steps.between(tx, found.id, after, min(stored.steps, after + limit)):
        document = readable(row.detail)
        unpack(document, lambda names: large_values.read(tx, found.id, names))
        yield _finished_step(stored, row.step_id, row.name, document["trail"])
    if found.process:
        yield from islice(_unstored_steps(tx, found, found.process), max(0, after - stored.steps), None)


def _unstored_steps(tx: Transaction, found: _Found, process: Process) -> Iterator[StepView]:
    stored = found.stored
    for step in finished_steps(process, stored.trail):
        yield _finished_step(stored, step.step_id, step.name, step.trail)
    last_faults = {(entry["activity"], entry.get("name")): entry for entry in stored.trail if "retried" in entry}
    children = _children(tx, found.id) if found.is_live else {}
    for frame in found.open_frames():
        if (activity := process.activities[frame.activity]).kind in STEP_KINDS:
            failed = last_faults.get((frame.activity, frame.name)) if (frame.attempt or 0) > 1 else None
            is_running = frame.has_call and found.is_claimed
            yield StepView(
                id=frame.name or activity.step_id,
                name=frame.name or activity.label,
                status="running" if is_running else "waiting",
                attempts=(frame.attempt or 0) - bool(failed and not is_running),
                wakes_at=views.moment(frame.wakes_at),
                child=children.get(frame.id),
                **views.shown(stored, fault=failed and _fault(failed)),
            )


def _children(tx: Transaction, id: InstanceId) -> dict[int, str]:
    """The live ones, by the frame that waits for each."""
    callers = ((Caller.load(caller), child) for child, caller in instances.callers_of_children(tx, id[0]))
    return {caller.step: child for caller, child in callers if caller.generation == id[1]}


def _finished_step(stored: StoredInstance, id: str, name: str, trail: list[Fields]) -> StepView:
    entry, has_faulted = trail[-1], "error" in trail[-1]
    return StepView(
        id=id,
        name=name,
        status="faulted" if has_faulted else "skipped" if "skipped" in entry else "completed",
        attempts=entry.get("attempt", 1),
        began_at=views.moment(entry.get("began")),
        ended_at=views.moment(entry["at"]),
        node=entry.get("node"),
        child=entry.get("child"),
        **views.shown(
            stored,
            result=None if has_faulted else entry.get("output"),
            result_not_kept=entry.get("unkept"),
            fault=_fault(entry) if has_faulted else None,
        ),
    )


def _fault(entry: Fields) -> Fields:
    name, _, message = entry["error"].partition(": ")
    return {"name": name, "message": message, "trace": None, **(entry.get("fault") or {}), "data": entry.get("output")}
