"""An operator's questions."""

from typing import Annotated

from kickoff.console.api.routes import Paging, route
from kickoff.engine import Engine
from kickoff.model.inputs import Input
from kickoff.model.insight import Concern, Counts, Dependencies, Explanation, Hour, NodeView, Outlook
from kickoff.model.schedule import Schedule
from kickoff.model.values import Fields
from kickoff.model.views import Page, ScheduleView


class Ahead(Input):
    limit: int = 5
    """How many to show."""


class Hours(Input):
    hours: int = 24
    """How far to look back."""


class Moment(Input):
    time: str
    """A date and time, or a time of day such as 02:30 for the last such time."""


@route("GET /schedules/<name>/why", "viewer")
def why(engine: Engine, name: str, query: Moment) -> Explanation:
    """Explain what a schedule did, or will do, at some time."""
    return engine.insight.why(name, query.time)


@route("GET /schedules/<name>/next", "viewer")
def next_slots(engine: Engine, name: str, query: Ahead) -> Outlook:
    """Show a schedule's rule in words, and its coming slots."""
    return engine.insight.outlook(name, query.limit)


@route("GET /schedules/<name>/dependencies", "viewer")
def dependencies(engine: Engine, name: str) -> Dependencies:
    """List the schedules that this one runs after, and those that run after it."""
    return engine.insight.dependencies(name)


@route("POST /preview", "viewer")
def preview(engine: Engine, query: Ahead, body: Annotated[Fields, Schedule]) -> Outlook:
    """Show the slots that a schedule with these fields would have. Nothing is stored."""
    return engine.insight.preview(body, query.limit)


@route("GET /upcoming", "viewer")
def upcoming(engine: Engine, query: Ahead) -> Page[ScheduleView]:
    """List the schedules that run next, soonest first."""
    return Page(items=engine.insight.upcoming(query.limit), next=None)


@route("GET /attention", "viewer")
def attention(engine: Engine, query: Paging) -> Page[Concern]:
    """List what needs attention, most urgent first."""
    return query.of(engine.insight.attention())


@route("GET /activity", "viewer")
def activity(engine: Engine, query: Hours) -> Page[Hour]:
    """List the runs and the lateness of each of the last hours."""
    return Page(items=engine.insight.activity(query.hours)[::-1], next=None)


@route("GET /counts", "viewer")
def counts(engine: Engine) -> Counts:
    """Count the schedules in each state."""
    return engine.insight.counts()


@route("GET /nodes", "viewer")
def list_nodes(engine: Engine, query: Paging) -> Page[NodeView]:
    """List the nodes."""
    return query.of(engine.insight.nodes())


@route("POST /nodes/<node>/dismiss", "operator")
def dismiss_node(engine: Engine, node: str) -> None:
    """Forget a dead node, by its id or its name."""
    engine.insight.dismiss_node(node)
