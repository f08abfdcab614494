"""What a bundle's XML schemas declare: enough to build an element, or a form for it."""

from collections.abc import Iterator
from dataclasses import dataclass

from kickoff.languages.bpel.bundle import SCHEMA, Bundle, locate
from kickoff.languages.bpel.names import (
    XML,
    XSD,
    child,
    children,
    local,
    look_up,
    namespace_of,
    optional_qname,
    qname,
    qualified,
    refusal,
    required,
)
from kickoff.model.xml import Element

# A built-in type's name, or a <simpleType> or <complexType>.
Type = str | Element

ANY_TYPE = "anyType"
MAX_DERIVATIONS = 50

_BUILT_IN = """anyType anySimpleType string normalizedString token language Name NCName NMTOKEN NMTOKENS ID IDREF IDREFS
ENTITY ENTITIES QName NOTATION anyURI base64Binary hexBinary boolean float double decimal integer long int short byte
nonPositiveInteger negativeInteger nonNegativeInteger positiveInteger unsignedLong unsignedInt unsignedShort
unsignedByte duration dateTime date time gYear gYearMonth gMonth gMonthDay gDay"""
KINDS = {
    "element": "element",
    "simpleType": "type",
    "complexType": "type",
    "group": "group",
    "attribute": "attribute",
    "attributeGroup": "attributeGroup",
}


@dataclass(frozen=True)
class Member:
    """An element or an attribute, as its parent's type declares it."""

    name: str
    type: Type
    is_attribute: bool = False
    required: bool = True
    repeated: bool = False
    default: str | None = None
    description: str = ""


class Schemas:
    def __init__(self, bundle: Bundle) -> None:
        self.namespaces = {
            schema: schema.get("targetNamespace", "") for root in bundle.files.values() for schema in root.iter(SCHEMA)
        }
        """Every schema, with the namespace of what it declares."""
        for schema in [*self.namespaces]:
            self._adopt_included(bundle, schema)
        self.declared: dict[str, dict[str, Element]] = {kind: {} for kind in KINDS.values()}
        for schema, namespace in self.namespaces.items():
            for redefine in children(schema, "redefine"):
                raise refusal(redefine, "<redefine> is not supported")
            for tag, kind in KINDS.items():
                for declaration in children(schema, tag):
                    self.declared[kind].setdefault(qualified(namespace, required(declaration, "name")), declaration)
        self._known = {namespace_of(name) for declared in self.declared.values() for name in declared}
        self.opaque: dict[str, Element] = {}
        """The namespaces that have no schema, each with an element that uses it. Their values may hold anything."""

    def _adopt_included(self, bundle: Bundle, schema: Element) -> None:
        for include in children(schema, "include"):
            included = bundle.files[locate(include, required(include, "schemaLocation"))]
            if self.namespaces[schema] and self.namespaces.get(included) == "":
                self.namespaces[included] = self.namespaces[schema]
                self._adopt_included(bundle, included)

    def named_type(self, user: Element, attribute: str) -> Type:
        name = qname(user, attribute)
        if namespace_of(name) == XSD:
            return look_up(user, "XML Schema type", local(name), {each: each for each in _BUILT_IN.split()})
        return ANY_TYPE if self._is_opaque(user, attribute, "type") else self._referred(user, attribute, "type")

    def element_type(self, user: Element, attribute: str) -> Type:
        is_opaque = self._is_opaque(user, attribute, "element")
        return ANY_TYPE if is_opaque else self._type_of(self._referred(user, attribute, "element"))

    def stands_for(self, name: str) -> list[str]:
        """The element `name`, and the heads of the substitution groups that it is in, nearest first."""
        names = [name]
        for each in names:
            declaration = self.declared["element"].get(each)
            head = None if declaration is None else optional_qname(declaration, "substitutionGroup")
            if head and head not in names:
                names.append(head)
        return names

    def built_in(self, type: Type) -> str | None:
        """The built-in type that a simple type restricts. None for a complex type."""
        if isinstance(type, str):
            return None if type == ANY_TYPE else type
        if local(type.tag) == "complexType":
            return None
        base = self._ancestry(type)[-1]
        return base if isinstance(base, str) else "string"

    def members(self, type: Type) -> list[Member]:
        """The attributes, and in their order the elements, that a type holds."""
        members: list[Member] = []
        for ancestor in reversed(self._ancestry(type)):
            if not isinstance(ancestor, str):
                if child(ancestor, "complexContent", "restriction") is not None:
                    members = [member for member in members if member.is_attribute]
                members += self._members_in(ancestor, True, False, ())
        return members

    def _members_in(self, parent: Element, needed: bool, many: bool, groups: tuple[Element, ...]) -> Iterator[Member]:
        for each in parent.iterchildren(f"{{{XSD}}}*"):
            tag = local(each.tag)
            is_required = needed and each.get("minOccurs") != "0" and tag != "choice"
            is_repeated = many or each.get("maxOccurs", "1") != "1"
            if tag in ("element", "attribute"):
                yield self._member(
                    each, is_required if tag == "element" else each.get("use") == "required", is_repeated
                )
            elif tag in ("group", "attributeGroup") and not self._is_opaque(each, "ref", tag):
                if (group := self._referred(each, "ref", tag)) not in groups:
                    yield from self._members_in(group, is_required, is_repeated, (*groups, group))
            elif tag not in ("annotation", "simpleType"):
                yield from self._members_in(each, is_required, is_repeated, groups)

    def _member(self, written: Element, is_required: bool, repeated: bool) -> Member:
        kind = local(written.tag)
        if written.get("ref", "").startswith("xml:"):
            return Member(qualified(XML, written.get("ref", "")[4:]), "string", True, False)
        if "ref" in written.attrib and self._is_opaque(written, "ref", kind):
            return Member(qname(written, "ref"), ANY_TYPE, kind == "attribute", is_required, repeated)
        declaration = self._referred(written, "ref", kind) if "ref" in written.attrib else written
        schema = next(declaration.iterancestors(SCHEMA))
        form = declaration.get("form", schema.get(f"{kind}FormDefault"))
        namespace = self.namespaces[schema] if form == "qualified" or declaration.getparent() is schema else None
        words = " ".join(each.text or "" for each in children(declaration, "annotation", "documentation"))
        default = declaration.get("fixed", declaration.get("default"))
        name = qualified(namespace, required(declaration, "name"))
        type = self._type_of(declaration)
        return Member(name, type, kind == "attribute", is_required, repeated, default, " ".join(words.split()))

    def _type_of(self, declaration: Element) -> Type:
        if "type" in declaration.attrib:
            return self.named_type(declaration, "type")
        unnamed = children(declaration, "complexType") + children(declaration, "simpleType")
        return unnamed[0] if unnamed else ANY_TYPE if local(declaration.tag) == "element" else "string"

    def _ancestry(self, type: Type) -> list[Type]:
        """`type`, its base, and so on."""
        ancestry = [type]
        while not isinstance(type, str):
            if len(ancestry) > MAX_DERIVATIONS:
                raise refusal(type, "the type is derived from itself")
            holders = [type, *children(type, "simpleContent"), *children(type, "complexContent")]
            steps = [
                step for holder in holders for how in ("restriction", "extension") for step in children(holder, how)
            ]
            if not steps:
                break
            type = self.named_type(steps[0], "base") if "base" in steps[0].attrib else self._type_of(steps[0])
            ancestry.append(type)
        return ancestry

    def _is_opaque(self, user: Element, attribute: str, kind: str) -> bool:
        """Whether a name is from a namespace of which the files declare nothing, and is not just wrongly prefixed."""
        name = qname(user, attribute)
        if not (namespace := namespace_of(name)) or namespace in self._known:
            return False
        if any(local(each) == local(name) for each in self.declared[kind]) and not _is_imported(user, namespace):
            return False
        self.opaque.setdefault(namespace, user)
        return True

    def _referred(self, user: Element, attribute: str, kind: str) -> Element:
        name = qname(user, attribute)
        schema = next(user.iterancestors(SCHEMA), None)
        if schema is not None and "targetNamespace" not in schema.attrib and "}" not in name:
            name = qualified(self.namespaces[schema], name)
        return look_up(user, kind, name, self.declared[kind])


def _is_imported(user: Element, namespace: str) -> bool:
    return any(each.get("namespace") == namespace for each in user.getroottree().iter("{*}import"))
