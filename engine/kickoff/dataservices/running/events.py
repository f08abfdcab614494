"""Event triggers: a condition on an operation's input or output, and the messages that it sends."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache

import orjson
from lxml import etree

from kickoff.dataservices.model import Event, Query
from kickoff.dataservices.xml_results import fields_as_xml, result_as_xml
from kickoff.languages.yaml.expressions.jinja import compile_condition, compile_template
from kickoff.model.clock import Instant, to_iso
from kickoff.model.errors import Fault
from kickoff.model.identity import Identity
from kickoff.model.secrets import OPENING, literal
from kickoff.model.values import MAX_VALUE_BYTES, Fields, Json, shorten
from kickoff.model.xml import Element, local_name

RETRIES = 30  # with the usual back-off, for most of a day
MAX_MESSAGE_BYTES = MAX_VALUE_BYTES // 2  # it is stored as a JSON text, whose escapes take room


@dataclass
class Occasion:
    """What an event is tested on. It also serves as the variables of an expression."""

    service: str
    queries: Mapping[str, Query]
    query: str
    parameters: Fields
    result: Json
    instance: Identity
    now: Instant

    @property
    def sent_parameters(self) -> Fields:
        """One whose default comes from the environment may be a secret that not even the caller knows."""
        secret = {each.name for each in self.queries[self.query].parameters if OPENING in str(each.default)}
        return {name: value for name, value in self.parameters.items() if name not in secret}

    def read(self, name: str) -> Json:
        result = self.result if isinstance(self.result, dict) else {}
        return {**self.parameters, **result, "input": self.parameters, "result": self.result}[name]


def messages_for(event: Event, occasion: Occasion) -> list[Fields]:
    """An action for each recipient, if the event's condition holds."""
    body = (_xml_message if event.language == "xpath" else _json_message)(event, occasion)
    if body is None:
        return []
    if (size := len(body.encode())) > MAX_MESSAGE_BYTES:
        cause = f"the message of the event {event.name} takes {size:,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"
        raise Fault("resultTooLarge", cause)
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
    message = {
        "service": occasion.service,
        "operation": occasion.query,
        "event": event.name,
        "time": to_iso(occasion.now),
        "input": occasion.sent_parameters,
        **({"result": occasion.result} if event.on == "output" else {}),
    }
    return orjson.dumps(message, option=orjson.OPT_INDENT_2).decode()


def _xml_message(event: Event, occasion: Occasion) -> str | None:
    try:
        if event.on == "input":
            content = fields_as_xml(occasion.query, occasion.sent_parameters)
            tested = fields_as_xml(occasion.query, occasion.parameters)
        else:
            content = result_as_xml(occasion.queries, occasion.query, occasion.result, is_exact=False)
            # XPath 1.0 gives a name without a prefix no namespace, but whoever wrote it meant the result's.
            tested = content if "namespace-uri" in event.when else _without_namespaces(content)
        if not tested.xpath(f"boolean({event.when})"):
            return None
    except (ValueError, etree.XPathError) as error:
        raise Fault("expressionFailed", f"the event trigger {event.name}: {error}") from None
    about = {"service-name": occasion.service, "query-id": occasion.query, "time": to_iso(occasion.now)}
    message = fields_as_xml("data-services-event", about)
    etree.SubElement(message, "content").append(content)
    return etree.tostring(message, encoding="unicode", pretty_print=True)


def _without_namespaces(document: Element) -> Element:
    copy = deepcopy(document)
    for element in copy.iter():
        element.tag = local_name(element)
    return copy
