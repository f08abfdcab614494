"""Resuming a faulted or blocked instance, together with the callers and children that its fault has ended."""

from dataclasses import dataclass

import orjson

from kickoff.interpreter.recovery import LateAnswer
from kickoff.interpreter.repair.resuming import Resumption, resume
from kickoff.interpreter.scheduling import with_action
from kickoff.management import attention, changes
from kickoff.management.core import Core, parse_id
from kickoff.management.repair import reviving
from kickoff.management.repair.opened import Opened, excerpt, public
from kickoff.model.clock import Instant, to_iso
from kickoff.model.errors import Conflict, Forbidden, InvalidInput, NotFound, quoted
from kickoff.model.repair import Repair
from kickoff.model.secrets import masked
from kickoff.model.values import Fields
from kickoff.runtime.blocking import stands_at_a_fault
from kickoff.runtime.messaging.outbox import Caller
from kickoff.store import changes as stored_changes
from kickoff.store import cut_off_calls, failures, history, instances, nodes, schedules
from kickoff.store.database import Transaction
from kickoff.store.failures import Failure
from kickoff.store.history import Record
from kickoff.store.instances import Instance
from kickoff.store.moves import NO_WORKER
from kickoff.store.tables import InstanceId


class Hopeless(Conflict):
    """No option of `resume` can help."""


@dataclass
class _Part:
    was: Instance | Record
    opened: Opened
    caller: Caller | None
    before: Fields
    after: Fields


class Resuming:
    """Works everything out when it is made, so that a refusal changes nothing. `write` then carries it out."""

    def __init__(self, core: Core, tx: Transaction, id: InstanceId, repair: Repair, now: Instant, lock: bool) -> None:
        self._catalog, self._tx, self._repair, self._now, self._lock = core.catalog, tx, repair, now, lock
        self._target = self._asked = id
        self._parts: list[_Part] = []
        top = topmost(tx, id)
        self._schedule = schedules.get(tx, top[0], lock=lock)
        self._add(top, None, is_at_or_below_target=False)
        if self._target not in {part.opened.id for part in self._parts}:
            raise Hopeless(f"{public(id)} cannot be resumed: its caller has gone on without it")
        top_part = self._parts[0]
        self._place = reviving.find_place(tx, top_part.was, top_part.opened, self._schedule, lock)

    def write(self, lane: str = NO_WORKER) -> None:
        tx, now, (top, *children) = self._tx, self._now, self._parts
        for part in self._parts:
            if isinstance(part.was, Record):
                history.take_back(tx, part.opened.id)
                cut_off_calls.remove(tx, part.opened.id)
        failures.remove(tx, [part.opened.id for part in self._parts])
        row = reviving.revive(tx, top.was, top.opened, self._place, self._schedule, lane, now)
        for child in children:
            assert isinstance(child.was, Record)
            reviving.revive_child(tx, child.was, child.opened, child.caller, row.pinned)
        made = [
            changes.change(now, "resume", public(it.opened.id), it.opened.id[0], it.before, it.after)
            for it in self._parts
        ]
        stored_changes.append(tx, made)

    def _add(self, id: InstanceId, caller: Caller | None, is_at_or_below_target: bool) -> None:
        try:
            was, opened, late = self._open(id, is_child=caller is not None)
            is_mended = id == self._target and not self._passes_mends_on(opened)
            is_at_or_below_target |= id == self._asked
            repair = self._repair if is_mended else Repair(force=self._repair.force)
            part, resumption = self._resume(was, opened, repair, late, is_at_or_below_target and self._repair.newest)
        except Conflict as error:
            whose = "" if id == self._asked else f"its {'child' if is_at_or_below_target else 'caller'} {public(id)}: "
            offer = "; retry starts it anew" if isinstance(error, Hopeless) and "retried" not in str(error) else ""
            raise type(error)(f"{public(self._asked)} cannot be resumed: {whose}{error}{offer}") from None
        part.caller = caller
        self._parts.append(part)
        outer = Caller.load(was.caller) if isinstance(was, Instance) and was.caller else caller
        for child in resumption.children:
            waiting = Caller(*id, child.step, child.attempt, outer.depth + 1 if outer else 1)
            self._add(parse_id(child.id) or (0, 0), waiting, is_at_or_below_target)

    def _open(self, id: InstanceId, is_child: bool) -> tuple[Instance | Record, Opened, dict[int, LateAnswer]]:
        tx, failure = self._tx, failures.get(self._tx, id, lock=self._lock)
        if row := instances.find(tx, id, lock=self._lock):
            if is_child or not stands_at_a_fault(row):
                raise Conflict("it has not failed, or has been resumed already")
            return row, Opened.live(tx, self._catalog, row, self._now), {}
        if (record := history.of_instance(tx, *id)) is None:
            raise Hopeless("it is no longer in the history") if id != self._asked else no_instance(id)
        if not (is_child and record.outcome == "aborted"):
            _require_unrepaired(tx, record, failure)
        try:
            name = self._schedule.name if self._schedule and not is_child else None
            opened = Opened.ended(tx, self._catalog, record, name, self._now)
        except Conflict as error:
            raise Hopeless(str(error)) from None
        return record, opened, self._late_answers(opened)

    def _late_answers(self, opened: Opened) -> dict[int, LateAnswer]:
        answers = {**opened.checkpoint.late} if opened.checkpoint else {}
        for call in cut_off_calls.of_instance(self._tx, opened.id):
            if call.step not in opened.state.frames:
                continue
            if call.answer:
                answer = orjson.loads(call.answer)
                opened.state.add_secrets(answer["secrets"])
                answers[call.step] = LateAnswer(answer["output"], answer["fault"])
            elif any(it.id == call.node and attention.is_live(it, self._now) for it in nodes.everyone(self._tx)):
                step = quoted(opened.state.frames[call.step].label)
                raise Conflict(f"its step {step} is still running; try again when that has ended")
        return answers

    def _passes_mends_on(self, opened: Opened) -> bool:
        """What is asked of a schedule's run is meant for the process that it has called."""
        if opened.deployed.process.is_schedule and (child := failed_child(opened)):
            self._target = child
            return True
        if opened.deployed.process.is_schedule and self._repair.set:
            raise InvalidInput("a schedule's run has no variables to set; edit the schedule, and use newest", "set")
        return False

    def _resume(
        self, was: Instance | Record, opened: Opened, repair: Repair, late: dict[int, LateAnswer], moves: bool
    ) -> tuple[_Part, Resumption]:
        own, state, version = opened.deployed, opened.state, self._catalog.version
        newest = self._catalog.newest_like(own.process.name, own.id) if moves else own
        if newest.id != own.id:
            opened.leave_version(newest)
        if moves and own.process.is_schedule and self._schedule and self._schedule.resolved_fields:
            repair = repair.model_copy(update={"set": with_action(state.input, self._schedule.resolved_fields)})
        resumption = resume(opened.run, repair, newest=newest.process if newest.id != own.id else None, late=late)
        actor, steering = changes.current_actor(), sorted(filter(newest.process.may_steer, resumption.written))
        if steering and actor.role != "admin" and not own.process.is_schedule:
            raise Forbidden(f"{steering[0]} may decide a command or a URL, so only an admin may set it")
        status = was.outcome if isinstance(was, Record) else "blocked"
        before: Fields = {"status": status, "reason": was.reason, "steps": resumption.steps}
        after: Fields = {"status": "waiting"}
        if was.slot is not None:
            before["slot"] = to_iso(was.slot)
        if newest.id != own.id:
            before["version"], after["version"] = version(own.id).version, version(newest.id).version
        if repair.set and not own.process.is_schedule:
            before["variables"], after["variables"] = (
                excerpt(masked(values, state.secrets)) for values in (resumption.before, resumption.after)
            )
        if repair.skip:
            after.update(skipped=repair.step or resumption.steps[0], result=excerpt(repair.result))
        after.update({"force": True} if repair.force else {})
        return _Part(was, opened, None, before, after), resumption


def topmost(tx: Transaction, id: InstanceId) -> InstanceId:
    """The last of the callers that an instance's fault has reached."""
    while (failure := failures.get(tx, id)) and failure.caller:
        caller = instances.find(tx, failure.caller)
        if not (stands_at_a_fault(caller) if caller else failures.get(tx, failure.caller)):
            raise Hopeless(
                f"{public(id)} cannot be resumed: its caller {public(failure.caller)} has gone on without it"
            )
        id = failure.caller
    return id


def failed_child(opened: Opened) -> InstanceId | None:
    """The child whose fault was that of the instance."""
    blocked = opened.state.recovery.blocked if opened.state.recovery else []
    data = opened.state.frames[blocked[0].frame].data if blocked else None
    return parse_id(data["childId"]) if isinstance(data, dict) and "childId" in data else None


def no_instance(id: InstanceId) -> NotFound:
    return NotFound(f"there is no instance {public(id)}")


def standing_retry(tx: Transaction, failure: Failure) -> str | None:
    """The id of its retry, unless that was aborted."""
    id = parse_id(failure.retried_as) if failure.retried_as else None
    record = id and history.of_instance(tx, *id)
    return None if record and record.outcome == "aborted" else failure.retried_as


def _require_unrepaired(tx: Transaction, record: Record, failure: Failure | None) -> None:
    if record.outcome == "aborted":
        raise Hopeless("it was stopped or aborted")
    if record.outcome != "faulted":
        raise Conflict("it has completed" if record.outcome == "completed" else "it was skipped")
    if failure is None:
        raise Hopeless("its slot has been retried since, or its schedule deleted")
    if retry := standing_retry(tx, failure):
        raise Hopeless(f"it has been retried as {retry}")
