"""Namespaces, qualified names, and errors that point at an element. A qualified name is written `{namespace}name`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from kickoff.model.contents import source_line
from kickoff.model.errors import InvalidInput, quoted, suggestion
from kickoff.model.xml import Element

BPEL_2 = "http://docs.oasis-open.org/wsbpel/2.0/process/executable"
BPEL_1 = "http://schemas.xmlsoap.org/ws/2003/03/business-process/"
BPEL_2_DRAFT = "http://schemas.xmlsoap.org/ws/2004/03/business-process/"
BPELS = (BPEL_2, BPEL_1, BPEL_2_DRAFT)
WSDL = "http://schemas.xmlsoap.org/wsdl/"
XML = "http://www.w3.org/XML/1998/namespace"
XSD = "http://www.w3.org/2001/XMLSchema"
XSI = "http://www.w3.org/2001/XMLSchema-instance"
XSLT = "http://www.w3.org/1999/XSL/Transform"
BPELX = "http://schemas.oracle.com/bpel/extension"
ORA = "http://schemas.oracle.com/xpath/extension"
ORAEXT = "http://www.oracle.com/XSL/Transform/java/oracle.tip.pc.services.functions.ExtFunc"
XDK = "http://schemas.oracle.com/bpel/extension/xpath/function/xdk"
ODE = "http://www.apache.org/ode/type/extension"
ODE_REST = "http://www.apache.org/ode/bpel/extensions/bpel4restlight"
XP20 = "http://www.oracle.com/XSL/Transform/java/oracle.tip.pc.services.functions.Xpath20"

Found = TypeVar("Found")


class UnknownName(InvalidInput):
    """This may only follow from another error: in the name's declaration, or in the import that would bring it."""

    name = ""


def local(name: str) -> str:
    return name.rpartition("}")[2]


def namespace_of(name: str) -> str:
    return name.rpartition("}")[0][1:]


def qualified(namespace: str | None, name: str) -> str:
    return f"{{{namespace}}}{name}" if namespace else name


def prefixes_at(element: Element) -> dict[str, str]:
    return {prefix: namespace for prefix, namespace in element.nsmap.items() if prefix}


def refusal(element: Element, cause: str) -> InvalidInput:
    return InvalidInput(cause, file=file_of(element), line=source_line(element))


def file_of(element: Element) -> str:
    return str(element.getroottree().docinfo.URL)


@contextmanager
def at(element: Element) -> Iterator[None]:
    """Give the place of `element` to an `InvalidInput` that has none yet."""
    try:
        yield
    except InvalidInput as error:
        raise (error if error.file else refusal(element, str(error))) from None


def required(element: Element, attribute: str) -> str:
    if value := element.get(attribute, "").strip():
        return value
    raise refusal(element, f"<{local(element.tag)}> needs the attribute {attribute}")


def is_yes(element: Element, attribute: str, default: bool = False) -> bool:
    value = element.get(attribute, "yes" if default else "no").strip()
    if value not in ("yes", "no"):
        raise refusal(element, f"{attribute} should be yes or no, not {quoted(value)}")
    return value == "yes"


def resolve(element: Element, written: str) -> str:
    """The qualified name that `prefix:name` means at `element`."""
    prefix, _, name = written.strip().rpartition(":")
    if prefix and prefix not in element.nsmap:
        raise refusal(element, f"the namespace prefix {quoted(prefix)} is not declared")
    return qualified(element.nsmap.get(prefix or None), name)


def qname(element: Element, attribute: str) -> str:
    return resolve(element, required(element, attribute))


def optional_qname(element: Element, attribute: str) -> str | None:
    return qname(element, attribute) if attribute in element.attrib else None


def look_up(element: Element, what: str, name: str, known: Mapping[str, Found]) -> Found:
    if name in known:
        return known[name]
    if namesake := next((other for other in known if local(other) == local(name)), None):
        cause = f"unknown {what} {name}; there is one in another namespace, {namesake}"
    else:
        cause = f"unknown {what} {quoted(local(name))}{suggestion(local(name), map(local, known))}"
    error = UnknownName(cause, file=file_of(element), line=source_line(element))
    error.name = name
    raise error


def children(element: Element | None, *path: str) -> list[Element]:
    """The descendants along `path`, in the namespace of `element`."""
    found = [] if element is None else [element]
    for name in path:
        found = [each for parent in found for each in parent.iterchildren(qualified(namespace_of(parent.tag), name))]
    return found


def child(element: Element | None, *path: str) -> Element | None:
    return next(iter(children(element, *path)), None)


def own_text(element: Element) -> str:
    """Without that of its children, such as <documentation>."""
    return (element.text or "") + "".join(each.tail or "" for each in element)


def required_child(element: Element, name: str) -> Element:
    found = children(element, name)
    if len(found) != 1:
        raise refusal(element, f"<{local(element.tag)}> needs exactly one <{name}>")
    return found[0]
