"""What would keep a valid schedule from running.

The console's form refuses it, since a person has made a slip. A program is only warned: it may deploy later what it
names, and it declares the same `endDate` at each start.
"""

from collections.abc import Collection, Mapping

from kickoff.management.core import Core
from kickoff.model.clock import to_datetime
from kickoff.model.errors import InvalidInput, NotFound, quoted, suggestion
from kickoff.model.values import Fields
from kickoff.model.views import ScheduleView
from kickoff.timing.moments import find_zone, parse_moment


def check(core: Core, declared: Fields, timezone: str, changed: Collection[str] | None = None) -> None:
    """An edit is checked only for what it has `changed`."""
    touched = {*(declared if changed is None else changed)}
    for kind, parameters_of in (("operation", _of_operation), ("process", _of_process)):
        if kind in declared and touched & {kind, "input"}:
            for name, is_required in parameters_of(core, declared[kind]).items():
                if is_required and name not in declared.get("input", {}):
                    raise InvalidInput("is required", "input", name)
    is_meant_for_the_past = declared.get("catchUp") == "all" and "startDate" in declared
    if (end := declared.get("endDate")) and "endDate" in touched and not is_meant_for_the_past:
        now = core.now()
        if parse_moment(end, find_zone(timezone), now, end_of_day=True) < to_datetime(now):
            raise InvalidInput(f"{quoted(end)} has passed, so no slot would come", "endDate")


def with_warning(core: Core, schedule: ScheduleView) -> ScheduleView:
    try:
        check(core, schedule.fields, schedule.timezone)
    except InvalidInput as obstacle:
        schedule.warning = str(obstacle)
    return schedule


def _of_operation(core: Core, name: str) -> Mapping[str, bool]:
    from kickoff.management.data_services import DataServices  # imported here, to keep short commands quick

    known = {f"{service.name}.{it.name}": it for service in DataServices(core).list() for it in service.operations}
    if name not in known:
        raise InvalidInput(f"there is no operation {quoted(name)}{suggestion(name, known)}", "operation")
    return {it.name: it.required for it in known[name].parameters}


def _of_process(core: Core, name: str) -> Mapping[str, bool]:
    if ":" in name:
        return {}  # a workflow's function, which only the nodes need be able to import
    core.catalog.refresh()
    try:
        return {it.name: it.required for it in core.catalog.newest(name).process.parameters}
    except NotFound as error:
        raise InvalidInput(str(error), "process") from None
