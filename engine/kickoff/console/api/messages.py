"""Messages to processes, and their replies."""

from pydantic import Field

from kickoff.console.api.routes import Paging, route
from kickoff.console.long_requests import place
from kickoff.engine import Engine
from kickoff.management.messages import NoReply, Receipt
from kickoff.model.inputs import Input, Model
from kickoff.model.repair import KeptMessage
from kickoff.model.values import Json, clean
from kickoff.model.views import Page

MAX_WAIT_SECONDS = 30


class Patience(Input):
    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS)
    """How many seconds to wait for it, at most."""


class MessageFilter(Paging):
    process: str | None = None


class Reply(Model):
    answered: bool
    """If false, ask again."""
    message: Json


@route("POST /processes/<process>/messages/<operation>", "operator")
def send_message(engine: Engine, process: str, operation: str, key: str | None, body: Json = None) -> Receipt:
    """Send the body to a process as a message. It is stored before this returns."""
    return engine.messages.send(process, operation, body, key=key)


@route("POST /instances/<id>/messages/<operation>", "operator")
def send_to_instance(engine: Engine, id: str, operation: str, key: str | None, body: Json = None) -> Receipt:
    """Send the body as a message that only this instance can take."""
    return engine.messages.send_to(id, operation, body, key=key)


@route("GET /messages", "viewer")
def list_messages(engine: Engine, query: MessageFilter) -> Page[KeptMessage]:
    """List the messages that are kept for an instance to come, oldest first."""
    return engine.messages.list(**dict(query))


@route("DELETE /messages/<message>", "operator")
def drop_message(engine: Engine, message: str) -> None:
    """Drop a kept message."""
    engine.messages.drop(message)


@route("GET /replies/<ticket>", "operator")
def get_reply(engine: Engine, ticket: str, query: Patience) -> Reply:
    """Fetch the reply to a message, by the ticket in its receipt. A fault gives the status 422."""
    try:
        with place("replies") as has_place:
            message = engine.messages.reply(clean(ticket), timeout=query.wait if has_place else 0)
    except NoReply:
        return Reply(answered=False, message=None)
    return Reply(answered=True, message=message)
