"""The `<result>` of a query in a `.dbs` file: elements and attributes, or a JSON template."""

import re
from collections.abc import Collection

from kickoff.dataservices.dbs.file import DbsFile, children, flag
from kickoff.dataservices.model import NestedCall, Shape, ValueType, free_name
from kickoff.dataservices.reading import check_depth
from kickoff.model.errors import InvalidInput, quoted, suggestion
from kickoff.model.values import Json, loads
from kickoff.model.xml import Element, local_name

_TYPES: dict[str, ValueType] = {
    **dict.fromkeys(("integer", "int", "long", "short", "byte"), "integer"),
    **dict.fromkeys(("double", "float"), "number"),
    "string": "string",
    "boolean": "boolean",
}


def output_type(result: Element) -> str:
    return result.get("outputType", "").strip().lower() or "xml"


class ResultReader:
    def __init__(self, file: DbsFile, queries: Collection[str]) -> None:
        self._file = file
        self._queries = queries

    def read(self, result: Element) -> Shape:
        if output_type(result) == "json":
            return self._template(result, loads((result.text or "").strip()), 0, is_in_row=False)
        wrapper, row_name = result.get("element", "").strip(), result.get("rowName", "").strip()
        rows = Shape(each=self._group(result), unwraps=not row_name)
        shape = Shape(fields={row_name: rows}) if row_name else rows
        return Shape(fields={wrapper: shape}) if wrapper else shape

    def _group(self, group: Element) -> Shape:
        check_depth(len([*group.iterancestors()]))
        fields: dict[str, Shape] = {}
        calls = []
        for element in group:
            tag, name = local_name(element), element.get("name", "").strip()
            if self._is_restricted(element, name or element.get("href", ""), element.get("requiredRoles")):
                continue
            if tag == "call-query":
                calls.append(self._call(element.get("href", ""), _arguments(element), len(fields)))
            elif tag == "call-query-group":
                calls += [call.model_copy(update={"position": len(fields)}) for call in self._group(element).calls]
            elif tag in ("element", "attribute"):
                key = free_name(f"@{name}" if tag == "attribute" else name, fields)
                if key.removeprefix("@") != name:
                    self._file.warn(element, f"there is another <{tag}> {quoted(name)}; this one is {quoted(key)}")
                fields[key] = _value(element) or self._group(element)
                fields[key].namespace = element.get("namespace", "").strip() or None
        return Shape(fields=fields, calls=calls)

    def _template(self, result: Element, template: Json, depth: int, *, is_in_row: bool) -> Shape:
        """The first list stands for the rows. With no list, the whole template stands for each row."""
        check_depth(depth)
        if isinstance(template, list):
            if is_in_row or len(template) != 1:
                raise InvalidInput("it may hold one list, with one item that stands for each row")
            return Shape(each=self._template(result, template[0], depth + 1, is_in_row=True))
        if not isinstance(template, dict):
            name, options = _reference(template)
            if not name:
                return Shape(constant=template)
            return _column(name, options.get("type", "string"), optional=options.get("optional", "").lower() == "true")
        is_wrapper = len(template) == 1 and isinstance(next(iter(template.values())), dict)
        if not (is_in_row or _holds_list(template) or (is_wrapper and depth == 0)):
            return Shape(each=self._template(result, template, depth, is_in_row=True), unwraps=True)
        fields: dict[str, Shape] = {}
        calls = []
        for key, part in template.items():
            if key.startswith("@") and isinstance(part, str) and (not part or "->" in part or key[1:] in self._queries):
                # In `$a->b`, the nested query's parameter a takes this query's parameter or column b.
                pairs = re.findall(r"\$?([^\s,$]+?)\s*->\s*\$?([^\s,]+)", part)
                arguments = {name: Shape(column=column, prefers_parameter=True) for name, column in pairs}
                calls.append(self._call(key[1:], arguments, len(fields)))
            elif not self._is_restricted(result, key, _reference(part)[1].get("requiredRoles")):
                fields[key] = self._template(result, part, depth + 1, is_in_row=is_in_row)
        return Shape(fields=fields, calls=calls)

    def _call(self, query: str, arguments: dict[str, Shape], position: int) -> NestedCall:
        if query.strip() not in self._queries:
            raise InvalidInput(f"there is no query {quoted(query)}{suggestion(query, self._queries)}")
        return NestedCall(query=query.strip(), arguments=arguments, position=position)

    def _is_restricted(self, element: Element, name: str, roles: str | None) -> bool:
        if roles := (roles or "").strip():
            self._file.warn(element, f"{quoted(name)} is left out of the result: no caller has WSO2's roles ({roles})")
        return bool(roles)


def _value(element: Element) -> Shape | None:
    """None for an element that only groups others."""
    column, parameter = element.get("column", "").strip(), element.get("query-param", "").strip()
    if not (column or parameter):
        return Shape(constant=element.get("value")) if "value" in element.attrib else None
    shape = _column(column or parameter, element.get("xsdType", ""), optional=flag(element, "optional"))
    shape.prefers_parameter = not column
    return shape


def _column(name: str, xsd_type: str, *, optional: bool) -> Shape:
    xsd_type = xsd_type.strip().rpartition(":")[2]
    return Shape(column=name, type=_TYPES.get(xsd_type.lower()), xsd_type=xsd_type or None, optional=optional)


def _arguments(call: Element) -> dict[str, Shape]:
    named = {given.get("name", "").strip(): given for given in children(call, "with-param")}
    return {name: _value(given) or Shape(column=name) for name, given in named.items()}


def _reference(part: Json) -> tuple[str | None, dict[str, str]]:
    """The name and the options in `$name(type:integer;requiredRoles:admin)`."""
    found = re.fullmatch(r"\$([^(]+)(?:\((.*)\))?", part.strip()) if isinstance(part, str) else None
    if not found:
        return None, {}
    return found[1].strip(), dict(re.findall(r"(\w+)\s*:\s*(?:xs:)?([^;]*[^;\s])", found[2] or ""))


def _holds_list(template: Json) -> bool:
    return isinstance(template, list) or (isinstance(template, dict) and any(map(_holds_list, template.values())))
