"""XPath as BPEL binds it: its variables, its properties and its functions."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Self

from lxml import etree

from kickoff.interpreter.activity import Variables
from kickoff.languages.bpel.bundle import locate
from kickoff.languages.bpel.declarations import Declarations, place_in
from kickoff.languages.bpel.functions.oracle import comparable, oracle_functions
from kickoff.languages.bpel.names import (
    BPEL_1,
    BPEL_2,
    ORA,
    at,
    child,
    look_up,
    own_text,
    prefixes_at,
    refusal,
    resolve,
)
from kickoff.languages.bpel.types.variables import Evaluation, MessageType, Place, Variable
from kickoff.languages.bpel.xpath import evaluation as xpath
from kickoff.languages.bpel.xpath.evaluation import EXECUTION_FAULT, Functions, Value, XPath, number_of, string_of
from kickoff.languages.bpel.xpath.syntax import Group, needs_context_node, wrap_compared
from kickoff.model.errors import Fault, InvalidInput, quoted
from kickoff.model.xml import Element

SELECTION_FAILURE = "selectionFailure"

_TRANSFORMS = ("doXslTransform", "processXSLT")
# Projects for Apache ODE declare this by habit. Whatever XPath 1.0 lacks is refused where it stands.
_XPATH_2 = "urn:oasis:names:tc:wsbpel:2.0:sublang:xpath2.0"
_XPATH_1 = "urn:oasis:names:tc:wsbpel:2.0:sublang:xpath1.0"
_LANGUAGES = (_XPATH_1, _XPATH_2, "http://www.w3.org/TR/1999/REC-xpath-19991116")
_LANGUAGE_ATTRIBUTES = ("expressionLanguage", "queryLanguage")
_OWN = "urn:kickoff"
# The standard makes numbers only of the types that a float holds exactly.
_NUMBERS = ("float", "int", "short", "byte", "unsignedInt", "unsignedShort", "unsignedByte")
_ORACLE_NUMBERS = ("integer", "long", "double", "decimal", "positiveInteger", "nonNegativeInteger")
_EXACT_DIGITS = 15


def check_languages(element: Element) -> None:
    for attribute in _LANGUAGE_ATTRIBUTES:
        if element.get(attribute, _XPATH_1).strip() not in _LANGUAGES:
            raise refusal(
                element, f"the {attribute} {quoted(element.get(attribute))} is not supported; only XPath 1.0 is"
            )


class Query:
    """An expression or a query. With `links` it is a join condition, whose variables are those links."""

    def __init__(self, element: Element, text: str, declared: Declarations, links: Collection[str] = ()) -> None:
        check_languages(element)
        self.element = element
        self.text = " ".join(text.split())
        self.places: list[Place] = []
        """The values that it is known to read, in order."""
        self._declared = declared
        self._links = {link: link for link in links}
        self._named: dict[str, Place] = {}
        self._written: dict[tuple[str, ...], Selection] = {}
        # A path that is put together at run time may hold data, so it sees no variables.
        self._computed = lru_cache(256)(partial(self._find_data, Declarations(declared.project)))
        self._property = lru_cache(256)(self._find_property)
        namespaces, functions = {**prefixes_at(element), "_": _OWN}, self._functions()
        with at(element):
            self.tree = xpath.parse(text, namespaces, functions)
            self.needs_context_node = needs_context_node(self.tree)
            rewritten = xpath.parse(text, namespaces, functions)
            self._bind(rewritten)
        around = (element, *element.iterancestors())
        if declared.project.is_oracle or _XPATH_2 in (it.get(name) for it in around for name in _LANGUAGE_ATTRIBUTES):
            wrap_compared(rewritten, "_:comparable")
        self._xpath = XPath(rewritten, namespaces, functions)
        self._main = next((place for place in self.places if not place.shape.built_in), None)

    def __call__(self, variables: Variables) -> Value:
        """As an expression, which has no context node."""
        evaluation = Evaluation(variables)
        # XPath needs some context, and the elements of that document come back as they are rather than as copies.
        is_there = self._main and self._main.peek(variables) is not None
        return self.at(evaluation.tree(self._main) if self._main and is_there else etree.Element("none"), evaluation)

    def at(self, context: Element, evaluation: Evaluation) -> Value:
        try:
            return self._xpath(context, evaluation)
        except InvalidInput as error:
            raise Fault(EXECUTION_FAULT, error.cause) from None

    def _bind(self, group: Group) -> None:
        """Check what can be checked now. A variable becomes a call, so that it is read only if its value is needed."""
        for index, item in enumerate(group.items):
            if isinstance(item, Group):
                self._check_call(item, group)
                self._bind(item)
            elif item.startswith("$") and self._links:
                look_up(self.element, "incoming link", item[1:], self._links)
                group.items[index] = Group("_:link", "(", [f"'{item[1:]}'"])
            elif item.startswith("$"):
                name, _, part = item[1:].partition(".")
                self._named[item[1:]] = place = place_in(self.element, self._variable(name), part or None)
                self.places.append(place)
                group.items[index] = Group("_:variable", "(", [f"'{item[1:]}'"])

    def _check_call(self, call: Group, around: Group) -> None:
        name, arguments = call.name.rpartition(":")[2], call.arguments()
        literals = arguments[: arguments.index(None)] if None in arguments else arguments
        if name in ("getVariableData", "countNodes"):
            if literals == arguments or len(literals) == 2:
                key = tuple(filter(None, literals))
                self._written[key] = selection = self._find_data(self._declared, *key)
                self.places.append(selection.place)
            elif literals:
                self._variable(str(literals[0]))
            if name == "getVariableData" and around.name in ("count", "sum", "boolean", "not"):
                call.name = "_:anyData"
        elif name == "getVariableProperty" and literals == arguments:
            self.places.append(self._property(*literals).place)
        elif name == "getLinkStatus" and literals:
            look_up(self.element, "incoming link", str(literals[0]), self._links)
        elif name in _TRANSFORMS:
            if not literals or len(arguments) % 2:
                raise InvalidInput(f"{name} takes a stylesheet's path in quotes, a source, and pairs of name and value")
            try:
                self._declared.project.stylesheets.compiled(locate(self.element, str(literals[0])))
            except Fault as fault:
                self._declared.project.warn(self.element, f"{fault.message}, so this will fault with {fault.name}")

    def _functions(self) -> Functions:
        project = self._declared.project

        def any_data(evaluation: Evaluation, variable: Value, part: Value = "", path: Value = "") -> Value:
            key = tuple(filter(None, map(string_of, (variable, part, path))))
            return (self._written.get(key) or self._computed(*key)).value(evaluation)

        def data(evaluation: Evaluation, variable: Value, part: Value = "", path: Value = "") -> Value:
            return _something(any_data(evaluation, variable, part, path), f"{quoted(string_of(path or part))}")

        def count(evaluation: Evaluation, variable: Value, part: Value = "", path: Value = "") -> int:
            found = any_data(evaluation, variable, part, path)
            return len(found) if isinstance(found, list) else 1

        def property(evaluation: Evaluation, variable: Value, name: Value) -> Value:
            return _something(self._property(string_of(variable), string_of(name)).value(evaluation), string_of(name))

        def transform(evaluation: Evaluation, path: str, source: Value, *parameters: Value) -> Value:
            return project.stylesheets.transform(evaluation, locate(self.element, path), source, parameters)

        def link(evaluation: Evaluation, name: Value) -> bool:
            return bool(evaluation.variables.read(look_up(self.element, "incoming link", string_of(name), self._links)))

        return {
            **oracle_functions(project.zone),
            **{(namespace, "getVariableData"): data for namespace in (BPEL_1, BPEL_2)},
            **{(namespace, "getVariableProperty"): property for namespace in (BPEL_1, BPEL_2)},
            (BPEL_1, "getLinkStatus"): link,
            (BPEL_2, "doXslTransform"): transform,
            (ORA, "countNodes"): count,
            (ORA, "processXSLT"): transform,
            (_OWN, "anyData"): any_data,
            (_OWN, "link"): link,
            (_OWN, "variable"): lambda evaluation, name: manifest(self._named[name], evaluation, project.is_oracle),
            (_OWN, "comparable"): lambda _, value: comparable(value, project.zone),
        }

    def _variable(self, name: str) -> Variable:
        return look_up(self.element, "variable", name, self._declared.variables)

    def _find_data(
        self, in_path: Declarations, name: str = "", part: str | None = None, path: str | None = None
    ) -> "Selection":
        variable = self._variable(name)
        if isinstance(variable.type, MessageType) and part is None and len(variable.type.parts) == 1:
            part = next(iter(variable.type.parts))
        elif not isinstance(variable.type, MessageType) and path is None:
            part, path = None, part
        return Selection.of(self.element, place_in(self.element, variable, part), path, in_path)

    def _find_property(self, name: str, property: str) -> "Selection":
        return Selection.by_alias(self.element, self._variable(name), resolve(self.element, property), self._declared)


@dataclass(frozen=True)
class Selection:
    """A value, or the nodes in it that a query finds."""

    place: Place
    query: Query | None = None
    is_oracle: bool = False

    @classmethod
    def of(cls, element: Element, place: Place, path: str | None, declared: Declarations) -> Self:
        path = (path or "").strip()
        first_step = path[1:].partition("/")[0].partition("[")[0]
        if place.shape.type_name and path.startswith("/") and first_step not in (place.shape.tag, "*"):
            # A value that is declared by a type has no element of its own; engines differ on whether paths name one.
            path = f".{path.rstrip('/')}"
        return cls(place, Query(element, path, declared) if path else None, declared.project.is_oracle)

    @classmethod
    def by_alias(cls, user: Element, variable: Variable, property: str, declared: Declarations) -> Self:
        alias = declared.project.wsdl.alias(user, property, variable.type)
        holder, path = query_in(alias)
        return cls.of(holder, place_in(alias, variable, alias.get("part")), path, Declarations(declared.project))

    def value(self, evaluation: Evaluation) -> Value:
        if self.query:
            return self.query.at(evaluation.tree(self.place), evaluation)
        return manifest(self.place, evaluation, self.is_oracle)


def query_in(owner: Element) -> tuple[Element, str | None]:
    """A query and the element that holds it: an attribute in BPEL 1.1, a child in 2.0."""
    query = child(owner, "query")
    return (owner, owner.get("query")) if query is None else (query, own_text(query))


def manifest(place: Place, evaluation: Evaluation, is_oracle: bool) -> Value:
    """A value as XPath sees it."""
    if not (built_in := place.shape.built_in):
        return [evaluation.tree(place)]
    text = place.text(evaluation.variables)
    if built_in == "boolean":
        return text.strip() in ("true", "1")
    is_number = built_in in _NUMBERS or (is_oracle and built_in in _ORACLE_NUMBERS and len(text) <= _EXACT_DIGITS)
    return number_of(text) if is_number else text


def _something(value: Value, what: str) -> Value:
    if value == []:
        raise Fault(SELECTION_FAILURE, f"{what} selects nothing")
    return value
