"""A data service as it is stored, whichever kind of file or form it came from."""

import re
from collections.abc import Container, Iterator
from itertools import count
from typing import Literal

from pydantic import Field

from kickoff.model.definition import Document
from kickoff.model.inputs import Model
from kickoff.model.values import Json

ValueType = Literal["string", "integer", "number", "decimal", "boolean", "date", "time", "timestamp", "binary"]
Direction = Literal["in", "out", "inout"]
CallerProperty = Literal["USERNAME", "USER_ROLES", "TENANT_ID"]
Isolation = Literal["read uncommitted", "read committed", "repeatable read", "serializable"]

WSO2_NAMESPACE = "http://ws.wso2.org/dataservice"
DEFAULT_SOURCE = "default"
DEFAULT_CONNECTIONS = 10
MAX_CONNECTIONS = 1000
MAX_RESULT_DEPTH = 32
_FORMAT = "data"


class DataSource(Model):
    """A database. It never holds a password in the clear."""

    url: str | None = None
    named: str | None = None
    """Instead of a URL: the name of a data source that is defined on its own."""
    user: str | None = None
    password: str | None = None
    """A `${env:NAME}` reference."""
    password_file: str | None = None
    """The definitions file in which the password stays."""
    sealed_password: str | None = None
    max_connections: int = DEFAULT_CONNECTIONS
    isolation: Isolation | None = None

    def document(self, name: str, file: str | None) -> Document:
        return Document("dataSource", name, _FORMAT, self.model_dump(exclude_defaults=True), file)


class Parameter(Model):
    name: str
    type: ValueType | None = None
    """Without one, a value is bound as it is given."""
    direction: Direction = "in"
    is_list: bool = False
    required: bool = True
    default: Json = None
    default_replaces_null: bool = False
    optional: bool = False
    """It has no default, and may be left out. An update then leaves its column alone."""
    caller_property: CallerProperty | None = None
    """Its default, where the caller has logged in as a WSO2 client."""
    minimum: int | float | None = None
    maximum: int | float | None = None
    min_length: int | None = None
    max_length: int | None = None
    pattern: str | None = None


class Shape(Model):
    """A part of a result: a value, an object of `fields`, or a list with an item for `each` row."""

    column: str | None = None
    """A column's name or number, or else a parameter's name."""
    prefers_parameter: bool = False
    optional: bool = False
    constant: Json = None
    type: ValueType | None = None
    xsd_type: str | None = None
    namespace: str | None = None
    """Of its element in XML, if that is not its parent's."""
    fields: "dict[str, Shape] | None" = None
    """A name that begins with @ is an attribute in XML."""
    calls: "list[NestedCall]" = Field(default_factory=list)
    each: "Shape | None" = None
    unwraps: bool = False
    """A single row stands without a list around it."""

    def nested_calls(self) -> Iterator["NestedCall"]:
        yield from self.calls
        for part in (*(self.fields or {}).values(), *filter(None, [self.each])):
            yield from part.nested_calls()


def free_name(name: str, taken: Container[str]) -> str:
    """The second field of one name is `name_2`."""
    return next(each for n in count(1) if (each := f"{name}_{n}" if n > 1 else name) not in taken)


class NestedCall(Model):
    query: str
    arguments: dict[str, Shape]
    field: str | None = None
    """The field that takes its rows. Without one, its result's fields join those of the row."""
    position: int | None = None
    """How many of the row's fields come before it in XML. By default, all."""


class Event(Model):
    name: str
    on: Literal["input", "output"]
    language: Literal["xpath", "jinja"]
    when: str
    to: list[str]
    subject: str | None = None


class Query(Model):
    sql: str = ""
    dialect_sql: dict[str, str] = Field(default_factory=dict)
    source: str = DEFAULT_SOURCE
    parameters: list[Parameter] = Field(default_factory=list)
    """In the order in which they fill each `?`."""
    infers_parameters: bool = False
    """Whether `:name` is a parameter even if it is not declared."""
    result: Shape | None = None
    namespace: str | None = None
    """Of its result in XML."""
    replaces_unprintable: bool = False
    """Whether a character that XML cannot hold becomes a question mark there."""
    gives: Literal["rows", "keys", "count"] = "rows"
    """What `result` is made from."""
    key_columns: list[str] = Field(default_factory=list)
    max_rows: int | None = None
    timeout: float | None = None
    """In seconds."""
    events: list[Event] = Field(default_factory=list)
    refusal: str | None = None
    """Why it cannot be run."""


class Endpoint(Model):
    """An operation or a resource."""

    query: str
    arguments: dict[str, str] | None = None
    """The caller's name for each parameter of the query. One that is not listed keeps its default, or else its name."""
    description: str | None = None
    reports_status: bool = False
    """Whether a WSO2 client is told of success, where the query has no result."""

    def argument_for(self, parameter: Parameter) -> str | None:
        if parameter.direction == "out":
            return None
        if self.arguments is None:
            return parameter.name
        return self.arguments.get(parameter.name, parameter.name if parameter.required else None)


class DataService(Model):
    description: str | None = None
    active: bool = True
    namespace: str | None = None
    """Of its WSDL. Only a service from a `.dbs` file has one."""
    offers_batches: bool = False
    """Whether its WSDL lists a batch form of each operation that writes."""
    sources: dict[str, DataSource] = Field(default_factory=dict)
    queries: dict[str, Query] = Field(default_factory=dict)
    operations: dict[str, Endpoint] = Field(default_factory=dict)
    resources: dict[str, Endpoint] = Field(default_factory=dict)
    """By method and path, as in `GET employees/{number}`."""

    def document(self, name: str, file: str | None) -> Document:
        return Document("dataService", name, _FORMAT, self.model_dump(exclude_defaults=True), file)

    def endpoint(self, name: str) -> Endpoint:
        return self.operations.get(name) or self.resources[name]

    def resource_at(self, method: str, path: str) -> tuple[str, dict[str, str]] | None:
        """The resource that a method and a decoded path match, and the values in the path."""
        # A fixed segment wins over a variable one.
        for route in sorted(self.resources, key=lambda route: route.count("{")):
            pieces = re.split(r"\{([^{}]*)\}", route)
            if match := re.fullmatch(
                "([^/]+)".join(map(re.escape, pieces[::2])), f"{method.upper()} {path.strip('/')}"
            ):
                return route, dict(zip(pieces[1::2], match.groups(), strict=True))
        return None

    def reachable_from(self, query: str) -> dict[str, Query]:
        """A query, and all that are nested in it."""
        names = [query]
        for name in names:
            result = self.queries[name].result
            names += {call.query: None for call in result.nested_calls() if call.query not in names} if result else ()
        return {name: self.queries[name] for name in names}
