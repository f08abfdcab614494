"""Starting a process, and making or editing a schedule."""

from collections.abc import Callable
from functools import partial

from flask import request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden

from kickoff.console.pages.blueprint import go_to, pages, tell
from kickoff.console.pages.forms import Field, Form, parameter_field
from kickoff.console.pages.schedule_form import ScheduleForm
from kickoff.console.security import current_engine, may_start, requires
from kickoff.interpreter.definition import Process
from kickoff.model.definition import TIMER_KICKOFF
from kickoff.model.errors import KickoffError
from kickoff.model.insight import Outlook
from kickoff.model.schedule import Schedule
from kickoff.model.values import Fields


@pages.route("/start/<process>", methods=["GET", "POST"])
@requires("operator")
def start(process: str) -> ResponseReturnValue:
    found = current_engine().definitions.process(process)
    if not may_start(found):
        raise Forbidden("a schedule names code, commands or URLs to run, so only an admin can make one")
    return _start_schedule(found) if found.is_schedule else _start_instance(found)


def _start_instance(process: Process) -> ResponseReturnValue:
    # The process may have an input of its own that is called name.
    name = "_name" if any(parameter.name == "name" for parameter in process.parameters) else "name"
    naming = Field(name, "Instance name", help="Optional. No two live instances share a name.")
    form = Form([*map(parameter_field, process.parameters), naming])
    if form.is_posted:
        with form.catching():
            input = {field: value for field, value in form.values().items() if field != name}
            instance = current_engine().start(process.name, input, name=form[name])
            return go_to("instance", id=instance.id)
    return form.render("start.html", process=process)


def _start_schedule(process: Process) -> ResponseReturnValue:
    engine = current_engine()
    values: Fields = {kind: request.args[kind] for kind in ("operation", "process") if kind in request.args}
    if like := request.args.get("like"):
        model = engine.get_schedule(like)
        values = {**model.fields, "name": like if model.status in ("aborted", "finished") else None}
    form = ScheduleForm(values, with_name=True)
    if form.intent == "submit":
        with form.catching():
            engine.insight.check_it_can_run(form.schedule())
            name = str(engine.start(process.name, form.schedule(), name=form["name"]).name)
            tell(f"Started {name}.")
            return go_to("schedule", name=name)
    return _with_preview(form, form.schedule, engine.insight.preview, process=process)


@pages.route("/schedules/<name>/edit", methods=["GET", "POST"])
@requires("admin")
def edit(name: str) -> ResponseReturnValue:
    engine = current_engine()
    schedule = engine.get_schedule(name)
    form = ScheduleForm(schedule.fields, with_name=False)

    def edited() -> Fields:
        fields = schedule.fields | form.changes(schedule.fields)
        return {field: value for field, value in fields.items() if value is not None}

    if form.intent == "submit":
        with form.catching():
            # Given a new cron, `engine.edit` would drop the interval, though the form still shows it.
            engine.insight.check_it_can_run(edited(), form.changed())
            if changes := form.changes(schedule.fields):
                engine.edit(name, **changes)
            tell(f"Changed {', '.join(changes)}." if changes else "Nothing was changed.")
            return go_to("schedule", name=name)
    return _with_preview(form, edited, partial(engine.insight.preview_edit, name), schedule=schedule)


def _with_preview(
    form: ScheduleForm, read: Callable[[], Fields], look_ahead: Callable[[Fields], Outlook], **context: object
) -> ResponseReturnValue:
    try:
        fields = read()
        current_engine().insight.check_it_can_run(fields, form.changed() if "schedule" in context else None)
        context |= {"outlook": look_ahead(fields), "fields": Schedule.parse(fields).declared()}
    except KickoffError as error:
        context["objection"] = error
    if form.intent != "preview":
        engine = current_engine()
        services, processes = engine.data_services.list(), engine.definitions.list("process")
        form.suggest("operation", [f"{service.name}.{it.name}" for service in services for it in service.operations])
        form.suggest("process", [it.name for it in processes if it.name != TIMER_KICKOFF])
    return form.render("schedule_form.html", **context)
