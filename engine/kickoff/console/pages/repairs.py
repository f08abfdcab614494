"""Repairing what has failed, and moving instances to new code."""

from flask import render_template, request
from flask.typing import ResponseReturnValue

from kickoff.console.pages.blueprint import go_to, pages, paging, tell, typed_moment
from kickoff.console.pages.display import counted
from kickoff.console.pages.forms import Field, Form
from kickoff.console.security import current_engine, requires
from kickoff.management.repair.bulk import ACTIONS
from kickoff.model.errors import KickoffError
from kickoff.model.values import Fields

_AT_A_TIME = 500
_NEWEST = Field("newest", "First move it to the newest version", "flag")
_MENDS = (
    Field("set", "Variables to change", "pairs", "One to a line, or a JSON object.", "city: Roma"),
    Field("skip", "Skip the failed step", "flag", "For a step that was done by hand, or has gone through."),
    Field("result", "The skipped step's result", "json", "As JSON.", '{"tracking": "ZX81"}'),
    Field("force", "Run it again even if it may have gone through", "flag", "For a step that may run at most once."),
)
_SELECTION = (
    Field("action", "What to do", "choice", choices=ACTIONS),
    Field("process", "Process"),
    Field("name", "Schedule", help="Its unrepaired slots."),
    Field("fault", "Fault", help="Its name.", example="timeout"),
    Field("since", "Since", help="So long ago, or a time in the zone that this page shows.", example="PT2H"),
    Field("until", "Until"),
    _NEWEST,
)


@pages.route("/instances/<id>/mend", methods=["GET", "POST"])
@requires("operator")
def mend(id: str) -> ResponseReturnValue:
    engine = current_engine()
    diagnosis = engine.repairs.diagnose(id)
    form = Form([*_MENDS, *([_NEWEST] if diagnosis.newest_version else [])], request.args)
    if form.is_posted:
        with form.catching():
            engine.resume(diagnosis.instance, **form.values())
            tell(f"Resumed {id}.")
            return go_to("instance", id=id)
    return form.render("mend.html", diagnosis=diagnosis, instance=engine.instance(diagnosis.instance))


@pages.post("/instances/<id>/dismiss")
@requires("operator")
def dismiss_instance(id: str) -> ResponseReturnValue:
    current_engine().repairs.dismiss(id)
    tell(f"Dismissed the failure of {id}.")
    return go_to("instance", id=id)


@pages.route("/bulk", methods=["GET", "POST"])
@requires("operator")
def bulk() -> ResponseReturnValue:
    """It does nothing until the operator has seen the count for just what is sent, and then a part at a time."""
    form, repairs = Form(_SELECTION, request.args), current_engine().repairs
    shown: Fields = {}
    if form.is_posted:
        with form.catching():
            selection = form.values()
            action, asked = selection.pop("action", ""), repr(sorted(form.values().items()))
            selection |= {name: typed_moment(name, selection[name]) for name in ("since", "until") if name in selection}
            if form.texts.get("_counted") != asked:
                total = repairs.in_bulk(action, dry_run=True, **selection).count
                shown = {"asked": asked, "total": total, "is_of_all": selection.keys() <= {"newest"}}
            else:
                total, done, left = (_number(form.texts.get(name)) for name in ("_total", "_done", "_left"))
                limit = max(1, min(_AT_A_TIME, total - done - left))
                part = repairs.in_bulk(action, limit=limit, cursor=form["_cursor"], **selection)
                shown = {"asked": asked, "total": total, "done": done + part.done, "left": left + len(part.left)}
                shown |= {"part": part, "has_more": part.next and shown["done"] + shown["left"] < total}
    return form.render("bulk.html", **shown)


def _number(text: str | None) -> int:
    return int(text) if text and text.isascii() and text.isdecimal() and len(text) < 10 else 0


@pages.route("/migrate/<process>", methods=["GET", "POST"])
@requires("operator")
def migrate(process: str) -> str:
    is_dry_run = request.method != "POST"
    result = current_engine().migrate(process, dry_run=is_dry_run)
    return render_template("migrate.html", process=process, result=result, is_dry_run=is_dry_run)


@pages.post("/schedules/<name>/dismiss")
@requires("operator")
def dismiss_slots(name: str) -> ResponseReturnValue:
    tell(f"Dismissed {counted(current_engine().repairs.dismiss(name), 'failure')}.")
    return go_to("schedule", name=name)


@pages.post("/schedules/<name>/backfills/<backfill>/cancel")
@requires("operator")
def cancel_backfill(name: str, backfill: str) -> ResponseReturnValue:
    current_engine().repairs.cancel_backfill(name, backfill)
    tell("Cancelled the backfill. A run that has begun goes on to its end.")
    return go_to("schedule", name=name)


@pages.post("/schedules/<name>/delete")
@requires("admin")
def delete_schedule(name: str) -> ResponseReturnValue:
    source = current_engine().delete_schedule(name)
    tell(f"Deleted {name}." + (f" Take it out of {source} too, or it comes back." if source else ""))
    return go_to("schedules")


@pages.get("/messages")
@requires("viewer")
def kept_messages() -> str:
    page = current_engine().messages.list(process=request.args.get("process"), **paging())
    return render_template("messages.html", page=page)


@pages.post("/messages/<message>/drop")
@requires("operator")
def drop_message(message: str) -> ResponseReturnValue:
    try:
        current_engine().messages.drop(message)
        tell(f"Dropped the message {message}.")
    except KickoffError as error:
        tell(str(error), "error")
    return go_to("kept_messages")
