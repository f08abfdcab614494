"""XSLT 1.0, with no access to files or the network."""

from collections.abc import Sequence
from functools import cache
from typing import Any
from urllib.parse import quote, unquote

from lxml import etree

from kickoff.expressions.xpath import EXECUTION_FAULT, Functions, Value, as_extensions, string_of
from kickoff.formats.bpel.bundle import STYLESHEETS, Bundle, locate, references
from kickoff.formats.bpel.trees import parse_with_imports, text_of
from kickoff.model.errors import Fault, quoted
from kickoff.model.xml import Element, parse_xml

_SCHEME = "stylesheet:"
_NO_ACCESS = etree.XSLTAccessControl.DENY_ALL  # type: ignore[attr-defined]


class Stylesheets:
    def __init__(self, bundle: Bundle, functions: Functions) -> None:
        self._extensions = as_extensions(functions)
        self._roots = {path: root for path, root in bundle.files.items() if root.tag in STYLESHEETS}
        self.compiled = cache(self._compile)

    def transform(self, path: str, source: Value, parameters: Sequence[Value] = ()) -> Value:
        """`parameters` holds names and values by turns."""
        if not (isinstance(source, list) and len(source) == 1 and isinstance(source[0], Element)):
            raise Fault("xsltInvalidSource", f"the source for {quoted(path)} must be exactly one element")
        values = dict(zip(map(string_of, parameters[::2]), map(_parameter, parameters[1::2]), strict=True))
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
        try:
            return etree.XSLT(root, extensions=self._extensions, access_control=_NO_ACCESS)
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


def _parameter(value: Value) -> Any:
    """lxml takes each parameter as an XPath expression."""
    if isinstance(value, bool):
        return f"{string_of(value)}()"
    return f"number('{string_of(value)}')" if isinstance(value, float) else etree.XSLT.strparam(string_of(value))
