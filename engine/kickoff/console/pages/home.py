"""The whole installation at a glance: the first page, all history, and the nodes."""

from flask import render_template, request

from kickoff.console.pages import charts
from kickoff.console.pages.blueprint import pages, paging
from kickoff.console.security import current_engine, requires


@pages.get("/")
@requires("viewer")
def home() -> str:
    insight = current_engine().insight
    hours = insight.activity(24)
    return render_template(
        "home.html",
        counts=insight.counts(),
        concerns=insight.attention(),
        upcoming=insight.upcoming(8),
        runs=charts.runs_by_hour(hours),
        lateness=charts.lateness_by_hour(hours),
    )


@pages.get("/history")
@requires("viewer")
def history() -> str:
    name, outcome = request.args.get("name") or None, request.args.get("outcome")
    return render_template("history.html", page=current_engine().history(name, outcome=outcome, **paging()))


@pages.get("/nodes")
@requires("viewer")
def nodes() -> str:
    return render_template("nodes.html", nodes=current_engine().insight.nodes())
