"""Making, changing and removing the data sources and operations that come from no file."""

from typing import get_args

from flask import request
from flask.typing import ResponseReturnValue

from kickoff.console.pages.blueprint import go_to, pages, tell
from kickoff.console.pages.data_services import find_operation
from kickoff.console.pages.forms import Field, Form
from kickoff.console.security import current_engine, requires
from kickoff.dataservices.database_url import split_password
from kickoff.dataservices.model import DataService, DataSource, Isolation
from kickoff.dataservices.yaml_reader import add_operation
from kickoff.model.definition import DefinitionKind
from kickoff.model.errors import Conflict, InvalidInput, quoted
from kickoff.model.secrets import OPENING
from kickoff.model.values import Fields

_SOURCE_NAME = Field("name", "Name", example="Datasource")
_SOURCE = (
    Field("url", "URL", help="A SQLAlchemy or JDBC URL.", example="jdbc:mysql://localhost:3306/Employees"),
    Field("user", "User"),
    Field(
        "password",
        "Password",
        "password",
        "It is stored encrypted. ${env:NAME} takes it from each node's environment instead.",
        autocomplete="new-password",
    ),
    Field("maxConnections", "Most connections", help="On each node. Optional."),
    Field(
        "isolation", "Isolation level", "choice", "Without one, the database's own.", choices=("", *get_args(Isolation))
    ),
)
_NO_PASSWORD = Field("noPassword", "Remove the stored password", "flag")
_OPERATION_NAMES = (
    Field("service", "Data service", help="A new name makes a new service.", example="EmployeeDataService"),
    Field("name", "Operation", example="UpdateEmployeeOp"),
)
_QUERY = (
    Field("description", "Description"),
    Field("sql", "Query", "text", "SQL. Write :name for a parameter.", "select * from Employees where Salary > :least"),
)


@pages.route("/data/source", methods=["GET", "POST"])
@pages.route("/data/source/<name>", methods=["GET", "POST"])
@requires("admin")
def data_source(name: str | None = None) -> ResponseReturnValue:
    services, test = current_engine().data_services, None
    stored = DataSource(**_stored("dataSource", name)).model_dump() if name else {}
    has_password = stored.get("password") or stored.get("sealedPassword")
    shown = (*_SOURCE, _NO_PASSWORD) if has_password else _SOURCE
    form = Form(shown if name else (_SOURCE_NAME, *shown), {**stored, "password": None})
    if form.is_posted:
        with form.catching():
            fields = {field: value for field, value in form.values().items() if field != "name"}
            if fields.pop("noPassword", None):
                fields.setdefault("password", "")
            if form.intent == "test":
                test = services.test_source(fields, name=name)
            elif form.intent == "remove" and name:
                services.remove_source(name)
                return _done("remove source", name, "data")
            elif not name and form["name"] in (source.name for source in services.sources()):
                raise InvalidInput(f"there is a data source {quoted(form['name'])} already", "name")
            else:
                return _done("save source", services.save_source(name or form["name"], fields).name, "data")
    return form.render("data_source.html", name=name, test=test, lost_password=_take_password_out(form))


def _take_password_out(form: Form) -> bool:
    """No page holds a password, not even one that was typed into the URL a moment ago. True if there was one."""
    url, password = split_password(form.texts.get("url", ""))
    is_literal = password is not None and not password.startswith(OPENING)
    if is_literal:
        form.texts["url"] = url
    return is_literal or bool(form.texts.get("password"))


@pages.route("/data/operation", methods=["GET", "POST"])
@pages.route("/data/operation/<service>/<name>", methods=["GET", "POST"])
@requires("admin")
def data_operation(service: str | None = None, name: str | None = None) -> ResponseReturnValue:
    services = current_engine().data_services
    source = Field("source", "Data source", "choice", choices=[it.name for it in services.sources()])
    if service and name:
        form = Form((source, *_QUERY), find_operation(service, name).model_dump())
    else:
        form = Form((*_OPERATION_NAMES, source, *_QUERY), request.args)
    if form.is_posted:
        with form.catching():
            if form.intent == "remove" and service and name:
                services.remove_operation(service, name)
                return _done("remove operation", f"{service}.{name}", "data")
            into, operation = service or form["service"] or "", name or form["name"] or ""
            if service and name:
                _check_that_nothing_is_lost(service, name)
            elif any(operation == it.name for each in services.list() if each.name == into for it in each.operations):
                raise InvalidInput(f"{quoted(into)} has an operation {quoted(operation)} already", "name")
            fields = {field: value for field, value in form.values().items() if field not in ("service", "name")}
            services.save_operation(into, operation, fields)
            return _done("save operation", f"{into}.{operation}", "data_service", name=into)
    return form.render("data_operation.html", service=service, name=name)


def _check_that_nothing_is_lost(service: str, name: str) -> None:
    """Saving replaces an operation, and the API can give one more settings than the form has."""
    stored, plain = DataService(**_stored("dataService", service)), DataService()
    shown = find_operation(service, name)
    add_operation(plain, name, {"sql": shown.sql, "source": shown.source})
    if stored.queries.get(name) != plain.queries[name] or any(it.query == name for it in stored.resources.values()):
        raise Conflict(f"{quoted(name)} has settings that this form would lose; change it where it was made")


def _stored(kind: DefinitionKind, name: str) -> Fields:
    catalog = current_engine().core.catalog
    catalog.refresh()
    body: Fields = catalog.document(catalog.newest_id(kind, name)).body
    return body


def _done(action: str, target: str, page: str, **values: str) -> ResponseReturnValue:
    tell(f"{'Saved' if action.startswith('save') else 'Removed'} {target}.")
    return go_to(page, **values)
