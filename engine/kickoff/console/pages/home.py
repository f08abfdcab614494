"""The whole installation at a glance: the first page, all history, and the nodes."""

from collections.abc import Sequence

from flask import render_template, request
from flask.typing import ResponseReturnValue

from kickoff.console.pages import charts
from kickoff.console.pages.blueprint import go_to, listing, pages, tell, typed
from kickoff.console.pages.chain_events import with_changes
from kickoff.console.security import current_engine, requires
from kickoff.management.attention import MOST_OF_A_KIND


@pages.get("/")
@requires("viewer")
def home() -> str:
    insight = current_engine().insight
    hours = insight.activity(24)
    return render_template(
        "home.html",
        counts=insight.counts(),
        MOST_OF_A_KIND=MOST_OF_A_KIND,
        concerns=insight.attention(),
        upcoming=insight.upcoming(8),
        runs=charts.runs_by_hour(hours),
        lateness=charts.lateness_by_hour(hours),
    )


@pages.get("/history")
@requires("viewer")
def history() -> str:
    filters = typed("name", "outcome", "process", "since", "until")
    name, window = filters.pop("name"), listing()
    page = current_engine().history(name, **filters, **window)
    rows: Sequence[object] = page.items
    if name and window["sort"] == "newest" and not (filters["outcome"] or filters["process"]):
        since = page.items[-1].ended_at if page.next else filters["since"]
        rows = with_changes(name, page.items, since, request.args.get("upto") or filters["until"])
    return render_template("history.html", page=page, rows=rows)


@pages.get("/nodes")
@requires("viewer")
def nodes() -> str:
    return render_template("nodes.html", nodes=current_engine().insight.nodes())


@pages.post("/nodes/<node>/dismiss")
@requires("operator")
def dismiss_node(node: str) -> ResponseReturnValue:
    current_engine().insight.dismiss_node(node)
    tell("Dismissed the dead node.")
    return go_to("nodes")
