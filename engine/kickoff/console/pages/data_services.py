"""Looking at data services, and trying their operations."""

from flask import render_template
from flask.typing import ResponseReturnValue

from kickoff.console.pages.blueprint import pages
from kickoff.console.pages.display import brief
from kickoff.console.pages.forms import Field, Form
from kickoff.console.security import current_engine, requires
from kickoff.dataservices.model import Parameter
from kickoff.dataservices.views import OperationView
from kickoff.model.errors import NotFound, quoted


@pages.get("/data")
@requires("viewer")
def data() -> str:
    services = current_engine().data_services
    return render_template("data.html", services=services.list(), sources=services.sources())


@pages.get("/data/services/<name>")
@requires("viewer")
def data_service(name: str) -> str:
    return render_template("data_service.html", service=current_engine().data_services.get(name))


@pages.route("/data/services/<service>/<name>/try", methods=["GET", "POST"])
@requires("operator")
def try_operation(service: str, name: str) -> ResponseReturnValue:
    operation, result = find_operation(service, name), None
    form = Form(map(_field, operation.parameters))
    if form.is_posted:
        with form.catching():
            result = current_engine().data_services.call(f"{service}.{name}", form.values())
    return form.render("try_operation.html", service=service, operation=operation, result=result)


def find_operation(service: str, name: str) -> OperationView:
    for operation in current_engine().data_services.get(service).operations:
        if operation.name == name:
            return operation
    raise NotFound(f"there is no operation {quoted(f'{service}.{name}')}")


def _field(parameter: Parameter) -> Field:
    notes = [
        "a list: JSON, or parted by commas" * parameter.is_list,
        parameter.type,
        "required" if parameter.required else "optional",
    ]
    example = "" if parameter.default is None else brief(parameter.default)
    return Field(
        parameter.name,
        parameter.name,
        "items" if parameter.is_list else "line",
        ", ".join(filter(None, notes)),
        example,
    )
