"""Small BPEL processes around one WSDL, and a way to call them."""

from lxml import etree

from kickoff.languages.bpel.names import BPEL_1, BPEL_2, BPELX, ORA, XP20

SCHEMA = """<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:s="urn:shop" targetNamespace="urn:shop"
    elementFormDefault="qualified">
  <xs:simpleType name="Count">
    <xs:restriction base="xs:int"><xs:minInclusive value="1"/></xs:restriction>
  </xs:simpleType>
  <xs:complexType name="Line">
    <xs:sequence><xs:element name="item" type="xs:string"/><xs:element name="count" type="s:Count"/></xs:sequence>
  </xs:complexType>
  <xs:element name="order"><xs:complexType>
    <xs:sequence>
      <xs:element name="id" type="xs:long"/>
      <xs:element name="due" type="xs:dateTime" minOccurs="0"/>
      <xs:element name="note" type="xs:string" minOccurs="0" form="unqualified"/>
      <xs:element name="line" type="s:Line" minOccurs="0" maxOccurs="unbounded"/>
    </xs:sequence>
    <xs:attribute name="rush" type="xs:boolean"/>
  </xs:complexType></xs:element>
  <xs:element name="notice"><xs:complexType><xs:sequence>
    <xs:element name="id" type="xs:long"/>
  </xs:sequence></xs:complexType></xs:element>
  <xs:element name="answer"/>
  <xs:element name="shortAnswer" substitutionGroup="s:answer"/>
  <xs:element name="excuse" type="xs:string"/>
</xs:schema>"""

WSDL = """<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:s="urn:shop" targetNamespace="urn:shop"
    xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/"
    xmlns:p="http://docs.oasis-open.org/wsbpel/2.0/plnktype" xmlns:v="http://docs.oasis-open.org/wsbpel/2.0/varprop">
  <types><xs:schema><xs:import namespace="urn:shop" schemaLocation="types/shop.xsd"/></xs:schema></types>
  <message name="Order"><part name="body" element="s:order"/></message>
  <message name="Notice"><part name="body" element="s:notice"/></message>
  <message name="Answer"><part name="body" element="s:answer"/></message>
  <message name="Excuse"><part name="body" element="s:excuse"/></message>
  <message name="Nothing"/>
  <portType name="Shop">
    <operation name="buy">
      <input message="s:Order"/><output message="s:Answer"/><fault name="soldOut" message="s:Excuse"/>
    </operation>
    <operation name="tell"><input message="s:Notice"/></operation>
    <operation name="ping"><input message="s:Nothing"/></operation>
  </portType>
  <portType name="Buyer"><operation name="done"><input message="s:Answer"/></operation></portType>
  <binding name="ShopSoap" type="s:Shop">
    <soap:binding style="document" transport="http://schemas.xmlsoap.org/soap/http"/>
    <operation name="buy"><soap:operation soapAction="urn:buy"/></operation>
  </binding>
  <service name="Shops"><port name="First" binding="s:ShopSoap"><soap:address location="ADDRESS"/></port></service>
  <p:partnerLinkType name="Trade">
    <p:role name="shop" portType="s:Shop"/><p:role name="buyer" portType="s:Buyer"/>
  </p:partnerLinkType>
  <v:property name="id" type="xs:long"/>
  <v:propertyAlias propertyName="s:id" messageType="s:Order" part="body"><v:query>s:id</v:query></v:propertyAlias>
  <v:propertyAlias propertyName="s:id" messageType="s:Notice" part="body" query="/s:notice/s:id"/>
</definitions>"""

BUY = '<receive partnerLink="client" operation="buy" variable="in" createInstance="yes"/>'
TELL = '<receive partnerLink="client" operation="tell" variable="notice" createInstance="yes"/>'
REPLY = '<reply partnerLink="client" operation="buy" variable="out"/>'
INVOKE = '<invoke partnerLink="supplier" operation="buy" inputVariable="in" outputVariable="out"/>'
BODY_LINE = 3

_ORACLE = f'xmlns:bpelx="{BPELX}" xmlns:ora="{ORA}" xmlns:xp20="{XP20}"'
_VARIABLES = {"in": "Order", "notice": "Notice", "out": "Answer", "excuse": "Excuse"}


def write_process(folder, body, *, name="P", variables="", head="", version=2, oracle=False, address="ADDRESS"):
    """`body` is the content of its sequence, and begins on `BODY_LINE`."""
    (folder / "types").mkdir(parents=True, exist_ok=True)
    (folder / "types" / "shop.xsd").write_text(SCHEMA)
    (folder / "shop.wsdl").write_text(WSDL.replace("ADDRESS", address))
    namespace = BPEL_2 if version == 2 else BPEL_1
    prefixes = f'xmlns="{namespace}" xmlns:b="{namespace}" xmlns:s="urn:shop" {_ORACLE if oracle else ""}'
    imports = '<import namespace="urn:shop" location="shop.wsdl"/>' if version == 2 else ""
    links = (
        '<partnerLink name="client" partnerLinkType="s:Trade" myRole="shop" partnerRole="buyer"/>'
        '<partnerLink name="supplier" partnerLinkType="s:Trade" partnerRole="shop" myRole="buyer"/>'
    )
    variables = "".join(f'<variable name="{n}" messageType="s:{t}"/>' for n, t in _VARIABLES.items()) + variables
    path = folder / f"{name}.bpel"
    path.write_text(
        f'<process name="{name}" {prefixes} xmlns:xs="http://www.w3.org/2001/XMLSchema">{imports}\n'
        f"<partnerLinks>{links}</partnerLinks><variables>{variables}</variables>{head}<sequence>\n"
        f"{body}</sequence></process>"
    )
    return path


def write_suitcase(folder, process="P", **properties):
    """Oracle's descriptor, with these properties for the partner link `supplier`."""
    written = "".join(f'<property name="{name}">{value}</property>' for name, value in properties.items())
    binding = (
        f'<partnerLinkBindings><partnerLinkBinding name="supplier">{written}</partnerLinkBinding></partnerLinkBindings>'
    )
    (folder / "bpel.xml").write_text(
        f'<BPELSuitcase>\n<BPELProcess id="{process}">{binding}</BPELProcess></BPELSuitcase>'
    )


def copy(source, target="$out.body", options=""):
    """An assign of one copy. Each end is an expression, or else a whole element."""
    source = source if source.startswith("<from") else f"<from>{source}</from>"
    target = target if target.startswith("<to") else f"<to>{target}</to>"
    return f"<assign><copy {options}>{source}{target}</copy></assign>"


def outline(text):
    """An element in short, whatever its prefixes: `answer(id(7) line@rush=true)`. `!` marks one with no namespace."""

    def tell(element):
        name = etree.QName(element)
        attributes = "".join(f"@{key}={value}" for key, value in element.items())
        content = " ".join(filter(None, [(element.text or "").strip(), *map(tell, element)]))
        return f"{'' if name.namespace else '!'}{name.localname}{attributes}" + (f"({content})" if content else "")

    return tell(etree.fromstring(text))


def envelope(body, header=""):
    namespaces = 'xmlns:e="http://schemas.xmlsoap.org/soap/envelope/" xmlns:s="urn:shop"'
    return f"<e:Envelope {namespaces}><e:Header>{header}</e:Header><e:Body>{body}</e:Body></e:Envelope>".encode()


class Shop:
    """Deploys processes on a timeline, and calls them."""

    def __init__(self, timeline, folder):
        self.timeline, self.engine, self.folder = timeline, timeline.engine, folder

    def deploy(self, body, **options):
        report = self.engine.definitions.deploy(write_process(self.folder, body, **options))
        assert not report.errors, report.errors

    def buy(self, order=None, process="P"):
        ticket = self.engine.messages.send(process, "buy", order or {"id": 7}).ticket
        self.timeline.settle()
        return outline(self.engine.messages.reply(ticket, timeout=0)["body"])

    def answer(self, steps, order=None, **options):
        """What a process replies that takes an order and then does `steps`."""
        self.deploy(BUY + steps + REPLY, **options)
        return self.buy(order)
