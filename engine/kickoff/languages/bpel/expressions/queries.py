"""XPath as BPEL binds it: its variables, its properties and its functions."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Self

from lxml import etree

from kickoff.interpreter.expression import Variables
from kickoff.languages.bpel.declarations import Declarations, place_in
from kickoff.languages.bpel.expressions import transforms
from kickoff.languages.bpel.expressions.languages import check_languages, declares_xpath_2
from kickoff.languages.bpel.expressions.values import as_element, is_temporal, manifest, typed
from kickoff.languages.bpel.functions import ode
from kickoff.languages.bpel.functions.oracle import nth
from kickoff.languages.bpel.functions.oracle_dates import comparable
from kickoff.languages.bpel.names import BPELS, ODE, ORA, at, child, look_up, own_text, prefixes_at, resolve
from kickoff.languages.bpel.types.variables import Evaluation, MessageType, Place, Variable
from kickoff.languages.bpel.xpath import evaluation as xpath
from kickoff.languages.bpel.xpath.evaluation import (
    EXECUTION_FAULT,
    SELECTION_FAILURE,
    Functions,
    Value,
    XPath,
    string_of,
)
from kickoff.languages.bpel.xpath.syntax import Group, has_arithmetic, needs_context_node, own_variables, wrap_compared
from kickoff.model.errors import Fault, InvalidInput, quoted, suggestion
from kickoff.model.xml import Element

_OWN = "urn:kickoff"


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
        self._namespaces = {**prefixes_at(element), "_": _OWN}
        self._xpath: Callable[[Element, Evaluation], Value]
        with at(element):
            try:
                is_done = self._compile_as_1(text)
            except InvalidInput:
                if not declares_xpath_2(element):
                    raise
                is_done = False
            if not is_done:
                self._compile_as_2(text)
        self._main = next((place for place in self.places if not place.shape.built_in), None)

    def _compile_as_1(self, text: str) -> bool:
        """libxml2 is many times faster, so it also takes whatever means the same in XPath 2.0."""
        functions, is_2 = self._functions(), declares_xpath_2(self.element)
        self.tree, rewritten = (xpath.parse(text, self._namespaces, functions) for _ in range(2))
        self.needs_context_node = needs_context_node(self.tree)
        self._bind(rewritten)
        if is_2 and has_arithmetic(self.tree) and any(map(is_temporal, self.places)):
            return False
        if is_2 or self._declared.project.is_oracle:
            wrap_compared(rewritten, "_:comparable")
        self._xpath = XPath(rewritten, self._namespaces, functions)
        return True

    def _compile_as_2(self, text: str) -> None:
        from kickoff.languages.bpel.xpath import version_2

        zone = self._declared.project.zone
        functions: Functions = {
            **self._functions(),
            **ode.draft_durations(),
            (_OWN, "variable"): lambda evaluation, name: typed(self._named[name], evaluation),
        }
        self.tree, rewritten = (version_2.parse(text, self._namespaces, functions) for _ in range(2))
        self.needs_context_node, self.places = False, []
        self._bind(rewritten, own_variables(self.tree))
        self._xpath = version_2.XPath2(rewritten, self._namespaces, functions, lambda evaluation: evaluation.now(zone))

    def __call__(self, variables: Variables) -> Value:
        """As an expression, which has no context node."""
        evaluation = Evaluation(variables)
        # XPath needs some context, and the elements of that document come back as they are rather than as copies.
        is_there = self._main and self._main.peek(variables) is not None
        return self.at(evaluation.tree(self._main) if self._main and is_there else etree.Element("none"), evaluation)

    def at(self, context: Element, evaluation: Evaluation) -> Value:
        evaluation.site = self.element
        try:
            return self._xpath(context, evaluation)
        except InvalidInput as error:
            raise Fault(EXECUTION_FAULT, error.cause) from None

    def _bind(self, group: Group, own: Collection[str] = ()) -> None:
        """Check what can be checked now. A variable becomes a call, so that it is read only if its value is needed."""
        for index, item in enumerate(group.items):
            if isinstance(item, Group):
                self._check_call(item, group)
                self._bind(item, own)
            elif item.startswith("$") and item not in own:
                group.items[index] = self._reading(item[1:], group.items[index + 1 : index + 2] in (["/"], ["//"]))

    def _reading(self, written: str, has_path: bool) -> Group:
        prefix, _, name = written.rpartition(":")
        if self._links:
            self._check_link(written)
            return Group("_:link", "(", [f"'{written}'"])
        if self._namespaces.get(prefix) == ODE and name in ode.VARIABLES:
            return Group(written)
        name, _, part = written.partition(".")
        variable = self._variable(name)
        if isinstance(variable.type, MessageType) and not part and has_path and declares_xpath_2(self.element):
            return Group("_:message", "(", [f"'{name}'"])
        self._named[written] = place = place_in(self.element, variable, part or None)
        self.places.append(place)
        return Group("_:variable", "(", [f"'{written}'"])

    def _check_call(self, call: Group, around: Group) -> None:
        name, arguments = call.name.rpartition(":")[2], call.arguments()
        literals = arguments[: arguments.index(None)] if None in arguments else arguments
        if name == "getElement":
            arguments, literals = arguments[:3], literals[:3]
        if name in ("getVariableData", "countNodes", "getNodes", "getElement"):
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
            self._check_link(str(literals[0]))
        elif name == "getPreference" and literals and literals[0] not in self._declared.project.bundle.properties:
            cause = f"the project has no preference {quoted(literals[0])}, so this will fault with {SELECTION_FAILURE}"
            self._declared.project.findings.warn(self.element, cause)
        elif name in transforms.NAMES:
            transforms.check_call(self.element, self._declared.project, name, literals, len(arguments))

    def _check_link(self, name: str) -> None:
        if name not in self._links:
            raise InvalidInput(f"SA00073: unknown incoming link {quoted(name)}{suggestion(name, self._links)}")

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

        def link(evaluation: Evaluation, name: Value) -> bool:
            return bool(evaluation.variables.read(look_up(self.element, "incoming link", string_of(name), self._links)))

        return {
            **project.functions,
            **{(namespace, "getVariableData"): data for namespace in (*BPELS, ORA)},
            **{(namespace, "getVariableProperty"): property for namespace in BPELS},
            **{(namespace, "getLinkStatus"): link for namespace in BPELS},
            **transforms.functions(self.element, project),
            (ORA, "countNodes"): count,
            (ORA, "getNodes"): any_data,
            (ORA, "getElement"): lambda it, variable, part, path, place: nth(any_data(it, variable, part, path), place),
            (_OWN, "message"): lambda evaluation, name: as_element(self._variable(name), evaluation),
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


def _something(value: Value, what: str) -> Value:
    if value == []:
        raise Fault(SELECTION_FAILURE, f"{what} selects nothing")
    return value
