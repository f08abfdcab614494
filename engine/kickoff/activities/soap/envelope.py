"""SOAP 1.1 envelopes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from xml.sax.saxutils import escape

from kickoff.model.errors import InvalidInput
from kickoff.model.xml import Element, local_name, parse_xml

SOAP = "http://schemas.xmlsoap.org/soap/envelope/"
ADDRESSING = "http://www.w3.org/2005/08/addressing"
MEDIA_TYPE = "text/xml; charset=utf-8"
MAX_ENVELOPE_BYTES = 900_000

_DECLARATION = re.compile(r"\A\s*<\?xml [^>]*>")
NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class WrongVersion(InvalidInput):
    """The envelope is not SOAP 1.1's."""


@dataclass(frozen=True)
class Envelope:
    headers: list[Element]
    body: list[Element]

    @property
    def fault(self) -> Element | None:
        return self.body[0] if self.body and self.body[0].tag == f"{{{SOAP}}}Fault" else None


def read_envelope(content: bytes | str) -> Envelope:
    """Text is what has been decoded already, whatever its XML declaration says."""
    if len(content) > MAX_ENVELOPE_BYTES:
        raise InvalidInput(f"the message takes more than {MAX_ENVELOPE_BYTES:,} bytes")
    root = parse_xml(_DECLARATION.sub("", content).encode() if isinstance(content, str) else content)
    if local_name(root) == "Envelope" and root.tag != f"{{{SOAP}}}Envelope":
        raise WrongVersion(f"only SOAP 1.1 is supported, whose namespace is {SOAP}")
    body = root.find(f"{{{SOAP}}}Body")
    if local_name(root) != "Envelope" or body is None:
        raise InvalidInput(f"expected a SOAP <Envelope> with a <Body>, not this <{local_name(root)}>")
    return Envelope(root.findall(f"{{{SOAP}}}Header/*"), [*body])


def write_envelope(body: Iterable[str], headers: Iterable[str] = ()) -> str:
    """Both are given as the texts of elements."""
    header = "".join(headers)
    header = header and f"<soap:Header>{header}</soap:Header>"
    return f'<soap:Envelope xmlns:soap="{SOAP}">{header}<soap:Body>{"".join(body)}</soap:Body></soap:Envelope>'


def write_fault(code: str, reason: str, detail: Iterable[str] = ()) -> str:
    content = f"<faultcode>soap:{code}</faultcode><faultstring>{escape(NOT_XML.sub('?', reason))}</faultstring>"
    if details := "".join(detail):
        content += f"<detail>{details}</detail>"
    return write_envelope([f"<soap:Fault>{content}</soap:Fault>"])
