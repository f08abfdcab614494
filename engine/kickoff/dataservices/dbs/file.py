"""A `.dbs` file while it is being read: its warnings, and the parts of the format that are known."""

import re
from collections.abc import Iterator
from math import isfinite

from kickoff.dataservices.reading import FilePasswords
from kickoff.model.contents import source_line
from kickoff.model.errors import InvalidInput, quoted, suggestion
from kickoff.model.values import WHOLE_NUMBERS
from kickoff.model.xml import Element, local_name

_VALUE = "name namespace column query-param value xsdType optional requiredRoles"
# Each element's attributes and children, which are honoured or ask for what is always so.
_KNOWN = {
    "data": (
        "name serviceNamespace baseURI serviceGroup serviceStatus enableBatchRequests disableStreaming",
        "description config query operation resource event-trigger",
    ),
    "config": ("id", "property"),
    "query": (
        "id useConfig input-event-trigger output-event-trigger returnGeneratedKeys keyColumns returnUpdatedRowCount",
        "sql param result properties description",
    ),
    "sql": ("dialect", ""),
    "param": (
        "name sqlType type paramType ordinal optional forceDefault defaultValue",
        "validateLength validateLongRange validateDoubleRange validatePattern validateCustom",
    ),
    "result": (
        "xsltPath element rowName defaultNamespace useColumnNumbers outputType escapeNonPrintableChar",
        "element attribute call-query call-query-group",
    ),
    "element": (_VALUE, "element attribute call-query call-query-group"),
    "attribute": (_VALUE, ""),
    "call-query": ("href requiredRoles", "with-param"),
    "call-query-group": ("", "call-query"),
    "with-param": ("name column query-param", ""),
    "operation": ("name returnRequestStatus disableStreaming", "description call-query call-query-group"),
    "resource": ("method path returnRequestStatus disableStreaming", "description call-query call-query-group"),
    "event-trigger": ("id language", "expression target-topic subscriptions"),
}


class DbsFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self.warnings: list[InvalidInput] = []
        self.passwords: FilePasswords = {}
        self.timeouts: dict[str, float | None] = {}
        """By data source, for the queries that set none."""

    def error(self, element: Element, cause: str) -> InvalidInput:
        return InvalidInput(cause, file=self.path, line=source_line(element))

    def warn(self, element: Element, cause: str) -> None:
        self.warnings.append(self.error(element, cause))

    def note_unknown_parts(self, element: Element) -> None:
        tag = local_name(element)
        attributes, tags = (names.split() for names in _KNOWN[tag])
        for name, value in element.items():
            if name not in attributes and value.strip() not in ("", "false") and not str(name).startswith("{"):
                self.warn(element, f"{name!s} on <{tag}> has no effect{suggestion(name, attributes)}")
        for child in element:
            if local_name(child) not in tags:
                self.warn(child, f"<{local_name(child)}> in <{tag}> has no effect{suggestion(local_name(child), tags)}")
            elif local_name(child) in _KNOWN:
                self.note_unknown_parts(child)

    def by_name(self, parent: Element, tag: str, attribute: str, default: str = "") -> dict[str, Element]:
        found = {}
        for element in children(parent, tag):
            name = element.get(attribute, "").strip() or default
            if not name:
                self.warn(element, f"this <{tag}> is left out: it has no {attribute}")
                continue
            if name in found:
                self.warn(element, f"there is another <{tag}> {quoted(name)}; this one replaces it")
            found[name] = element
        return found

    def value(self, element: Element) -> str:
        """An element's text, with WSO2's reference to the environment turned into Kickoff's."""
        text = (element.text or "").strip()
        if text.startswith("$FILE:"):
            variable = re.sub(r"\W", "_", text.removeprefix("$FILE:"))
            self.warn(element, f"$FILE: is not read; the value is taken from the environment variable {variable}")
            return f"${{env:{variable}}}"
        return re.sub(r"^\$SYSTEM:(\w+)$", r"${env:\1}", text)

    def number(self, element: Element, name: str, text: str | None) -> int | float | None:
        text = (text or "").strip()
        if re.fullmatch(r"[+-]?[0-9]{1,20}", text) and int(text) in WHOLE_NUMBERS:
            return int(text)
        if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", text) and isfinite(float(text)):
            return float(text)
        if text:
            raise self.error(element, f"{name} should be a number, not {quoted(text)}")
        return None

    def count(self, element: Element, name: str, text: str | None) -> int | None:
        """A negative one is 0, and one too large to store is as good as the largest."""
        number = self.number(element, name, text)
        return None if number is None else min(max(int(number), 0), WHOLE_NUMBERS[-1])


def children(parent: Element, tag: str) -> Iterator[Element]:
    return parent.iterchildren(f"{{*}}{tag}")


def text_of(parent: Element, tag: str) -> str | None:
    return (parent.findtext(f"{{*}}{tag}") or "").strip() or None


def flag(element: Element, attribute: str) -> bool:
    return element.get(attribute, "").strip().lower() == "true"


def properties(parent: Element) -> dict[str, Element]:
    """Those that are not empty, nested ones too, by their names in lower case without prefix or underscores."""
    return {
        element.get("name", "").strip().removeprefix("org.wso2.ws.dataservice.").replace("_", "").lower(): element
        for element in parent.iter("{*}property")
        if (element.text or "").strip() or secret_alias(element)
    }


def secret_alias(element: Element) -> str | None:
    return next((str(value) for name, value in element.items() if str(name).endswith("secretAlias")), None)
