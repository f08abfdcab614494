"""Rules on the <from> and <to> of a copy."""

from kickoff.languages.bpel.analysis.findings import Findings, failure_of, warning
from kickoff.languages.bpel.analysis.outline import Outline, attempt, says_yes, tag
from kickoff.languages.bpel.names import child, local, look_up, namespace_of, optional_qname, own_text
from kickoff.languages.bpel.types.variables import MessageType, Shape
from kickoff.model.xml import Element

# What each form must have, and what it may have besides.
_FORMS = {
    "from": [
        ("", ""),
        ("variable", "part <query>"),
        ("variable property", ""),
        ("partnerLink endpointReference", ""),
        ("text", "expressionLanguage"),
        ("<literal>", ""),
    ],
    "to": [
        ("", ""),
        ("variable", "part <query>"),
        ("variable property", ""),
        ("partnerLink", ""),
        ("text", "expressionLanguage"),
    ],
}


def forms(outline: Outline) -> Findings:
    for end in outline.all("from", "to") if outline.is_version_2 else ():
        written = {str(name) for name in end.attrib if not str(name).startswith("{")}
        written |= {f"<{tag(each)}>" for each in end if namespace_of(each.tag) == namespace_of(end.tag)}
        written = written - {"<documentation>"} | ({"text"} if own_text(end).strip() else set())
        if not any({*must.split()} <= written <= {*must.split(), *may.split()} for must, may in _FORMS[tag(end)]):
            yield warning(32, end, f"no form of <{tag(end)}> has just {' and '.join(sorted(written))}")


def variable_ends(outline: Outline) -> Findings:
    for end in outline.all("from", "to"):
        name, part = end.get("variable"), end.get("part")
        declaration, type = outline.declaration(end, "variable", name), outline.type_of(end, name)
        if part and declaration is not None and not {"messageType", "faultMessageType"} & {*declaration.attrib}:
            yield warning(34, end, f"{name} is not a message, so it has no part {part}")
        if type and outline.wsdl and (property := attempt(optional_qname, end, "property")):
            yield from failure_of(21, end, outline.wsdl.alias, property, type)


def partner_link_ends(outline: Outline) -> Findings:
    for end in outline.all("from", "to"):
        role = end.get("endpointReference", "") if tag(end) == "from" else "partnerRole"
        if (link := outline.partner_link(end)) is None:
            if name := end.get("partnerLink"):
                yield from failure_of(10, end, look_up, "partner link", name, outline.visible(end, "partnerLink"))
        elif role in ("myRole", "partnerRole") and role not in link.attrib:
            rule = 37 if tag(end) == "to" else 35 if role == "myRole" else 36
            yield warning(rule, end, f"the partner link {link.get('name')} has no {role}")


def kept_element_names(outline: Outline) -> Findings:
    for copy in (each for each in outline.all("copy") if says_yes(each, "keepSrcElementName")):
        source, target = (_whole_value(outline, child(copy, name)) for name in ("from", "to"))
        if any(isinstance(each, MessageType) or (each and each.built_in) for each in (source, target)):
            yield warning(42, copy, "keepSrcElementName needs an element at both ends of the copy")
        elif isinstance(source, Shape) and isinstance(target, Shape) and outline.schemas:
            is_by_element = not (source.type_name or target.type_name)
            if is_by_element and target.tag not in outline.schemas.stands_for(source.tag):
                yield warning(94, copy, f"{local(source.tag)} is not in the substitution group of {local(target.tag)}")


def _whole_value(outline: Outline, end: Element | None) -> MessageType | Shape | None:
    """Its type, if an end names a variable or a part and nothing inside it."""
    if end is None or len(end) or "property" in end.attrib:
        return None
    type, part = outline.type_of(end, end.get("variable")), end.get("part")
    return type.parts.get(part) if part and isinstance(type, MessageType) else type
