"""Looking at instances, and acting on them."""

from contextlib import suppress

from flask import render_template, request
from flask.typing import ResponseReturnValue

from kickoff.console.pages import diagram, time_line
from kickoff.console.pages.blueprint import go_to, listing, pages, typed
from kickoff.console.pages.control import act
from kickoff.console.pages.sending import reply_asked_for
from kickoff.console.security import current_engine, requires
from kickoff.engine import Engine
from kickoff.management.queries import MAX_LIMIT
from kickoff.model.errors import Conflict, InvalidInput, NotFound
from kickoff.model.views import InstanceDetail

_RECORDS_SHOWN = 10
_LINES_SHOWN = 100
_STEPS_SHOWN = 50
_OPEN_STEPS_SHOWN = 10


@pages.get("/instances")
@requires("viewer")
def instances() -> str:
    return render_template("instances.html", page=current_engine().instances(**typed("status", "process"), **listing()))


@pages.get("/instances/<id>")
@requires("viewer")
def instance(id: str) -> str:
    """With a name in place of the id, the page follows the chain from one instance to the next."""
    engine = current_engine()
    found, schedule, process, diagnosis = engine.instance(id), None, None, None
    if found.name:
        with suppress(NotFound):
            schedule = engine.get_schedule(found.name)
    with suppress(NotFound, InvalidInput):  # an instance whose definition cannot be read must still be shown
        process = engine.definitions.process(found.process, found.version)
    # A long instance's page begins near its end, where it has failed or waits.
    cursor = request.args.get("cursor") or str(max(0, found.finished_steps + _OPEN_STEPS_SHOWN - _STEPS_SHOWN))
    steps, skipped = engine.steps(found.id, limit=_STEPS_SHOWN, cursor=cursor), int(cursor)
    before = engine.steps(found.id, limit=1, cursor=str(skipped - 1)).items if skipped else []
    with suppress(Conflict, InvalidInput):
        diagnosis = engine.repairs.diagnose(found.id) if found.status in ("faulted", "blocked") else None
    return render_template(
        "instance.html",
        diagnosis=diagnosis,
        instance=found,
        schedule=schedule,
        process=process,
        drawing=process
        and not process.function
        and diagram.draw(process, found.trail, found.faulted_steps, found.status == "blocked"),
        steps=steps,
        skipped_steps=skipped,
        earlier_steps=str(max(0, skipped - _STEPS_SHOWN)),
        time_line=time_line.draw(found, before[0].ended_at if before else found.began_at, steps.items, engine.now()),
        reply=reply_asked_for(),
        log=engine.logs(found.id, limit=_LINES_SHOWN, last=True).items,
        successor=_successor(engine, found),
        history=engine.history(found.id, limit=_RECORDS_SHOWN),
    )


@pages.get("/instances/<id>/logs")
@requires("viewer")
def logs(id: str) -> str:
    page = current_engine().logs(id, limit=MAX_LIMIT, cursor=request.args.get("cursor"), last="end" in request.args)
    return render_template("logs.html", id=id, page=page)


def _successor(engine: Engine, instance: InstanceDetail) -> str | None:
    """The chain's next instance. Runs that were started by hand take their ids from the same series."""
    if instance.origin or not (instance.abortable or instance.slot or not instance.name):
        return None
    with suppress(NotFound):
        following = engine.instance(f"{instance.id.partition('.')[0]}.{_generation(instance.id) + 1}")
        if not following.origin:
            return following.id
    if not instance.name or (current := engine.instance(instance.name).id) == instance.id:
        return None
    ended = [it.instance for it in engine.history(instance.id, limit=MAX_LIMIT).items if it.instance and not it.origin]
    later = [id for id in (*ended, current) if _generation(id) > _generation(instance.id)]
    return min(later, key=_generation, default=None) if instance.id in ended else None


def _generation(id: str) -> int:
    return int(id.partition(".")[2])


@pages.post("/instances/<id>/<any(abort,stop,resume,retry):action>")
@requires("operator")
def act_on_instance(id: str, action: str) -> ResponseReturnValue:
    started = act(action, [id])
    return go_to("instance", id=started[0].id if started else id)
