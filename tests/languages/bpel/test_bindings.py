"""The rpc style and SOAP 1.2, served and called."""

import pytest
import requests
import zeep

from kickoff.activities.soap.envelope import SOAP_11, SOAP_12, read_envelope, write_envelope, write_fault
from kickoff.console import create_app
from kickoff.languages.bpel.names import BPEL_2
from tests.support.api import with_token
from tests.support.bpel import copy, outline
from tests.support.server import PASSWORD, Server

WSDL = """<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:m="urn:maths" targetNamespace="urn:maths"
    xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:soap="{soap}" xmlns:p="urn:links">
  <types><xs:schema targetNamespace="urn:maths"><xs:element name="unit" type="xs:string"/></xs:schema></types>
  <message name="Terms">
    <part name="a" type="xs:int"/><part name="b" type="xs:int"/><part name="in" element="m:unit"/>
  </message>
  <message name="Sum"><part name="sum" type="xs:int"/><part name="in" element="m:unit"/></message>
  <message name="Why"><part name="why" type="xs:string"/></message>
  <portType name="Maths"><operation name="add">
    <input message="m:Terms"/><output message="m:Sum"/>
    <fault name="tooSmall" message="m:Why"/><fault name="tooLarge" message="m:Why"/>
  </operation></portType>
  {binding}
  <p:partnerLinkType name="Maths"><p:role name="adder" portType="m:Maths"/></p:partnerLinkType>
</definitions>"""
BINDING = """<binding name="Rpc" type="m:Maths"><soap:binding style="rpc"/><operation name="add">
    <soap:operation soapAction="urn:add"/>
    <input><soap:body use="literal" namespace="urn:calls"/></input><output><soap:body use="literal"/></output>
  </operation></binding>
  <service name="Sums"><port name="Main" binding="m:Rpc"><soap:address location="{address}"/></port></service>"""
ADD = copy("$terms.a + $terms.b", "$sum.sum") + copy("$terms.in", "$sum.in")
ASK = '<invoke partnerLink="other" operation="add" inputVariable="terms" outputVariable="sum"/>'
UNIT = '<m:unit xmlns:m="urn:maths">kg</m:unit>'
TERMS = f"<a>2</a><b>3</b><in>{UNIT}</in>"


def write_adder(folder, steps=ADD, version=SOAP_11, address="", binding=BINDING, name="Adder"):
    folder.mkdir(exist_ok=True)
    text = WSDL.format(soap=version.wsdl_namespace, binding=binding.format(address=address))
    (folder / "maths.wsdl").write_text(text)
    (folder / f"{name}.bpel").write_text(f"""<process name="{name}" xmlns="{BPEL_2}" xmlns:m="urn:maths">
      <import location="maths.wsdl"/>
      <partnerLinks>
        <partnerLink name="client" partnerLinkType="m:Maths" myRole="adder"/>
        <partnerLink name="other" partnerLinkType="m:Maths" partnerRole="adder"/>
      </partnerLinks>
      <variables><variable name="terms" messageType="m:Terms"/><variable name="sum" messageType="m:Sum"/></variables>
      <sequence>
        <receive partnerLink="client" operation="add" variable="terms" createInstance="yes"/>{steps}
        <reply partnerLink="client" operation="add" variable="sum"/>
      </sequence></process>""")
    return folder


def add(shop):
    ticket = shop.engine.messages.send("Adder", "add", {"a": 2, "b": 3, "in": "kg"}).ticket
    shop.timeline.settle()
    return shop.engine.messages.reply(ticket, timeout=0)["sum"]


def test_rpc_processes_are_called_as_their_wsdl_says(tmp_path):
    folder = tmp_path / "definitions"
    folder.mkdir()
    write_adder(folder / "old", name="Old")
    write_adder(folder / "new", name="New", version=SOAP_12)
    write_adder(folder / "unbound", name="Unbound", binding="")
    with Server(f"sqlite:///{tmp_path}/k.db", tmp_path, "--definitions", folder) as server:
        session = requests.Session()
        session.auth = ("admin", PASSWORD)
        for name in ("Old", "New", "Unbound"):
            client = zeep.Client(f"{server.url}/services/{name}?wsdl", transport=zeep.Transport(session=session))
            reply = client.service.add(2, 3, "kg")
            assert (reply.sum, reply.unit) == (5, "kg")

        def post(name, body, version=SOAP_11):
            reply = session.post(f"{server.url}/services/{name}", write_envelope([body], version=version))
            assert (reply.headers["Content-Type"], read_envelope(reply.text).version) == (version.media_type, version)
            return outline(reply.content)

        wrapped = "Envelope(Body(addResponse(!sum(5) !in(unit(kg)))))"
        assert post("Old", f"<add>{TERMS}</add>") == post("Old", f"<add>{TERMS}</add>", SOAP_12) == wrapped
        assert post("Unbound", f"<a>2</a><b>3</b>{UNIT}") == "Envelope(Body(!sum(5) unit(kg)))"


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("<add><a>2</a></add>", "expected the element b"),
        (f'<add><a href="#1"/><b>3</b>{UNIT}</add><multiRef id="1">2</multiRef>', "the references of SOAP encoding"),
        (TERMS, "Adder has no operation that takes <a>"),
    ],
)
def test_a_bad_soap_12_request_is_the_senders_fault(shop, tmp_path, body, told):
    shop.engine.definitions.deploy(write_adder(tmp_path / "adder"))
    client = with_token(create_app(shop.engine, pages=False), "operator")
    reply = client.post("/services/Adder", data=write_envelope([body], version=SOAP_12))
    assert reply.status_code == 400
    assert "Code(Value(soap:Sender))" in outline(reply.data)
    assert told in outline(reply.data)


@pytest.mark.parametrize(
    ("version", "header", "action"),
    [(SOAP_11, "SOAPAction", '"urn:add"'), (SOAP_12, "Content-Type", f'{SOAP_12.media_type}; action="urn:add"')],
)
def test_an_rpc_partner_is_called_in_its_version(shop, tmp_path, web, version, header, action):
    reply = write_envelope([f"<done><sum>9</sum><in>{UNIT}</in></done>"], version=version)
    web.respond = lambda _: (200, {}, reply.encode())
    shop.engine.definitions.deploy(write_adder(tmp_path / "adder", ASK, version, web.url))
    assert add(shop) == "9"
    [request] = web.requests
    sent = read_envelope(request.body)
    assert (sent.version, sent.body[0].tag, request.headers[header]) == (version, "{urn:calls}add", action)
    assert outline(request.body) == "Envelope(Body(add(!a(2) !b(3) !in(unit(kg)))))"


@pytest.mark.parametrize("version", [SOAP_11, SOAP_12])
def test_faults_with_one_message_are_told_apart_by_name(shop, tmp_path, web, version):
    fault = write_fault("Server", "{urn:maths}tooLarge", ["<why>41</why>"], version)
    web.respond = lambda _: (500, {}, fault.encode())
    handler = f"<sequence>{ADD}{copy('$fault.why', '$sum.sum')}</sequence>"
    catch = f'<catch faultName="m:tooLarge" faultVariable="fault" faultMessageType="m:Why">{handler}</catch>'
    shop.engine.definitions.deploy(
        write_adder(tmp_path / "adder", ASK.replace("/>", f">{catch}</invoke>"), version, web.url)
    )
    assert add(shop) == "41"
