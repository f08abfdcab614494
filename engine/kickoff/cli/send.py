"""`kickoff send` and `kickoff messages`."""

from typing import TYPE_CHECKING

import click

from kickoff.cli.common import command, emit, json_argument, json_option, pairs, table, with_engine
from kickoff.cli.listing import emit_page, paged
from kickoff.model.errors import Fault, InvalidInput, within
from kickoff.model.values import dumps, shorten

if TYPE_CHECKING:
    from kickoff.engine import Engine


@command()
@click.argument("process")
@click.argument("operation")
@click.argument("fields", nargs=-1, metavar="[FIELD=VALUE]...")
@click.option("--message", metavar="JSON", help="The whole message, in place of fields. @FILE or - reads it.")
@click.option("--wait", is_flag=True, help="Wait for the reply, and print it.")
@click.option("--timeout", type=float, default=30, show_default=True, metavar="SECONDS", help="How long to wait.")
@json_option
@with_engine()
def send(
    engine: "Engine",
    process: str,
    operation: str,
    fields: tuple[str, ...],
    message: str | None,
    wait: bool,
    timeout: float,
    as_json: bool,
) -> None:
    """Send a message to a process.

    It goes to the instance that waits for it, or starts one, or is kept until one waits. With --wait, a fault or
    the lack of a reply exits with 1. A VALUE is text; FIELD:=VALUE gives JSON.
    """
    from kickoff.management.messages import NoReply

    with within("--message"):
        if fields and message is not None:
            raise InvalidInput("cannot stand beside FIELD=VALUE")
        content = None if message is None else json_argument(message)
    content = pairs(fields) if message is None else content
    receipt = engine.messages.send(process, operation, content, patience=timeout if wait else None)
    if not (wait and receipt.ticket):
        texts = {"started": "Started instance {}", "delivered": "Delivered to instance {}"}
        kept = "Kept until an instance waits for it"
        emit(as_json, receipt, texts.get(receipt.outcome, kept).format(receipt.instance))
        return
    try:
        reply = engine.messages.reply(receipt.ticket, timeout=timeout)
    except (Fault, NoReply) as error:
        data = f" {dumps(error.data)}" if isinstance(error, Fault) and error.data is not None else ""
        raise click.ClickException(f"{error}{data}") from None
    emit(as_json, reply, reply if isinstance(reply, str) else dumps(reply))


@command()
@click.option("--process", help="Only those for this process.")
@click.option("--drop", metavar="ID", help="Remove this message instead.")
@paged
@with_engine()
def messages(
    engine: "Engine", process: str | None, drop: str | None, limit: int, cursor: str | None, as_json: bool
) -> None:
    """List the messages that are kept for an instance to come, oldest first."""
    if drop is not None:
        engine.messages.drop(drop)
        emit(as_json, None, f"Dropped the message {drop}")
        return
    page = engine.messages.list(process=process, limit=limit, cursor=cursor)
    rows = [(it.id, it.process, it.operation, it.sent_at, shorten(dumps(it.message), 100)) for it in page.items]
    emit_page(as_json, page, table(("ID", "PROCESS", "OPERATION", "SENT", "MESSAGE"), rows))
