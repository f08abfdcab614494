"""Instances."""

from contextlib import suppress

from flask import url_for
from werkzeug.exceptions import Forbidden

from kickoff.console.api.routes import ByAge, Created, Paging, route
from kickoff.console.api.schedules import HistoryFilter
from kickoff.console.security import may_start
from kickoff.engine import Engine
from kickoff.model.errors import NotFound
from kickoff.model.inputs import Input
from kickoff.model.values import Fields
from kickoff.model.views import HistoryItem, InstanceDetail, InstanceView, LogLine, Page, StepView


class InstanceFilter(ByAge):
    status: str | None = None
    """waiting, running, paused or blocked; completed, faulted or aborted, for those that ended so; or finished."""
    process: str | None = None


class LogFilter(Paging):
    last: bool = False
    """Give the last lines, in place of the first."""


class Start(Input):
    process: str
    name: str | None = None
    """A name that is live is refused."""
    input: Fields | None = None


@route("POST /instances", "operator")
def start_instance(engine: Engine, body: Start, key: str | None) -> Created[InstanceDetail]:
    """Start a process. TimerKickoff, and any other that takes a schedule's fields, needs the role admin."""
    if not may_start(body.process):
        raise Forbidden(f"{body.process} runs whatever its input names, so only an admin may start it")
    instance = engine.start(body.process, body.input, name=body.name, key=key)
    return Created(instance, url_for(".get_instance", id=instance.id))


@route("GET /instances", "viewer")
def list_instances(engine: Engine, query: InstanceFilter) -> Page[InstanceView]:
    """List live instances, or the instances that ended in some way."""
    return engine.instances(**dict(query))


@route("GET /instances/<id>", "viewer")
def get_instance(engine: Engine, id: str) -> InstanceDetail:
    """Show an instance, with its variables and its trail. A chain's name will do for an id."""
    return engine.instance(id)


@route("GET /instances/<id>/steps", "viewer")
def instance_steps(engine: Engine, id: str, query: Paging) -> Page[StepView]:
    """List an instance's calls, waits and receives, oldest first."""
    return engine.steps(id, **dict(query))


@route("GET /instances/<id>/logs", "viewer")
def instance_logs(engine: Engine, id: str, query: LogFilter) -> Page[LogLine]:
    """List the lines that an instance has logged and printed, oldest first; for a name, all of its runs'."""
    return engine.logs(id, **dict(query))


@route("GET /instances/<id>/history", "viewer")
def instance_history(engine: Engine, id: str, query: HistoryFilter) -> Page[HistoryItem]:
    """List what an instance's chain has run and skipped."""
    return engine.history(id, **dict(query))


@route("POST /instances/<id>/abort", "operator")
def abort_instance(engine: Engine, id: str) -> InstanceDetail | None:
    """End an instance's chain, even if a successor has replaced the instance."""
    engine.abort(id)
    with suppress(NotFound):  # an instance that has left the history still names its chain
        return engine.instance(id)
    return None


@route("POST /instances/<id>/stop", "operator")
def stop_instance(engine: Engine, id: str) -> InstanceDetail:
    """Stop this run alone. A schedule goes on with its next slot."""
    engine.stop(id)
    return engine.instance(id)
