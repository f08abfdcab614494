"""Looking at schedules, and acting on them."""

from flask import redirect, render_template, request
from flask.typing import ResponseReturnValue

from kickoff.console.pages import charts
from kickoff.console.pages.blueprint import go_to, here, listing, pages, tell, typed
from kickoff.console.pages.chain_events import with_changes
from kickoff.console.pages.control import DONE, act
from kickoff.console.pages.display import counted
from kickoff.console.pages.forms import Field, Form
from kickoff.console.security import current_engine, requires
from kickoff.model.errors import KickoffError
from kickoff.timing.moments import find_zone

_PENDING_SHOWN = 8
_ROWS_SHOWN = 12
_RANGE = (
    Field("from", "From", help="The first slot at or after it is run.", example="2027-01-04 09:00"),
    Field("to", "To", help="A date alone means that day's end. Without it, now.", example="now"),
)


@pages.get("/schedules")
@requires("viewer")
def schedules() -> str:
    engine, filters = current_engine(), typed("status", "group", "search")
    is_by_beginning = filters["search"] and not engine.insight.is_searched_whole()
    page = engine.schedules(**filters, **listing())
    return render_template("schedules.html", page=page, filters=filters, is_by_beginning=is_by_beginning)


@pages.post("/schedules")
@requires("operator")
def act_on_ticked() -> ResponseReturnValue:
    action, names = request.form.get("action", ""), request.form.getlist("name")
    if action in DONE and names:
        act(action, names)
    else:
        tell("Tick some schedules, then choose what to do with them.", "warning")
    return redirect(here(), 303)


@pages.get("/schedules/<name>")
@requires("viewer")
def schedule(name: str) -> str:
    engine = current_engine()
    found, records = engine.get_schedule(name), engine.history(name, limit=charts.PLACES).items
    why = refusal = None
    if time := request.args.get("why", "").strip():
        try:
            why = engine.insight.why(name, time)
        except KickoffError as error:
            refusal = error
    return render_template(
        "schedule.html",
        schedule=found,
        outlook=engine.insight.outlook(name),
        links=engine.insight.dependencies(name),
        pending=engine.pending_runs(name, limit=_PENDING_SHOWN),
        unrepaired=engine.repairs.unrepaired(name, limit=_PENDING_SHOWN),
        backfills=engine.repairs.backfills(name),
        records=records,
        time_line=with_changes(name, records[:_ROWS_SHOWN], None)[:_ROWS_SHOWN],
        is_running=found.status == "running"
        or (found.status == "paused" and engine.instance(name).status == "running"),
        outcomes=charts.outcomes(records),
        durations=charts.durations(records),
        why=why,
        refusal=refusal,
    )


@pages.post(f"/schedules/<name>/<any({','.join(DONE)}):action>")
@requires("operator")
def act_on_schedule(name: str, action: str) -> ResponseReturnValue:
    started = act(action, [current_engine().get_schedule(name).name])
    return go_to("instance", id=started[0].id) if started else go_to("schedule", name=name)


@pages.post("/schedules/<name>/revert")
@requires("admin")
def revert(name: str) -> ResponseReturnValue:
    tell(f"{current_engine().revert(name).name} is as its file has it again.")
    return go_to("schedule", name=name)


@pages.route("/schedules/<name>/backfill", methods=["GET", "POST"])
@requires("operator")
def backfill(name: str) -> ResponseReturnValue:
    """It runs nothing until the operator has seen the count for just the range that is sent."""
    engine, form = current_engine(), Form(_RANGE, request.args)
    found, slots, note, counted_range = engine.get_schedule(name), None, None, ""
    if form.is_posted:
        with form.catching():
            start, end = form["from"] or "", form["to"] or "now"
            counted_range = f"{start} to {end}"
            if form.texts.get("_counted") == counted_range:
                started = engine.backfill(name, start, form["_last"] or end)  # "now" has moved on since the count
                tell(f"Queued {counted(len(started), 'run')} of {name}.")
                return go_to("schedule", name=name)
            slots, note = engine.backfill_slots(name, start, end), engine.insight.backfill_note(name, start, end)
    return form.render(
        "backfill.html",
        schedule=found,
        slots=slots and [slot.astimezone(find_zone(found.timezone)) for slot in slots],
        note=note,
        counted_range=counted_range,
    )
