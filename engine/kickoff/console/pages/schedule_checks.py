"""What the form refuses beyond the engine. A program may name what it deploys later; a person has made a slip."""

from collections.abc import Collection, Mapping

from kickoff.engine import Engine
from kickoff.model.clock import to_instant
from kickoff.model.errors import InvalidInput, NotFound, quoted, suggestion
from kickoff.model.schedule import Schedule
from kickoff.model.values import Fields, Json
from kickoff.timing.moments import find_zone, parse_moment


def check_it_can_run(engine: Engine, fields: Fields, changed: Collection[str] | None = None) -> None:
    """An edit is checked only for what it has `changed`."""
    schedule = Schedule.parse(fields)
    touched = {*(fields if changed is None else changed)}
    if schedule.operation and touched & {"operation", "input"}:
        _check_operation(engine, schedule.operation, schedule.input or {})
    if schedule.process and touched & {"process", "input"}:
        try:
            process = engine.definitions.process(schedule.process)
        except NotFound as error:
            raise InvalidInput(str(error), "process") from None
        _check_given({parameter.name: parameter.required for parameter in process.parameters}, schedule.input or {})
    is_meant_for_the_past = schedule.catch_up == "all" and schedule.start_date
    if schedule.end_date and "endDate" in touched and not is_meant_for_the_past:
        zone, now = find_zone(engine.insight.preview(fields).timezone), engine.now()
        if parse_moment(schedule.end_date, zone, to_instant(now), end_of_day=True) < now:
            raise InvalidInput(f"{quoted(schedule.end_date)} has passed, so no slot would come", "endDate")


def _check_operation(engine: Engine, name: str, input: Fields) -> None:
    known = {f"{service.name}.{it.name}": it for service in engine.data_services.list() for it in service.operations}
    if name not in known:
        raise InvalidInput(f"there is no operation {quoted(name)}{suggestion(name, known)}", "operation")
    _check_given({it.name: it.required for it in known[name].parameters}, input)


def _check_given(is_required: Mapping[str, bool], input: Mapping[str, Json]) -> None:
    for name, required in is_required.items():
        if required and name not in input:
            raise InvalidInput("is required", "input", name)
