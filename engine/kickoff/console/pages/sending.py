"""Sending a message to a process, or to one instance."""

from contextlib import suppress

from flask import request
from flask.typing import ResponseReturnValue

from kickoff.console.long_requests import place
from kickoff.console.pages.blueprint import go_to, pages, tell
from kickoff.console.pages.forms import Field, Form, parameter_field
from kickoff.console.security import current_engine, may, requires
from kickoff.interpreter.definition import Parameter
from kickoff.management.messages import NoReply, Receipt
from kickoff.model.errors import Conflict, Fault, InvalidInput

_REPLY_SECONDS = 3
_MESSAGE = Field("message", "Message", "textOrJson", "JSON, or plain text.", '{"name": "value"}')
_FURTHER = Field("_further", "Further fields", "json", "A JSON object. Optional.", '{"name": "value"}')
_RECEIPTS = {
    "started": "The message has started this instance.",
    "delivered": "The message has gone to this instance.",
    "kept": "No instance waits for the message yet, so it is kept until one does.",
}


@pages.route("/send/<process>", methods=["GET", "POST"])
@requires("operator")
def send(process: str) -> ResponseReturnValue:
    engine = current_engine()
    operations = [*engine.definitions.process(process).operations]
    form = Form([Field("operation", "Operation", "choice" if operations else "line", choices=operations), _MESSAGE])
    if form.is_posted:
        with form.catching():
            receipt = engine.messages.send(process, form["operation"] or "", form["message"])
            tell(_RECEIPTS[receipt.outcome], "warning" if receipt.outcome == "kept" else "ok")
            return _go_to_instance(receipt) if receipt.instance else go_to("send", process=process)
    return form.render("send.html", process=process)


@pages.route("/instances/<id>/send", methods=["GET", "POST"])
@requires("operator")
def send_to_instance(id: str) -> ResponseReturnValue:
    engine = current_engine()
    instance = engine.instance(id)
    by_operation = {it.operation: it for it in reversed(instance.awaits)}
    operation = request.args.get("operation") or next((it.operation for it in instance.awaits), "")
    if not (awaited := by_operation.get(operation)):
        raise Conflict(f"{instance.id} is {instance.status}, and waits for no such message")
    fields = [parameter_field(Parameter(name, type, name in awaited.match)) for name, type in awaited.types.items()]
    is_open = awaited.types.keys() <= awaited.match.keys()
    form = Form([*fields, *[_FURTHER] * is_open] if fields else [_MESSAGE], awaited.match)
    if form.is_posted:
        with form.catching():
            message = form.values() if fields else form["message"]
            if fields and (further := message.pop("_further", None)) is not None:
                if not isinstance(further, dict):
                    raise InvalidInput("should be a JSON object", "_further")
                message |= further
            receipt = engine.messages.send_to(instance.id, operation, message)
            if receipt.outcome == "kept":
                tell("This is not what the instance waits for now, so the message is kept for it.", "warning")
            else:
                tell(_RECEIPTS[receipt.outcome])
            return _go_to_instance(receipt)
    return form.render("send_to_instance.html", instance=instance, operation=operation, operations=sorted(by_operation))


def _go_to_instance(receipt: Receipt) -> ResponseReturnValue:
    """Its page shows the reply once that has come. Most come at once, so they are given a moment."""
    if receipt.ticket and receipt.outcome != "kept":
        with place("replies") as has_place, suppress(NoReply, Fault):
            current_engine().messages.reply(receipt.ticket, timeout=_REPLY_SECONDS * has_place)
    return go_to("instance", id=receipt.instance, reply=receipt.ticket)


def reply_asked_for() -> dict[str, object] | None:
    """For the instance's page: `message` or `fault`, or neither while it has not come."""
    if not ((ticket := request.args.get("reply")) and may("operator")):
        return None
    try:
        return {"message": current_engine().messages.reply(ticket, timeout=0)}
    except NoReply:
        return {}
    except Fault as fault:
        return {"fault": fault}
