"""`kickoff steps`."""

from typing import TYPE_CHECKING

import click

from kickoff.cli.common import table, with_engine
from kickoff.cli.listing import emit_page, paged
from kickoff.model.values import dumps, shorten
from kickoff.model.views import StepView

if TYPE_CHECKING:
    from kickoff.engine import Engine


@click.command()
@click.argument("id")
@paged
@with_engine()
def steps(engine: "Engine", id: str, limit: int, cursor: str | None, as_json: bool) -> None:
    """List an instance's calls, waits and receives, oldest first. A schedule's name stands for its current instance."""
    page = engine.steps(id, limit=limit, cursor=cursor)
    rows = [(it.name, it.status, it.attempts, it.ended_at or it.wakes_at, it.node, _ending(it)) for it in page.items]
    emit_page(as_json, page, table(("STEP", "STATUS", "ATTEMPTS", "AT", "NODE", ""), rows))


def _ending(step: StepView) -> str:
    if step.fault:
        text = f"{step.fault.name}: {step.fault.message}"
    elif step.result_not_kept:
        text = f"not kept: {step.result_not_kept}"
    else:
        text = "" if step.result is None else dumps(step.result)
    return shorten(text, 100) + (" (masked)" if step.masked else "")
