"""XSLT 1.0, with no access to files or the network."""

from collections.abc import Sequence
from functools import cache
from typing import Any
from urllib.parse import quote, unquote

from lxml import etree

from kickoff.languages.bpel.bundle import STYLESHEETS, Bundle, locate, references
from kickoff.languages.bpel.functions.arguments import element_of
from kickoff.languages.bpel.names import XML, XSLT
from kickoff.languages.bpel.trees import insert_nodes, parse_with_imports, text_of
from kickoff.languages.bpel.types.variables import Evaluation
from kickoff.languages.bpel.xpath.evaluation import EXECUTION_FAULT, Functions, Value, as_extensions, string_of
from kickoff.model.errors import Fault, quoted
from kickoff.model.xml import Element, parse_xml

_SCHEME = "stylesheet:"
_NO_ACCESS = etree.XSLTAccessControl.DENY_ALL  # type: ignore[attr-defined]


class Stylesheets:
    def __init__(self, bundle: Bundle, functions: Functions) -> None:
        self._functions = {**functions, (XML, "parameter"): _parameter}
        self._roots = {path: root for path, root in bundle.files.items() if root.tag in STYLESHEETS}
        self.compiled = cache(self._compile)

    def transform(self, evaluation: Evaluation, path: str, source: Value, parameters: Sequence[Value]) -> Value:
        """`parameters` holds names and values by turns."""
        if not (isinstance(source, list) and len(source) == 1 and isinstance(source[0], Element)):
            raise Fault("xsltInvalidSource", f"the source for {quoted(path)} must be exactly one element")
        # lxml takes each parameter as an expression, in which xml is the only prefix. A call can give it nodes.
        evaluation.parameters = parameters[1::2]
        values: Any = {string_of(name): f"xml:parameter({place})" for place, name in enumerate(parameters[::2])}
        try:
            result: Any = self.compiled(path)(source[0], **values)
        except etree.XSLTApplyError as error:
            raise Fault(EXECUTION_FAULT, f"{quoted(path)} failed: {error}") from None
        root = result.getroot()
        return str(result) if root is None else [root]

    def _compile(self, path: str) -> etree.XSLT:
        if path not in self._roots:
            raise Fault("xsltStylesheetNotFound", f"there was no stylesheet {quoted(path)} beside the process")
        root = parse_with_imports(self._text(path), lambda url: self._text(unquote(url.removeprefix(_SCHEME))))
        # Only a result with no element is ever written out, and that must come without a declaration or escapes.
        etree.SubElement(root, f"{{{XSLT}}}output", method="text", encoding="UTF-8")
        # lxml registers every function anew for each transformation, so it gets only those that may be called.
        text = "".join(map(text_of, self._roots.values()))
        called = {key: function for key, function in self._functions.items() if key[1] in text or key[0] == XML}
        try:
            return etree.XSLT(root, extensions=as_extensions(called), access_control=_NO_ACCESS)
        except etree.XSLTParseError as error:
            raise Fault(EXECUTION_FAULT, f"{quoted(path)} is not XSLT 1.0: {error}") from None

    def _text(self, path: str) -> str:
        """With imports that name the bundle's files."""
        if (root := self._roots.get(path)) is None:
            return ""
        copy = parse_xml(text_of(root).encode())
        for element, attribute in references(copy):
            element.set(attribute, _SCHEME + quote(locate(root, element.get(attribute, "")), safe=""))
        return text_of(copy)


def _parameter(evaluation: Evaluation, place: float) -> Value:
    return evaluation.parameters[int(place)]


def as_documents(parameters: Sequence[Value]) -> list[Value]:
    """In Oracle's doXSLTransformForDoc, a path in a parameter begins with the name of its element."""
    documents = [*parameters]
    for place, value in enumerate(parameters):
        if place % 2 and isinstance(value, list) and all(isinstance(node, Element) for node in value):
            insert_nodes(document := etree.Element("document"), None, value)
            documents[place] = [document]
    return documents


def from_items(parameters: Sequence[Value]) -> Sequence[Value]:
    """Oracle's processXSLT may be given one element, whose children each have a <name> and a <value>."""
    if len(parameters) != 1:
        return parameters
    return [item.findtext(f"{{*}}{side}", "") for item in element_of(parameters[0]) for side in ("name", "value")]
