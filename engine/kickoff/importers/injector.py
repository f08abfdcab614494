"""Synapse's MessageInjector, as a web task or as the start of a process."""

from collections.abc import Callable
from urllib.parse import quote, urlencode

from kickoff.interpreter.definition import Process
from kickoff.interpreter.inbound import start_input
from kickoff.model.contents import Contents
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.secrets import OPENING
from kickoff.model.values import Fields
from kickoff.model.xml import local_name, parse_xml

MESSAGE_INJECTOR = "org.apache.synapse.startup.tasks.MessageInjector"
XML = "$xml"

_ENVELOPES = {
    "soap11": "http://schemas.xmlsoap.org/soap/envelope/",
    "soap12": "http://www.w3.org/2003/05/soap-envelope",
}
_FORMATS = (*_ENVELOPES, "pox", "get")
_DEFAULT_FORMAT = "soap12"
_TARGETS = {"sequence": "sequenceName", "proxy": "proxyName"}

Warn = Callable[[str, str], None]


class _Lacking(Exception):
    """Synapse takes such a task, and fails at each run."""


def add_injection(contents: Contents, name: str, properties: Fields) -> None:
    def warn(property: str, cause: str) -> None:
        contents.warn(cause, "schedules", name, line=contents.line_of(("schedules", name, "input", property)))

    message = properties.pop("message", None)
    values = {property: value.strip() for property, value in properties.items() if isinstance(value, str)}
    for property in sorted(properties.keys() - values.keys()):
        warn(property, f"the property {property} is ignored, since it is XML and not a value")
    try:
        action, offered = _action(values, _xml(message), warn)
    except _Lacking as lack:
        contents.make_unrunnable(name, str(lack))
        return
    for property in values:
        warn(property, f"the property {property} has no effect here")
    contents.schedules[name] |= action
    if offered:
        contents.injections[name] = offered


def hand_over(contents: Contents, name: str, offered: Fields, process: Process | None) -> None:
    """Give a schedule as much of what it has to offer as its process, if that is known, can take."""
    fields, refusal = contents.schedules[name], None
    if process is None:
        fields["input"] = {"message": offered["message"]}
        return
    starts = [inbound for operation in process.operations.values() for inbound in operation.starts]
    for start in starts:  # in BPEL, the XML is the one part of a message that starts the process
        try:
            if start.accept:
                fields["input"] = start_input(start.operation, start.accept(offered["message"]))
                return
        except InvalidInput as error:
            refusal = refusal or error
    inputs = [parameter.name for parameter in process.parameters]
    if refusal and "message" not in inputs:
        contents.make_unrunnable(name, f"the process {process.name} cannot receive its message: {refusal}")
        return
    taken = {field: value for field, value in offered.items() if field in inputs or (starts and not inputs)}
    fields["input"] = taken or None
    if unused := [field for field in offered if field not in taken]:
        contents.warn(f"the process {process.name} has no input for: {', '.join(unused)}", "schedules", name)


def _xml(message: Fields | str | None) -> str | None:
    if isinstance(message, dict):
        return str(message[XML])
    if message and not message.startswith(OPENING):
        try:
            parse_xml(message.encode())
        except InvalidInput as error:
            raise _Lacking(f"its message is not XML: {error.cause}") from None
    return message


def _action(values: dict[str, str], message: str | None, warn: Warn) -> tuple[Fields, Fields | None]:
    """The action, and what to offer a process. It takes from `values` whatever it honours."""
    target, format = values.pop("injectTo", "main"), values.pop("format", _DEFAULT_FORMAT)
    for property, value in (
        ("injectTo", target),
        ("format", format),
        *((it, values.get(it)) for it in _TARGETS.values()),
    ):
        if value and value.startswith(OPENING):
            raise _Lacking(f"{property} cannot come from the environment; write its value in the file")
    if target.lower() not in ("main", *_TARGETS):
        warn("injectTo", f"injectTo {quoted(target)} is unknown, and counts as main")
    if format.lower() not in _FORMATS:
        warn("format", f"the format {quoted(format)} is ignored; it is none of {', '.join(_FORMATS)}")
    target, format = target.lower(), format.lower() if format.lower() in _FORMATS else _DEFAULT_FORMAT
    is_sent = target not in _TARGETS and bool(values.get("to"))
    if not message and not (is_sent and format == "get"):
        raise _Lacking("it has no message" + (", and there is no registry to read" if "registryKey" in values else ""))
    if is_sent:
        return _request(values.pop("to"), format, values.pop("soapAction", ""), message), None
    process = values.pop(_TARGETS[target], "") if target in _TARGETS else "main"
    if not process:
        raise _Lacking(f"injectTo {target} needs the property {_TARGETS[target]}")
    values.pop("sequential", None)  # a run always waits for its process
    offered = {property: value for property in ("to", "soapAction") if (value := values.pop(property, None))}
    return {"process": process}, {"message": message, **offered}


def _request(to: str, format: str, action: str, message: str | None) -> Fields:
    if not to.lower().startswith(("http://", "https://", OPENING)):
        raise _Lacking(f"it sends to {quoted(to)}, and only http and https addresses can be reached")
    if format == "get":
        query = _query(message) if message else ""
        return {"url": f"{to}{'&' if '?' in to else '?'}{query}" if query else to}
    if format == "soap12":
        headers = {"Content-Type": "application/soap+xml; charset=UTF-8" + (action and f'; action="{action}"')}
    elif format == "soap11":
        headers = {"Content-Type": "text/xml; charset=UTF-8", "SOAPAction": f'"{action}"'}
    else:
        headers = {"Content-Type": "application/xml; charset=UTF-8", **({"SOAPAction": action} if action else {})}
    if format in _ENVELOPES:
        body = f"<soapenv:Body>{message}</soapenv:Body>"
        message = f'<soapenv:Envelope xmlns:soapenv="{_ENVELOPES[format]}">{body}</soapenv:Envelope>'
    return {"url": to, "method": "POST", "headers": headers, "body": message}


def _query(message: str) -> str:
    """Each innermost element of the message is a parameter."""
    if message.startswith(OPENING):
        raise _Lacking("the message of a GET cannot come from the environment")
    leaves = [it for it in parse_xml(message.encode()).iterdescendants() if not len(it)]
    return urlencode([(local_name(leaf), (leaf.text or "").strip()) for leaf in leaves], quote_via=quote)
