from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
import zeep

from kickoff.activities.soap.envelope import ADDRESSING, read_envelope
from kickoff.console import create_app, long_requests, soap
from tests.support.api import with_token
from tests.support.bpel import BUY, REPLY, TELL, copy, envelope, outline, write_process
from tests.support.needs import ROOT
from tests.support.server import PASSWORD, Server
from tests.support.web import eventually

ORDER = "<s:order><s:id>7</s:id></s:order>"
NOTICE = "<s:notice><s:id>7</s:id></s:notice>"


@pytest.fixture
def app(shop):
    return create_app(shop.engine, pages=False)


@pytest.fixture
def client(app):
    return with_token(app, "operator")


def test_zeep_calls_a_process_given_only_its_wsdl(tmp_path):
    refuse = copy("'no tea'", "$excuse.body") + REPLY.replace('"out"', '"excuse" faultName="s:soldOut"')
    total = copy("sum($in.body/s:line/s:count)") + REPLY
    choice = f"""<if><condition>$in.body/s:line</condition><sequence>{total}</sequence>
        <else><sequence>{refuse}</sequence></else></if>"""
    write_process(tmp_path / "definitions", BUY + choice)
    with Server(f"sqlite:///{tmp_path}/k.db", tmp_path, "--definitions", "definitions") as server:
        session = requests.Session()
        session.auth = ("admin", PASSWORD)
        service = zeep.Client(f"{server.url}/services/P?wsdl", transport=zeep.Transport(session=session)).service
        assert service.buy(id=1, line=[{"item": "tea", "count": 2}, {"item": "jam", "count": 30}]) == "32"
        with pytest.raises(zeep.exceptions.Fault, match="soldOut") as raised:
            service.buy(id=1)
        assert raised.value.detail.findtext("{urn:shop}excuse") == "no tea"


def test_a_one_way_message_is_stored_before_it_is_accepted(shop, client):
    shop.deploy(TELL)
    assert client.post("/services/P", data=envelope(NOTICE)).status_code == 202
    assert [item.process for item in shop.engine.instances().items] == ["P"]


def test_the_charset_of_the_header_counts(shop, client):
    shop.deploy(TELL)
    content = envelope(NOTICE.replace("7", "é")).decode().encode("latin-1")
    client.post("/services/P", data=content, content_type="text/xml; charset=ISO-8859-1")
    instance = shop.engine.instance(shop.engine.instances().items[0].id)
    assert outline(instance.input["message"]["body"]) == "notice(id(é))"


def test_only_an_operator_may_call_or_look(shop, app):
    shop.deploy(TELL)
    for client, status in ((app.test_client(), 401), (with_token(app, "viewer"), 403)):
        assert client.get("/services/P?wsdl").status_code == status
        assert client.post("/services/P", data=envelope(NOTICE)).status_code == status
    assert shop.engine.instances().items == []


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (b"{}", "Client) !faultstring(malformed XML"),
        (b"<notice/>", "Client) !faultstring(expected a SOAP <Envelope> with a <Body>"),
        (envelope(ORDER), "Client) !faultstring(P has no operation that takes <{urn:shop}order>"),
        (envelope("<a>" * 300 + "</a>" * 300), "Client) !faultstring(malformed XML: Excessive depth"),
        (envelope(" " * 1_000_000), "Client) !faultstring(the message takes more than 900,000 bytes"),
        (b'<!DOCTYPE e [<!ENTITY x "y">]>' + envelope(NOTICE), "Client) !faultstring(XML entities are not resolved"),
        (b'<Envelope xmlns="urn:soap-2"/>', "VersionMismatch)"),
        (envelope(NOTICE, '<s:signed e:mustUnderstand="1"/>'), "MustUnderstand)"),
    ],
    ids=["json", "bare", "operation", "deep", "large", "entity", "version", "header"],
)
def test_a_bad_request_gets_a_fault_and_starts_nothing(shop, client, content, told):
    shop.deploy(TELL)
    reply = client.post("/services/P", data=content)
    assert reply.status_code == 500
    assert told in outline(reply.data)
    assert shop.engine.instances().items == []


def test_only_the_files_that_the_wsdl_imports_are_served(shop, client):
    shop.deploy(TELL)
    assert client.get("/services/P?wsdl=types%2Fshop.xsd").status_code == 200
    for path in ("P?wsdl=P.bpel", "P?wsdl=..%2Fshop.wsdl", "Q?wsdl", "TimerKickoff?wsdl"):
        assert client.get(f"/services/{path}").status_code == 404


def test_an_operation_of_two_partner_links_is_told_apart_by_the_address(shop, client):
    link = '<partnerLinks><partnerLink name="staff" partnerLinkType="s:Trade" myRole="shop"/></partnerLinks>'
    branches = "".join(
        f'<onMessage partnerLink="{it}" operation="tell"><empty/></onMessage>' for it in ("client", "staff")
    )
    shop.deploy(f'<scope>{link}<pick createInstance="yes">{branches}</pick></scope>')
    assert "/services/P?partnerLink=staff" in client.get("/services/P?wsdl").text
    assert "the message fits client.tell, staff.tell" in client.post("/services/P", data=envelope(NOTICE)).text
    client.post("/services/P?partnerLink=staff", data=envelope(NOTICE))
    assert shop.engine.instance(shop.engine.instances().items[0].id).input["operation"] == "staff.tell"


def test_a_callback_over_http_names_the_request_that_it_answers(shop, client, web):
    ask = '<invoke partnerLink="supplier" operation="tell" inputVariable="notice"/>'
    shop.deploy(TELL + ask + '<receive partnerLink="supplier" operation="done" variable="out"/>', address=web.url)
    first, second = (shop.engine.messages.send("P", "tell", {"id": id}).instance for id in (1, 2))
    shop.timeline.settle()
    request = next(read_envelope(each.body) for each in web.requests if "id(2)" in outline(each.body))
    assert "needs the header RelatesTo" in client.post("/services/P", data=envelope("<s:answer/>")).text
    client.post("/services/P", data=envelope("<s:answer/>", f"<RelatesTo>{request.headers[0].text}</RelatesTo>"))
    shop.timeline.settle()
    assert [shop.engine.instance(id).status for id in (first, second)] == ["waiting", "completed"]


def test_waiting_callers_are_capped(shop, monkeypatch):
    monkeypatch.setitem(long_requests.LIMITS, "soap", 2)
    shop.deploy(BUY + copy("1") + REPLY)
    app = create_app(shop.engine, pages=False)
    *waiting, late = (with_token(app, "operator") for _ in range(3))
    with ThreadPoolExecutor() as pool:
        replies = [pool.submit(client.post, "/services/P", data=envelope(ORDER)) for client in waiting]
        eventually(lambda: len(shop.engine.instances().items) == 2)
        refused = late.post("/services/P", data=envelope(ORDER))
        shop.timeline.settle()
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert [outline(reply.result().data) for reply in replies] == ["Envelope(Body(answer(1)))"] * 2
    assert len(shop.timeline.history()) == 2


def test_a_caller_waits_only_so_long(shop, client, monkeypatch):
    monkeypatch.setattr(soap, "REPLY_SECONDS", 0.01)
    shop.deploy(BUY + copy("1") + REPLY)
    reply = client.post("/services/P", data=envelope(ORDER))
    assert reply.status_code == 504
    assert "no reply came within 0.01 seconds" in reply.text


def test_a_request_whose_callback_would_be_lost_is_refused(shop, client, web):
    def post(address):
        reply_to = f'<ReplyTo xmlns="{ADDRESSING}"><Address>{address}</Address></ReplyTo>'
        return client.post("/services/BpelKickoff", data=envelope(request, reply_to))

    fields = "<startDate>2099-01-01T00:00:00Z</startDate><interval>PT1H</interval>"
    request = (
        f'<TimerKickoffProcessRequest xmlns="urn:kickoff:examples:BpelKickoff">{fields}</TimerKickoffProcessRequest>'
    )
    shop.engine.definitions.deploy(ROOT / "definitions" / "oracle")

    assert "partners: {BpelKickoff.client: {url:" in post(web.url).text
    assert shop.engine.instances().items == []
    assert post(f"{ADDRESSING}/anonymous").status_code == 202
