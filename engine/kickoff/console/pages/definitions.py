"""What is deployed, and sending a message to a process."""

from contextlib import nullcontext, suppress

from flask import render_template, request
from flask.typing import ResponseReturnValue

from kickoff.console.pages import diagram
from kickoff.console.pages.blueprint import go_to, pages, tell
from kickoff.console.pages.forms import Field, Form
from kickoff.console.security import current_engine, requires
from kickoff.model.definition import DefinitionKind
from kickoff.model.errors import InvalidInput, NotFound

_MESSAGE = Field("message", "Message", "textOrJson", "JSON, or plain text.", '{"name": "value"}')
_RECEIPTS = {
    "started": "The message has started this instance.",
    "delivered": "The message has gone to this instance.",
    "kept": "No instance waits for the message yet, so it is kept until one does.",
}


@pages.get("/definitions")
@requires("viewer")
def definitions() -> str:
    deployed = current_engine().definitions
    return render_template("definitions.html", definitions=deployed.list(), problems=deployed.problems())


@pages.get("/definitions/<any(process,dataService,dataSource):kind>/<name>")
@requires("viewer")
def definition(kind: DefinitionKind, name: str) -> str:
    deployed = current_engine().definitions
    found, process = deployed.get(kind, name, request.args.get("version", type=int)), None
    if kind == "process":
        with suppress(InvalidInput):  # a version that no longer compiles still has its source
            process = deployed.process(name, found.version)
    drawing = process and diagram.draw(process)
    return render_template("definition.html", definition=found, process=process, drawing=drawing)


@pages.route("/send/<process>", methods=["GET", "POST"])
@requires("operator")
def send(process: str) -> ResponseReturnValue:
    engine = current_engine()
    operations, to = list[str](), request.args.get("to")
    with suppress(NotFound) if to else nullcontext():  # an enqueued workflow has no definition to look at
        operations += engine.definitions.process(process).operations
    form = Form([Field("operation", "Operation", "choice" if operations else "line", choices=operations), _MESSAGE])
    if form.is_posted:
        with form.catching():
            send = engine.messages.send_to if to else engine.messages.send
            receipt = send(to or process, form["operation"] or "", form["message"])
            tell(_RECEIPTS[receipt.outcome])
            return go_to("instance", id=receipt.instance) if receipt.instance else go_to("send", process=process)
    return form.render("send.html", process=process, to=to)
