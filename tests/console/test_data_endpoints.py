"""A `.dbs` service, called as WSO2's clients call it."""

import pytest
import requests
import zeep
from lxml import etree

from kickoff.console import create_app
from tests.support.api import with_token
from tests.support.bpel import envelope, outline
from tests.support.databases import sql
from tests.support.needs import outside_suite
from tests.support.server import PASSWORD, Server

STAFF = """<data name="Staff" serviceNamespace="urn:staff" enableBatchRequests="true">
  <config><property name="url">URL</property></config>
  <query id="people"><sql>select * from people where id in (:id) order by id</sql>
    <param name="id" sqlType="INTEGER" paramType="ARRAY"/>
    <result element="Entries" rowName="Entry"><attribute name="id" column="id" xsdType="xs:int"/>
      <element name="name" column="name"/>
      <call-query href="team"><with-param name="boss" column="id"/></call-query>
      <element name="born" column="born" xsdType="xs:date" namespace="urn:dates"/></result></query>
  <query id="team"><sql>select id, name from people where boss = :boss</sql><param name="boss" sqlType="INTEGER"/>
    <result outputType="json">{"Team": {"Member": [{"name": "$name", "@team": "$boss->id"}]}}</result></query>
  <query id="me"><sql>select :user as user, 2 as n</sql><param name="user" defaultValue="#{USERNAME}"/>
    <result element="Entries" rowName="Entry"><element name="user" column="user"/></result></query>
  <query id="add"><sql>insert into people (id, name) values (:id, :name)</sql>
    <param name="id" sqlType="INTEGER"/><param name="name" sqlType="STRING" defaultValue="new"/></query>
  <operation name="find"><call-query href="people"><with-param name="id" query-param="number"/></call-query></operation>
  <operation name="me"><call-query href="me"/></operation>
  <operation name="add" returnRequestStatus="true">ADD</operation>
  <resource method="GET" path="people/{id}"><call-query href="people"/></resource>
  <resource method="POST" path="/people">ADD</resource>
</data>""".replace("ADD", '<call-query href="add"><with-param name="name" query-param="name"/></call-query>')
SERVICE = "/services/Staff"
JSON = {"Accept": "Application/json"}


@pytest.fixture
def people(tmp_path):
    """The URL of the service's data. Its file is in `definitions`."""
    url = f"sqlite:///{tmp_path}/staff.db"
    sql(url, "create table people (id integer primary key, name text, boss integer, born date)")
    sql(url, "insert into people values (1, 'Añn <&>', null, '1980-02-03'), (2, 'Bo', 1, null)")
    (tmp_path / "definitions").mkdir()
    (tmp_path / "definitions" / "Staff.dbs").write_text(STAFF.replace("URL", url))
    return url


@pytest.fixture
def app(timeline, people, tmp_path):
    assert not timeline.engine.definitions.deploy([tmp_path / "definitions"]).errors
    yield create_app(timeline.engine, pages=False)
    timeline.engine.data_services.close()


@pytest.fixture
def client(app):
    return with_token(app, "operator")


def added(url):
    return sql(url, "select id, name from people where id > 2")


def test_zeep_calls_a_service_given_only_its_wsdl(people, tmp_path):
    with Server(f"sqlite:///{tmp_path}/k.db", tmp_path, "--definitions", "definitions") as server:
        session = requests.Session()
        session.auth = ("admin", PASSWORD)
        client = zeep.Client(f"{server.url}{SERVICE}?wsdl", transport=zeep.Transport(session=session))
        for port in ("SOAP11Endpoint", "SOAP12Endpoint"):
            ann, bo = client.bind("Staff", port).find(number=[1, 2])
            assert (ann.id, ann.name, str(ann.born), bo.born) == (1, "Añn <&>", "1980-02-03", None)
            assert [member.name for member in ann.Team.Member] == ["Bo"]
        assert client.service.me()[0].user == "admin"
        assert client.service.add(id=3) == "SUCCESSFUL"
        assert client.service.add_batch_req([{"id": 4, "name": zeep.xsd.Nil}, {"id": 5, "name": ""}]) == "SUCCESSFUL"
        assert client.service["_postpeople"](id=6) is None
        with pytest.raises(zeep.exceptions.Fault, match="UNIQUE") as raised:
            client.service.add_batch_req([{"id": 7}, {"id": 3}])
        assert etree.QName(raised.value.detail[0]).localname == "DataServiceFault"
    assert added(people) == [(3, "new"), (4, None), (5, ""), (6, "new")]


def test_a_resource_answers_in_xml_or_json(client):
    reply = client.get(f"{SERVICE}.HTTPEndpoint/people/1?_=1700000000")
    assert reply.mimetype == "application/xml"
    assert reply.text == (
        '<Entries xmlns="urn:staff"><Entry id="1"><name>Añn &lt;&amp;&gt;</name>'
        '<Team xmlns="urn:staff/team"><Member><name>Bo</name><Team/></Member></Team>'
        '<born xmlns="urn:dates">1980-02-03</born></Entry></Entries>'
    )
    bo = {"@id": 2, "name": "Bo", "born": None, "Team": {"Member": []}}
    assert client.get(f"{SERVICE}/people/2", headers=JSON).json == {"Entries": {"Entry": [bo]}}
    assert len(client.get(f"{SERVICE}/find?number=1&number=2", headers=JSON).json["Entries"]["Entry"]) == 2


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("people", {"data": {"id": "3", "name": "Cé"}}),
        ("people", {"json": {"_postpeople": {"id": 3, "name": "Cé", "unknown": 1}}}),
        ("people", {"data": '\ufeff{"id": 3, "name": "Cé"}', "content_type": "application/json; charset=UTF-8"}),
        ("people?id=3", {"json": {"name": "Cé"}}),
        ("people_batch_req", {"json": {"_post_people_batch_req": {"_post_people": [{"id": 3, "name": "Cé"}]}}}),
        ("people", {"data": "<_postpeople><id>3</id><name>Cé</name></_postpeople>", "content_type": "text/xml"}),
        (
            "people",
            {
                "data": "<all xmlns='urn:x'><one><id>3</id><name>Cé</name></one></all>".encode("latin-1"),
                "content_type": "application/xml; charset=ISO-8859-1",
            },
        ),
        ("", {"data": envelope("<_post_people><id>3</id><name>Cé</name></_post_people>"), "content_type": "text/xml"}),
    ],
)
def test_each_kind_of_body_is_taken(client, people, path, body):
    reply = client.post(f"{SERVICE}/{path}", **body)
    assert (reply.status_code, reply.data, added(people)) == (202, b"", [(3, "Cé")])


def test_the_status_of_a_request_is_returned(client):
    assert client.post(f"{SERVICE}/add", json={"add": {"id": 3}}).json == {"REQUEST_STATUS": "SUCCESSFUL"}
    status = '<REQUEST_STATUS xmlns="http://ws.wso2.org/dataservice">SUCCESSFUL</REQUEST_STATUS>'
    assert client.post(f"{SERVICE}/add", data={"id": 4}).text == status


def test_the_rows_of_a_batch_come_in_one_wrapper(client):
    reply = client.post(f"{SERVICE}/find", json=[{"number": 2}, {"number": 1}])
    assert [entry["@id"] for entry in reply.json["Entries"]["Entry"]] == [2, 1]


def test_a_client_cannot_say_who_it_is(client):
    called = client.post(SERVICE, data=envelope("<me><user>boss</user></me>"), content_type="text/xml")
    by_action = client.post(SERVICE, data=envelope(""), headers={"SOAPAction": '"urn:me"'})
    assert outline(called.data) == outline(by_action.data)
    assert "user(" in outline(called.data)
    assert "boss" not in called.text


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "told"),
    [
        ("GET", "people/one", {}, 400, "id: 'one' should be a whole number"),
        ("GET", "nobody", {}, 404, "Staff has no resource or operation 'nobody'"),
        ("DELETE", "people", {}, 405, "'people' takes POST"),
        ("POST", "people", {"json": {"name": "Cy"}}, 400, "id: is required"),
        ("POST", "people", {"json": {"id": 1}}, 500, "UNIQUE"),
        ("POST", "people", {"json": [3]}, 400, "expected a mapping"),
        ("POST", "people", {"data": "<a>", "content_type": "application/xml"}, 400, "malformed XML"),
        ("POST", "people", {"data": "3", "content_type": "text/plain"}, 415, "XML, JSON or a form"),
    ],
)
def test_a_fault_says_why(client, people, method, path, body, status, told):
    as_xml, as_json = (
        client.open(f"{SERVICE}/{path}", method=method, headers=h, **body) for h in ({"Accept": "text/xml"}, JSON)
    )
    assert (as_xml.status_code, as_json.status_code, added(people)) == (status, status, [])
    assert told in as_json.json["Fault"]["faultstring"]
    assert told in etree.fromstring(as_xml.data).findtext("faultstring")


@pytest.mark.parametrize(
    ("body", "action", "told"),
    [("<fnd/>", "", "no operation 'fnd'; did you mean 'find'"), ("<me/>", "urn:add", "more than one operation")],
)
def test_a_soap_request_must_name_one_operation(client, body, action, told):
    reply = client.post(SERVICE, data=envelope(body), headers={"SOAPAction": action}, content_type="text/xml")
    assert (reply.status_code, told in etree.fromstring(reply.data).findtext(".//faultstring")) == (500, True)


def test_text_that_xml_cannot_carry_is_not_changed(client, people):
    sql(people, "update people set name = char(7) where id = 2")
    assert "holds U+0007" in client.get(f"{SERVICE}/people/2").text
    assert client.get(f"{SERVICE}/people/2", headers=JSON).json["Entries"]["Entry"][0]["name"] == "\a"


def test_only_an_operator_may_call_or_look(app, people):
    for client, status in ((app.test_client(), 401), (with_token(app, "viewer"), 403)):
        for path in ("?wsdl", "/people/1", "/add?id=3"):
            assert client.get(SERVICE + path).status_code == status
    assert added(people) == []


def test_the_wsdl_of_each_outside_service_is_sound(timeline, client, tmp_path):
    folder = outside_suite("wso2") / "dbs"
    timeline.engine.definitions.deploy([folder])
    for service in timeline.engine.data_services.list():
        (path := tmp_path / "service.wsdl").write_bytes(client.get(f"/services/{service.name}?wsdl").data)
        binding = next(iter(zeep.Client(str(path)).wsdl.bindings.values()))
        assert binding.all().keys() >= {each.name for each in service.operations}
