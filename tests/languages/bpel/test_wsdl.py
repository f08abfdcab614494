"""WSDL and schemas that are spread over files, with parts that are declared by types and carried in headers."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
import zeep

from kickoff.activities.soap.envelope import SOAP_11
from kickoff.console import create_app
from kickoff.languages.bpel.names import BPEL_2, WSDL, XSD
from tests.support.api import with_token
from tests.support.bpel import copy, outline
from tests.support.needs import ROOT

SOAP = SOAP_11.wsdl_namespace

PREFIXES = f'xmlns:xs="{XSD}" xmlns:soap="{SOAP}" xmlns:d="urn:desk" xmlns:m="urn:messages" xmlns:t="urn:types"'
FILES = {
    "parts/no namespace.xsd": f"""<xs:schema xmlns:xs="{XSD}">
        <xs:group name="Named"><xs:sequence><xs:element name="name" type="xs:string"/></xs:sequence></xs:group>
        <xs:complexType name="Person"><xs:sequence><xs:group ref="Named"/></xs:sequence></xs:complexType>
        </xs:schema>""",
    "parts/messages.wsdl": f"""<w:definitions xmlns:w="{WSDL}" {PREFIXES} targetNamespace="urn:messages"><w:types>
        <xs:schema targetNamespace="urn:types"><xs:include schemaLocation="no%20namespace.xsd"/>
          <xs:element name="key" type="xs:string"/></xs:schema>
        <xs:schema targetNamespace="urn:desk"><xs:import namespace="urn:types"/>
          <xs:element name="guest"><xs:complexType><xs:complexContent><xs:extension base="t:Person">
            <xs:sequence><xs:choice>
              <xs:element name="room" type="xs:int"/><xs:element name="suite" type="xs:int"/></xs:choice></xs:sequence>
          </xs:extension></xs:complexContent></xs:complexType></xs:element></xs:schema></w:types>
        <w:message name="In">
          <w:part name="guest" element="d:guest"/><w:part name="nights" type="xs:int"/>
          <w:part name="key" element="t:key"/>
        </w:message></w:definitions>""",
    "desk.wsdl": f"""<definitions xmlns="{WSDL}" {PREFIXES} targetNamespace="urn:desk">
        <import namespace="urn:messages" location="parts/messages.wsdl"/>
        <portType name="Desk"><operation name="arrive"><input message="m:In"/></operation></portType>
        <binding name="B" type="d:Desk"><soap:binding/><operation name="arrive">
          <input><soap:header message="m:In" part="key"/></input></operation></binding>
        <service name="S"><port name="P" binding="d:B"><soap:address location="ADDRESS"/></port></service>
        <partnerLinkType xmlns="urn:links" name="L"><role name="desk" portType="d:Desk"/></partnerLinkType>
        </definitions>""",
    "Desk.bpel": f"""<process name="Desk" xmlns="{BPEL_2}" {PREFIXES}><import location="desk.wsdl"/>
        <partnerLinks><partnerLink name="front" partnerLinkType="d:L" myRole="desk"/>
          <partnerLink name="back" partnerLinkType="d:L" partnerRole="desk"/></partnerLinks>
        <variables><variable name="v" messageType="m:In"/></variables><sequence>
          <receive partnerLink="front" operation="arrive" variable="v" createInstance="yes"/>
          {copy("$v.nights + 1", "$v.nights")}<validate variables="v"/>
          <invoke partnerLink="back" operation="arrive" inputVariable="v"/></sequence></process>""",
}
PASSED_ON = "Envelope(Header(key(k)) Body(guest(!name(Ann) !room(4)) !nights(3)))"


class InProcess(zeep.Transport):
    """Has zeep talk to the console's application directly."""

    def __init__(self, engine):
        super().__init__()
        self.client = with_token(create_app(engine, pages=False), "operator")

    def load(self, url):
        return self.client.get(url).data

    def post(self, address, message, headers):
        reply = self.client.post(address, data=message, headers=headers)
        return SimpleNamespace(status_code=reply.status_code, content=reply.data, headers=reply.headers)


@pytest.fixture
def desk(shop, web):
    (shop.folder / "parts").mkdir()
    for name, text in FILES.items():
        (shop.folder / name).write_text(text.replace("ADDRESS", web.url))
    assert shop.engine.definitions.deploy(shop.folder).errors == []
    return shop


def test_zeep_follows_the_served_imports(desk, web):
    service = zeep.Client("http://localhost/services/Desk?wsdl", transport=InProcess(desk.engine)).service
    service.arrive(guest={"name": "Ann", "room": 4}, nights=2, _soapheaders={"key": "k"})
    desk.timeline.settle()
    assert outline(web.requests[0].body) == PASSED_ON


def test_the_parts_are_the_fields(desk, web):
    desk.engine.start("Desk", {"guest": '{"name": "Ann", "room": 4}', "nights": "2", "key": "k"})
    desk.timeline.settle()
    assert outline(web.requests[0].body) == PASSED_ON


def test_a_wsdl_with_no_binding_is_served_with_one(shop):
    shop.engine.definitions.deploy(ROOT / "definitions" / "oracle")
    service = zeep.Client("http://localhost/services/BpelKickoff?wsdl", transport=InProcess(shop.engine)).service
    service.initiate(startDate="2027-01-04T09:00:00Z", interval=timedelta(minutes=30))
    service.initiate(startDate="2027-01-04T09:00:00Z", interval=timedelta(0))
    shop.timeline.advance("PT10M")
    assert sorted(item.status for item in shop.engine.instances().items) == ["blocked", "waiting"]
