"""From a query's rows to its result."""

from collections.abc import Callable
from operator import itemgetter

from kickoff.dataservices.model import NestedCall, Query, Shape, free_name
from kickoff.dataservices.parameters import convert
from kickoff.dataservices.running.session import Table, as_json
from kickoff.model.errors import Fault, InvalidInput, quoted, suggestion
from kickoff.model.values import Fields, Json

Row = list[Json]
Builder = Callable[[Row], Json]
RunNested = Callable[[NestedCall, Fields], Json]


def build_result(query: Query, table: Table, parameters: Fields, gives_rows: bool, run_nested: RunNested) -> Json:
    """Without a mapping, it is the `rows`, or the number of rows `updated`."""
    if query.gives == "count":
        table = Table(["1"], [[table.updated]])
    elif query.gives == "keys" and not table.columns:
        table = Table(["1"], [[key] for key in table.generated_keys])
    if query.result:
        return _Mapping(query, table, parameters, run_nested).builder(query.result)(table.rows[0] if table.rows else [])
    if table.columns or gives_rows:
        names = _distinct(table.columns)
        return {"rows": [dict(zip(names, row, strict=True)) for row in table.rows]}
    return {"updated": table.updated, **({"generatedKey": table.generated_keys[0]} if table.generated_keys else {})}


def _distinct(columns: list[str]) -> list[str]:
    """A join may give several columns one name."""
    names: dict[str, None] = {}
    for column in columns:
        names[free_name(column, {*names, *columns}) if column in names else column] = None
    return [*names]


class _Mapping:
    """Turns each part of a shape into a function of a row, so that names are looked up once for all rows."""

    def __init__(self, query: Query, table: Table, parameters: Fields, run_nested: RunNested) -> None:
        self._table = table
        self._run_nested = run_nested
        self._parameters: Fields = {
            parameter.name.lower(): None for parameter in query.parameters if parameter.optional
        }
        self._parameters |= {name.lower(): value for name, value in parameters.items()}
        self._has_one_value = query.gives != "rows" and len(table.columns) == 1
        self._places = {str(place + 1): place for place in range(len(table.columns))}
        self._places |= {name.lower(): place for place, name in reversed([*enumerate(table.columns)])}

    def builder(self, shape: Shape) -> Builder:
        if shape.each:
            return self._rows(shape.each, shape.unwraps)
        if shape.fields is not None:
            return self._object(shape.fields, shape.calls)
        if shape.column is None or not self._table.rows:
            return lambda row: shape.constant
        read = self._reader(shape.column, shape.prefers_parameter)
        return read if shape.type is None else lambda row: _typed(read(row), shape)

    def _rows(self, each: Shape, unwraps: bool) -> Builder:
        items = [*map(self.builder(each), self._table.rows)]
        return lambda row: (items[0] if items else {}) if unwraps and len(items) < 2 else items

    def _object(self, fields: dict[str, Shape], calls: list[NestedCall]) -> Builder:
        parts = [(name, self.builder(part)) for name, part in fields.items() if not self._is_left_out(part)]
        nested = [(call, self._object(call.arguments, [])) for call in calls if self._table.rows]

        def build(row: Row) -> Json:
            built = {name: part(row) for name, part in parts}
            for call, arguments in nested:
                result = self._run_nested(call, arguments(row))
                built |= {call.field: result.get("rows", result)} if call.field else _as_fields(call, result, built)
            return built

        return build

    def _is_left_out(self, shape: Shape) -> bool:
        name = (shape.column or "").lower()
        return shape.optional and name not in self._places and name not in self._parameters

    def _reader(self, name: str, prefers_parameter: bool) -> Builder:
        key = name.lower()
        if key in self._parameters and (prefers_parameter or key not in self._places):
            value = self._parameters[key]
            plain = as_json(value)
            return lambda row: plain
        if key not in self._places and not self._has_one_value:
            raise Fault(
                "resultMismatch", f"the query gives no column {quoted(name)}{suggestion(name, self._table.columns)}"
            )
        return itemgetter(self._places.get(key, 0))


def _as_fields(call: NestedCall, result: Json, beside: Fields) -> Fields:
    """A nested result whose name is taken, or that has none, goes under the name of its query."""
    is_free = isinstance(result, dict) and beside.keys().isdisjoint(result)
    return result if is_free else {free_name(call.query, beside): result}


def _typed(value: Json, shape: Shape) -> Json:
    """A value that does not fit the declared type is given as it is, rather than rounded or lost."""
    if shape.type not in ("string", "integer", "number", "boolean"):
        return value
    try:
        converted = convert(value, shape.type)
    except InvalidInput:
        return value
    return value if shape.type == "integer" and converted and abs(converted) >= 2**63 else converted
