"""The one way in which Kickoff parses XML: bounded, with no entities and no network."""

import re

from lxml import etree

from kickoff.model.errors import InvalidInput

Element = etree._Element

MAX_XML_BYTES = 4 * 1024 * 1024

_DECLARATION = re.compile(r"\A\s*<\?xml [^>]*>")


def parse_xml(content: bytes, *, file: str | None = None) -> Element:
    """Comments and processing instructions are dropped. libxml2 itself refuses more than 256 levels."""
    if len(content) > MAX_XML_BYTES:
        raise InvalidInput(f"the XML takes {len(content):,} bytes; the limit is {MAX_XML_BYTES:,}", file=file)
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content.lstrip(b" \t\r\n") if b"<?xml" in content[:200] else content, parser)
    except etree.XMLSyntaxError as error:
        cause = re.sub(r",? (use|try) XML_PARSE_HUGE( option)?\s*", "", error.msg)  # which no user can set
        raise InvalidInput(f"malformed XML: {cause}", file=file, line=error.lineno) from None
    dtd = root.getroottree().docinfo.internalDTD
    if dtd is not None and (dtd.entities() or next(root.iter(etree.Entity), None) is not None):  # type: ignore[union-attr]
        raise InvalidInput("XML entities are not resolved; write their text in place", file=file)
    return root


def parse_text(text: str) -> Element:
    """What has been decoded already, whatever its XML declaration says."""
    return parse_xml(_DECLARATION.sub("", text).encode())


def local_name(element: Element) -> str:
    return etree.QName(element).localname
