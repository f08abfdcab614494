"""`kickoff why` and `status`."""

from typing import TYPE_CHECKING

import click

from kickoff.cli.common import emit, json_option, table, with_engine

if TYPE_CHECKING:
    from kickoff.engine import Engine


@click.command()
@click.argument("name")
@click.argument("time", nargs=-1, required=True)
@json_option
@with_engine()
def why(engine: "Engine", name: str, time: tuple[str, ...], as_json: bool) -> None:
    """Explain what a schedule did, or will do, at TIME: a date and time, or 02:30 for the last such time."""
    explanation = engine.insight.why(name, " ".join(time))
    emit(as_json, explanation, explanation.answer)


@click.command()
@click.option("--dismiss", metavar="NODE", help="First forget the dead node of this name or id.")
@json_option
@with_engine()
def status(engine: "Engine", dismiss: str | None, as_json: bool) -> None:
    """Show the nodes, and what needs attention."""
    if dismiss:
        engine.insight.dismiss_node(dismiss)
    nodes, concerns = engine.insight.nodes(), engine.insight.attention()
    node_rows = [(node.name, node.state, node.running, node.started_at) for node in nodes]
    concern_rows = [
        (it.kind, it.name or " ".join(filter(None, (it.process, it.instance))), it.message) for it in concerns
    ]
    parts = [
        table(("NODE", "STATE", "RUNNING", "STARTED"), node_rows) if nodes else "No node is running.",
        table(("ATTENTION", "NAME", ""), concern_rows) if concerns else "Nothing needs attention.",
    ]
    emit(as_json, {"nodes": nodes, "attention": concerns}, "\n\n".join(parts))
