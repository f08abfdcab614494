"""A definition's text as viewers and operators are shown it."""

import re
from collections.abc import Collection

from lxml import etree

from kickoff.languages.yaml.text import dump_yaml
from kickoff.model.definition import Document
from kickoff.model.errors import MASK
from kickoff.model.redaction import requests_in, safe_data, safe_fields, safe_url
from kickoff.model.values import Fields, Json, texts_in

_VARIABLE = re.compile(r"\{\{ *(\w+) *\}\}")
_EXPRESSIONS = {"condition", "joinCondition", "transitionCondition", "for", "until", "repeatEvery", "to", "query"}
_EXPRESSIONS |= {"startCounterValue", "finalCounterValue", "branches", "documentation"}


def safe_definition(document: Document) -> str:
    if document.format == "bpel":
        return _safe_bpel(str(document.body["process"]))
    if document.kind == "process":
        return dump_yaml({"processes": {document.name: _safe_steps(document.body, secret_variables(document))}})
    redact = {"dataSource": _safe_source, "dataService": _safe_service}.get(document.kind, safe_data)
    return dump_yaml(redact(document.body))


def secret_variables(document: Document) -> set[str]:
    """Those that a process puts whole into a header or a command's environment."""
    places = [[request.get("headers"), request.get("env")] for request in requests_in(document.body)]
    return {name for text in texts_in(places) for name in _VARIABLE.findall(text)}


def _safe_steps(steps: Json, secret: Collection[str]) -> Json:
    if isinstance(steps, list):
        return [_safe_steps(step, secret) for step in steps]
    if not isinstance(steps, dict):
        return safe_data(steps)
    shown = {}
    for word, written in steps.items():
        if word == "invoke" and isinstance(written, dict):
            shown[word] = safe_fields(written)
        elif word in ("variables", "assign", "inputs", "reinstantiate") and isinstance(written, dict):
            shown[word] = safe_data({name: MASK if name in secret else value for name, value in written.items()})
        else:
            shown[word] = _safe_steps(written, secret)
    return shown


def _safe_source(source: Fields) -> Fields:
    shown = {**source, **({"url": safe_url(source["url"])} if "url" in source else {})}
    return shown | dict.fromkeys(source.keys() & {"sealedPassword"}, MASK)


def _safe_service(service: Fields) -> Json:
    return safe_data(
        {**service, "sources": {name: _safe_source(it) for name, it in service.get("sources", {}).items()}}
    )


def _safe_bpel(text: str) -> str:
    """Its structure and conditions, without comments and without the literal values that it copies."""
    parser = etree.XMLParser(remove_comments=True, resolve_entities=False, encoding="utf-8")
    root = etree.fromstring(text.encode(), parser)
    for element in root.iter("{*}*"):
        name = etree.QName(element).localname
        is_literal = name != "query" and next(element.iterancestors("{*}from"), None) is not None
        if name == "from":
            element.text = element.text and _without_strings(element.text)
            if expression := element.get("expression"):
                element.set("expression", _without_strings(expression))
        elif (is_literal or name not in _EXPRESSIONS) and (element.text or "").strip():
            element.text = MASK
        if is_literal:
            element.attrib.update(dict.fromkeys(element.attrib, MASK))
            element.tail = MASK if (element.tail or "").strip() else element.tail
    return etree.tostring(root, encoding="unicode")


def _without_strings(xpath: str) -> str:
    return re.sub(r"""'[^']*'|"[^"]*\"""", f"'{MASK}'", xpath)
