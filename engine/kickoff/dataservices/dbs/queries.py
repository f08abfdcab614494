"""The `<query>` of a `.dbs` file, and its parameters."""

import csv
import re
from collections.abc import Collection
from typing import get_args

from kickoff.dataservices.database_url import dialect_of
from kickoff.dataservices.dbs.file import DbsFile, children, flag, properties
from kickoff.dataservices.dbs.results import ResultReader, output_type
from kickoff.dataservices.model import DEFAULT_SOURCE, CallerProperty, Direction, Parameter, Query, ValueType
from kickoff.dataservices.parameters import accept, check_pattern
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.xml import Element, local_name

_TYPES: dict[str, ValueType] = {
    **dict.fromkeys(("STRING", "VARCHAR", "NVARCHAR", "CHAR", "TEXT", "CLOB", "UUID"), "string"),
    **dict.fromkeys(("INTEGER", "INT", "TINYINT", "SMALLINT", "BIGINT", "LONG", "VARINT"), "integer"),
    **dict.fromkeys(("REAL", "DOUBLE", "FLOAT"), "number"),
    **dict.fromkeys(("NUMERIC", "DECIMAL"), "decimal"),
    **dict.fromkeys(("BIT", "BOOLEAN"), "boolean"),
    **dict.fromkeys(("BINARY", "BLOB"), "binary"),
    "DATE": "date",
    "TIME": "time",
    "TIMESTAMP": "timestamp",
}
_DIRECTIONS: dict[str, Direction] = {"IN": "in", "OUT": "out", "INOUT": "inout"}


class _Refusal(Exception):
    """Something without which the query must not run: its element, and the cause."""


def read_query(file: DbsFile, element: Element, namespace: str, ids: Collection[str]) -> Query:
    query = Query(source=element.get("useConfig", "").strip() or DEFAULT_SOURCE)
    for sql in children(element, "sql"):
        dialects = sql.get("dialect", "").replace(",", " ").split()
        query.dialect_sql |= {dialect_of(f"{name}:") or name: (sql.text or "").strip() for name in dialects}
        if not dialects:
            query.sql = (sql.text or "").strip()
    _read_properties(file, element, query)
    if flag(element, "returnGeneratedKeys"):
        query.gives = "keys"
        query.key_columns = element.get("keyColumns", "").replace(",", " ").split()
    elif flag(element, "returnUpdatedRowCount"):
        query.gives = "count"
    try:
        if not (query.sql or query.dialect_sql):
            raise _Refusal(element, "has no SQL")
        query.parameters = _parameters(file, element)
        for result in children(element, "result"):
            query.namespace = result.get("defaultNamespace", "").strip() or namespace
            _read_result(file, result, query, ids)
            if output_type(result) == "json":
                query.namespace = f"{query.namespace.removesuffix('/')}/{element.get('id', '').strip()}"
    except _Refusal as refusal:
        place, query.refusal = refusal.args
        file.warn(place, f"the query {quoted(element.get('id'))} {query.refusal}, so it refuses to run")
    return query


def _read_result(file: DbsFile, result: Element, query: Query, ids: Collection[str]) -> None:
    if result.get("xsltPath", "").strip():
        raise _Refusal(result, "has an xsltPath, which Kickoff does not apply (remove it for the plain result)")
    if output_type(result) not in ("xml", "json"):
        raise _Refusal(result, f"has the outputType {quoted(output_type(result))}, where Kickoff gives xml or json")
    query.replaces_unprintable = flag(result, "escapeNonPrintableChar")
    try:
        query.result = ResultReader(file, ids).read(result)
    except InvalidInput as error:
        raise _Refusal(result, f"has a result that cannot be read: {error}") from None


def _read_properties(file: DbsFile, element: Element, query: Query) -> None:
    for name, setting in properties(element).items():
        if name == "querytimeout":
            query.timeout = file.number(setting, "the query timeout", setting.text)
        elif name == "maxrows":
            query.max_rows = file.count(setting, "the number of rows", setting.text) or None
        elif name not in ("autocommit", "fetchsize"):  # each call commits, and rows are fetched in parts
            file.warn(setting, f"the property {setting.get('name')} has no effect")


def _parameters(file: DbsFile, query: Element) -> list[Parameter]:
    ordered, highest = [], 0.0
    for element in children(query, "param"):
        ordinal = max(file.number(element, "ordinal", element.get("ordinal")) or 0, 0) or highest + 1
        highest = max(highest, ordinal)
        ordered.append((ordinal, _parameter(file, element)))
    return [parameter for _, parameter in sorted(ordered, key=lambda entry: entry[0])]


def _parameter(file: DbsFile, element: Element) -> Parameter:
    name = element.get("name", "").strip()
    sql_type, direction = element.get("sqlType", "").strip().upper(), element.get("type", "").strip().upper() or "IN"
    if sql_type == "QUERY_STRING":
        raise _Refusal(element, f"would paste {quoted(name)} into its SQL, where Kickoff only binds values")
    if not name or direction not in _DIRECTIONS:
        raise _Refusal(element, "has a parameter with no name, or with a type other than IN, OUT and INOUT")
    if sql_type and sql_type not in _TYPES:
        file.warn(element, f"the sqlType {sql_type} is not supported; {quoted(name)} is bound as it is given")
    parameter = Parameter(
        name=name,
        type=_TYPES.get(sql_type),
        direction=_DIRECTIONS[direction],
        is_list=element.get("paramType", "").strip().upper() == "ARRAY",
        required=not flag(element, "optional"),
        optional=flag(element, "optional"),
        default_replaces_null=flag(element, "forceDefault"),
    )
    for validator in element:
        _add_check(file, validator, parameter)
    if (default := element.get("defaultValue")) is not None:
        try:
            _set_default(parameter, default)
        except InvalidInput as error:
            parameter.default_replaces_null = False
            file.warn(element, f"the default of {quoted(name)} has no effect: {error}")
    return parameter


def _set_default(parameter: Parameter, text: str) -> None:
    """An empty text is a default like any other."""
    default: str | list[str] | None = text
    if text.startswith("#{") and text.endswith("}"):
        default, name = None, text[2:-1].strip()
        if name != "NULL":
            parameter.caller_property = next((known for known in get_args(CallerProperty) if known == name), None)
            parameter.required, parameter.optional = True, False
            if parameter.caller_property is None:
                raise InvalidInput(f"there is no {text}")
            return
    elif parameter.is_list and text:
        default = next(csv.reader([text], escapechar="\\", quotechar="'" if "'" in text else '"'))
    accept(parameter, default)
    parameter.required, parameter.optional, parameter.default = False, False, default


def _add_check(file: DbsFile, validator: Element, parameter: Parameter) -> None:
    bounds = [(validator, bound, validator.get(bound)) for bound in ("minimum", "maximum")]
    match local_name(validator):
        case "validateLength":
            parameter.min_length, parameter.max_length = (file.count(*bound) for bound in bounds)
        case "validateLongRange" | "validateDoubleRange":
            parameter.minimum, parameter.maximum = (file.number(*bound) for bound in bounds)
        case "validatePattern":
            try:
                if re.search(r"&&\[", pattern := validator.get("pattern", "")):
                    raise InvalidInput("Python would read Java's &&[...] as plain characters")
                parameter.pattern = check_pattern(pattern)
            except InvalidInput as error:
                raise _Refusal(validator, f"cannot check {quoted(parameter.name)}: {error}") from None
        case "validateCustom":
            raise _Refusal(validator, f"checks {quoted(parameter.name)} with a Java class")
