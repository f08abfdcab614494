"""What a file declares, and what it refers to, by kind and qualified name."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from kickoff.languages.bpel.bundle import SCHEMA
from kickoff.languages.bpel.names import XSD, local, namespace_of, qualified, resolve
from kickoff.languages.bpel.types.schemas import KINDS
from kickoff.model.errors import InvalidInput
from kickoff.model.xml import Element

# A kind, such as `message` or `type`, and a qualified name.
Declaration = tuple[str, str]

# The kind of declaration that each attribute names.
_NAMING = {
    **{kind: kind for kind in ("partnerLinkType", "message", "portType", "binding", "element", "type", "property")},
    **dict.fromkeys(("messageType", "faultMessageType"), "message"),
    "faultElement": "element",
    "properties": "property",
    "base": "type",
}


def declarations_in(root: Element) -> Iterator[Declaration]:
    for holder in {root, *root.iter(SCHEMA)}:
        for each in holder:
            if name := each.get("name"):
                yield KINDS.get(local(each.tag), local(each.tag)), qualified(holder.get("targetNamespace"), name)


def used_by(elements: Iterable[Element]) -> Iterator[Declaration]:
    for element in elements:
        tag = local(element.tag)
        naming = {"type": "portType"} if tag == "binding" else {**_NAMING, "ref": tag}
        if tag == "portType" and ":" in element.get("name", ""):  # in a role, as BPEL 1.1 has it
            naming = {"name": tag}
        for attribute in naming.keys() & {*map(str, element.keys())}:
            for written in element.get(attribute, "").split():
                with suppress(InvalidInput):
                    if namespace_of(name := resolve(element, written)) not in ("", XSD):
                        yield naming[attribute], name
