"""The keys `dataServices` and `dataSources` of a YAML file, and the same fields from a form."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from kickoff.dataservices.database_url import dialect_of
from kickoff.dataservices.model import (
    DEFAULT_CONNECTIONS,
    DEFAULT_SOURCE,
    MAX_CONNECTIONS,
    DataService,
    DataSource,
    Direction,
    Endpoint,
    Event,
    Isolation,
    NestedCall,
    Parameter,
    Query,
    Shape,
    ValueType,
)
from kickoff.dataservices.parameters import accept, check_pattern
from kickoff.dataservices.reading import (
    FilePasswords,
    check_depth,
    check_recipient,
    ignored_options,
    leave_password,
    without_password,
)
from kickoff.dataservices.sql import parse_query
from kickoff.languages.yaml.expressions.jinja import compile_condition, compile_template
from kickoff.languages.yaml.text import load_yaml
from kickoff.model.action import DurationText, Text
from kickoff.model.clock import SECOND
from kickoff.model.contents import read_bytes
from kickoff.model.definition import Reading
from kickoff.model.errors import InvalidInput, quoted, suggestion, within
from kickoff.model.inputs import Input, Line, check_name
from kickoff.model.secrets import OPENING
from kickoff.model.values import WHOLE_NUMBERS, Fields, Json
from kickoff.timing.durations import parse_positive

_ROUTE = re.compile(r"(GET|POST|PUT|PATCH|DELETE)\s+/?(\S+?)/?", re.IGNORECASE)
_Whole = Annotated[int, Field(ge=WHOLE_NUMBERS[0], le=WHOLE_NUMBERS[-1])]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


class SourceInput(Input):
    url: str
    """A SQLAlchemy or JDBC URL."""
    user: Line | None = None
    password: Text | None = Field(None, repr=False)
    max_connections: int = Field(DEFAULT_CONNECTIONS, ge=1, le=MAX_CONNECTIONS)
    isolation: Isolation | None = None

    def split(self) -> tuple[DataSource, str | None]:
        """The source as it is stored, and its literal password."""
        with within("url"):
            source, password = without_password(self.url, self.user or None, self.password)
        source.max_connections, source.isolation = self.max_connections, self.isolation
        return source, password


class _ParameterInput(Input):
    type: ValueType | None = None
    list: bool = False
    direction: Direction = "in"
    default: Json = None
    minimum: _Whole | FiniteFloat | None = None
    maximum: _Whole | FiniteFloat | None = None
    min_length: _Whole | None = None
    max_length: _Whole | None = None
    pattern: str | None = None


class _EventInput(Input):
    when: str | bool
    to: Annotated[list[Line], BeforeValidator(_listed), Field(min_length=1)]
    on: Literal["input", "output"] = "output"
    name: Line | None = None
    subject: str | None = None


class _NestedInput(Input):
    operation: str
    input: dict[str, str] = Field(default_factory=dict)


class OperationInput(Input):
    sql: str
    source: Line | None = None
    """The name of a data source, if not the service's own."""
    description: str | None = None
    parameters: Fields = Field(default_factory=dict)
    """A type, or a mapping of type, default and checks, for each parameter that needs one."""
    result: Fields | None = None
    """The fields of each row: a column's name, a mapping of further fields, or another operation with its input."""
    events: Annotated[list[Json], BeforeValidator(_listed)] = Field(default_factory=list)
    resource: Line | None = None
    """A method and path under which it is offered too, like GET employees/{number}."""
    timeout: DurationText | None = None


class _ServiceInput(SourceInput):
    url: str = ""
    source: Line | None = None
    description: str | None = None
    operations: Fields

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        beside = self.model_fields_set & SourceInput.model_fields.keys()
        if self.source and beside:
            raise InvalidInput(f"names a data source, so {min(beside)} belongs there", "source")
        return self


def read_services(file_content: Fields, source: str) -> Reading:
    return _read(file_content, source, {})


def passwords_in(file: str) -> FilePasswords:
    passwords: FilePasswords = {}
    _read(load_yaml(read_bytes(Path(file))), file, passwords)
    return passwords


def _read(content: Fields, file: str, passwords: FilePasswords) -> Reading:
    reading = Reading()

    def stored(given: SourceInput, *path: str) -> DataSource:
        source, password = given.split()
        leave_password(source, password, file, passwords)
        if warning := ignored_options(source):
            reading.warnings.append(InvalidInput(warning, *path, "url"))
        return source

    for name, fields in _named(content, "dataSources"):
        with within("dataSources", name):
            given = SourceInput.parse({"url": fields} if isinstance(fields, str) else fields)
            reading.documents.append(stored(given, "dataSources", name).document(name, file))
    for name, fields in _named(content, "dataServices"):
        with within("dataServices", name):
            given = _ServiceInput.parse(fields)
            service = DataService(description=given.description)
            if given.url or given.source:
                own = stored(given, "dataServices", name) if given.url else DataSource(named=given.source)
                service.sources[DEFAULT_SOURCE] = own
            for operation, written in _named({"operations": given.operations}, "operations"):
                with within("operations", operation):
                    add_operation(service, operation, written)
            check_nesting(service)
            reading.documents.append(service.document(name, file))
    return reading


def _named(content: Fields, key: str) -> Iterator[tuple[str, Json]]:
    entries = content.get(key) or {}
    if not isinstance(entries, dict):
        raise InvalidInput("expected a mapping of names to definitions", key)
    for name, fields in entries.items():
        try:
            yield check_name(str(name)), fields
        except InvalidInput as error:
            raise InvalidInput(f"the name {error.cause}", key, name) from None


def add_operation(service: DataService, name: str, fields: object) -> None:
    if "." in name:
        raise InvalidInput("the name may not hold a dot, which parts a service's name from its operation's")
    given = OperationInput.parse({"sql": fields} if isinstance(fields, str) else fields)
    query = Query(sql=given.sql, source=given.source or DEFAULT_SOURCE, infers_parameters=True)
    if given.source:
        service.sources.setdefault(given.source, DataSource(named=given.source))
    elif DEFAULT_SOURCE not in service.sources:
        raise InvalidInput("is required, unless the service has a url or a source", "source")
    for parameter, written in given.parameters.items():
        with within("parameters", parameter):
            query.parameters.append(_parameter(parameter, written))
    for index, written in enumerate(given.events):
        with within("events", index):
            query.events.append(_event(name, written))
    with within("sql"):
        parse_query(query, dialect_of(service.sources[query.source].url))
    if given.result:
        with within("result"):
            query.result = Shape(fields={"rows": Shape(each=_row(given.result))})
    if given.timeout:
        with within("timeout"):
            query.timeout = parse_positive(given.timeout).length / SECOND
    service.queries[name] = query
    service.operations[name] = Endpoint(query=name, description=given.description)
    if given.resource:
        route = _ROUTE.fullmatch(given.resource)
        if not route:
            raise InvalidInput(f"{quoted(given.resource)} should be like GET employees/{{number}}", "resource")
        if service.resources.setdefault(f"{route[1].upper()} {route[2]}", service.operations[name]).query != name:
            raise InvalidInput("another operation has this method and path", "resource")


def check_nesting(service: DataService) -> None:
    for name, query in service.queries.items():
        for call in query.result.nested_calls() if query.result else ():
            if call.query not in service.queries:
                cause = f"there is no operation {quoted(call.query)}{suggestion(call.query, service.queries)}"
                raise InvalidInput(cause, "operations", name, "result")


def _parameter(name: str, fields: object) -> Parameter:
    given = _ParameterInput.parse({"type": fields} if isinstance(fields, str | None) else fields)
    required = "default" not in given.model_fields_set
    parameter = Parameter(name=name, is_list=given.list, required=required, **given.model_dump(exclude={"list"}))
    with within("pattern"):
        check_pattern(given.pattern or "")
    if OPENING not in str(given.default):
        with within("default"):
            accept(parameter, given.default)
    return parameter


def _event(operation: str, fields: object) -> Event:
    given = _EventInput.parse(fields)
    when = given.when if isinstance(given.when, str) else f"{{{{ {given.when} }}}}"
    with within("when"):
        compile_condition(when)
    with within("subject"):
        compile_template(given.subject or "", str)
    with within("to"):
        to = [*map(check_recipient, given.to)]
    return Event(name=given.name or operation, on=given.on, language="jinja", when=when, to=to, subject=given.subject)


def _row(fields: Fields, depth: int = 0) -> Shape:
    check_depth(depth)
    parts, calls = {}, []
    for name, written in fields.items():
        with within(name):
            if isinstance(written, dict) and "operation" in written:
                nested = _NestedInput.parse(written)
                arguments = {parameter: Shape(column=column) for parameter, column in nested.input.items()}
                calls.append(NestedCall(query=nested.operation, arguments=arguments, field=str(name)))
            elif isinstance(written, dict):
                parts[str(name)] = _row(written, depth + 1)
            elif isinstance(written, list):
                raise InvalidInput("should be a column's name, or a mapping")
            else:
                parts[str(name)] = Shape(column=str(written or name))
    return Shape(fields=parts, calls=calls)
