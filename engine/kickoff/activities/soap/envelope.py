"""SOAP 1.1 and 1.2 envelopes."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from xml.sax.saxutils import escape

from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.xml import Element, local_name, parse_text, parse_xml

ADDRESSING = "http://www.w3.org/2005/08/addressing"
MAX_ENVELOPE_BYTES = 900_000

NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class Version:
    number: str
    namespace: str
    media_type: str
    wsdl_namespace: str
    """That of the elements that bind a port type to it."""


SOAP_11 = Version(
    "1.1",
    "http://schemas.xmlsoap.org/soap/envelope/",
    "text/xml; charset=utf-8",
    "http://schemas.xmlsoap.org/wsdl/soap/",
)
SOAP_12 = Version(
    "1.2",
    "http://www.w3.org/2003/05/soap-envelope",
    "application/soap+xml; charset=utf-8",
    "http://schemas.xmlsoap.org/wsdl/soap12/",
)
VERSIONS = (SOAP_11, SOAP_12)

_BY_ENVELOPE = {f"{{{version.namespace}}}Envelope": version for version in VERSIONS}
_ADDRESSING = ("Action", "To", "From", "MessageID", "RelatesTo", "ReplyTo", "FaultTo")
_CODES_IN_12 = {"Client": "Sender", "Server": "Receiver"}


class WrongVersion(InvalidInput):
    """The envelope is neither SOAP 1.1's nor 1.2's."""


class NotUnderstood(InvalidInput):
    """A header that must be understood is not."""


@dataclass(frozen=True)
class Envelope:
    headers: list[Element]
    body: list[Element]
    version: Version

    @property
    def fault(self) -> Element | None:
        return self.body[0] if self.body and self.body[0].tag == f"{{{self.version.namespace}}}Fault" else None

    def check_headers(self, understood: Collection[str] = ()) -> None:
        """Refuse a header that may not be passed over, unless it is one of these or of WS-Addressing."""
        own, role = f"{{{self.version.namespace}}}", "actor" if self.version is SOAP_11 else "role"
        ours = (each for each in self.headers if each.get(own + role, "/next").endswith(("/next", "/ultimateReceiver")))
        for each in ours:
            if each.get(f"{own}mustUnderstand") in ("1", "true") and local_name(each) not in (
                *understood,
                *_ADDRESSING,
            ):
                raise NotUnderstood(f"the header {quoted(local_name(each))} is not supported")


def read_xml(content: bytes | str) -> Element:
    """Text is what has been decoded already, whatever its XML declaration says."""
    return parse_text(content) if isinstance(content, str) else parse_xml(content)


def read_envelope(content: bytes | str) -> Envelope:
    if len(content) > MAX_ENVELOPE_BYTES:
        raise InvalidInput(f"the message takes more than {MAX_ENVELOPE_BYTES:,} bytes")
    root = read_xml(content)
    version = _BY_ENVELOPE.get(root.tag)
    if version is None and local_name(root) == "Envelope":
        raise WrongVersion(f"the envelope's namespace should be {SOAP_11.namespace} or {SOAP_12.namespace}")
    if version is None or (body := root.find(f"{{{version.namespace}}}Body")) is None:
        raise InvalidInput(f"expected a SOAP <Envelope> with a <Body>, not this <{local_name(root)}>")
    return Envelope(root.findall(f"{{{version.namespace}}}Header/*"), [*body], version)


def write_envelope(body: Iterable[str], headers: Iterable[str] = (), version: Version = SOAP_11) -> str:
    """Both are given as the texts of elements."""
    header = "".join(headers)
    content = (header and f"<soap:Header>{header}</soap:Header>") + f"<soap:Body>{''.join(body)}</soap:Body>"
    return f'<soap:Envelope xmlns:soap="{version.namespace}">{content}</soap:Envelope>'


def write_fault(code: str, reason: str, detail: Iterable[str] = (), version: Version = SOAP_11) -> str:
    """`code` is SOAP 1.1's word for it."""
    text, details = escape(NOT_XML.sub("?", reason)), "".join(detail)
    if version is SOAP_11:
        content = f"<faultcode>soap:{code}</faultcode><faultstring>{text}</faultstring>"
        content += details and f"<detail>{details}</detail>"
    else:
        content = f"<soap:Code><soap:Value>soap:{_CODES_IN_12.get(code, code)}</soap:Value></soap:Code>"
        content += f'<soap:Reason><soap:Text xml:lang="en">{text}</soap:Text></soap:Reason>'
        content += details and f"<soap:Detail>{details}</soap:Detail>"
    return write_envelope([f"<soap:Fault>{content}</soap:Fault>"], version=version)
