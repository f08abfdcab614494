"""Event triggers: a condition on an operation's input or output, and the messages that it sends."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import orjson
from lxml import etree

from kickoff.dataservices.model import Event
from kickoff.dataservices.parameters import as_text
from kickoff.languages.yaml.expressions.jinja import compile_condition, compile_template
from kickoff.model.clock import Instant, to_iso
from kickoff.model.errors import Fault
from kickoff.model.identity import Identity
from kickoff.model.secrets import literal
from kickoff.model.values import Fields, Json, shorten
from kickoff.model.xml import Element

RETRIES = 30  # with the usual back-off, for most of a day
MAX_CONTENT_LENGTH = 200_000

_NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass
class Occasion:
    """What an event is tested on. It also serves as the variables of an expression."""

    service: str
    query: str
    parameters: Fields
    result: Json
    namespace: str | None
    instance: Identity
    now: Instant

    def read(self, name: str) -> Json:
        result = self.result if isinstance(self.result, dict) else {}
        return {**self.parameters, **result, "input": self.parameters, "result": self.result}[name]


def messages_for(event: Event, occasion: Occasion) -> list[Fields]:
    """An action for each recipient, if the event's condition holds."""
    body = (_xml_message if event.language == "xpath" else _json_message)(event, occasion)
    if body is None:
        return []
    subject = _template(event.subject)(occasion) if event.subject else f"{occasion.service}: {event.name}"
    mail = literal({"subject": shorten(subject, 200), "body": body})
    headers = {"Content-Type": f"application/{'xml' if event.language == 'xpath' else 'json'}; charset=utf-8"}
    return [
        {"mail": {"to": [recipient.removeprefix("mailto:")], **mail}, "retries": RETRIES}
        if recipient.startswith("mailto:")
        else {"url": recipient, "method": "POST", "headers": headers, "body": mail["body"], "retries": RETRIES}
        for recipient in event.to
    ]


_condition = lru_cache(1024)(compile_condition)


@lru_cache(1024)
def _template(source: str) -> Callable[[Occasion], str]:
    return compile_template(source, str)


def _json_message(event: Event, occasion: Occasion) -> str | None:
    if not _condition(event.when)(occasion):
        return None
    content = {"input": occasion.parameters, **({"result": occasion.result} if event.on == "output" else {})}
    if len(text := orjson.dumps(content).decode()) > MAX_CONTENT_LENGTH:
        content = {"excerpt": shorten(text, MAX_CONTENT_LENGTH)}
    about = {
        "service": occasion.service,
        "operation": occasion.query,
        "event": event.name,
        "time": to_iso(occasion.now),
    }
    return orjson.dumps({**about, **content}, option=orjson.OPT_INDENT_2).decode()


def _xml_message(event: Event, occasion: Occasion) -> str | None:
    is_input = event.on == "input"
    value = {occasion.query: occasion.parameters} if is_input else occasion.result
    try:
        document = _document(value, None if is_input else occasion.namespace)
        # XPath 1.0 gives a name without a prefix no namespace, but whoever wrote it meant the result's.
        tested = document if is_input or "namespace-uri" in event.when else _document(value, None)
        if not tested.xpath(f"boolean({event.when})"):
            return None
    except (ValueError, etree.XPathError) as error:
        raise Fault("expressionFailed", f"the event trigger {event.name}: {error}") from None
    message = etree.Element("data-services-event")
    _fill(message, {"service-name": occasion.service, "query-id": occasion.query, "time": to_iso(occasion.now)}, "")
    content = etree.SubElement(message, "content")
    if len(text := etree.tostring(document, encoding="unicode")) > MAX_CONTENT_LENGTH:
        content.text = shorten(text, MAX_CONTENT_LENGTH)
    else:
        content.append(document)
    return etree.tostring(message, encoding="unicode", pretty_print=True)


def _document(value: Json, namespace: str | None) -> Element:
    name, content = next(iter(value.items())) if isinstance(value, dict) and len(value) == 1 else ("result", value)
    prefix = f"{{{namespace}}}" if namespace else ""
    root = etree.Element(prefix + name, nsmap={None: namespace} if namespace else None)  # type: ignore[dict-item]
    for part in content if isinstance(content, list) else [content]:
        _fill(root, part, prefix)
    return root


def _fill(element: Element, value: Json, prefix: str) -> None:
    if value is None:
        element.set(_NIL, "true")
    elif not isinstance(value, dict):
        element.text = _text(value)
    else:
        for name, part in value.items():
            if not name.startswith("@"):
                for item in part if isinstance(part, list) else [part]:
                    _fill(etree.SubElement(element, prefix + name), item, prefix)
            elif part is not None:
                element.set(name[1:], _text(part))


def _text(value: Json) -> str:
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", as_text(value))
