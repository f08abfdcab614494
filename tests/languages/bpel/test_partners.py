from base64 import b64encode

import pytest

from kickoff.model.errors import Fault
from tests.support.bpel import BUY, INVOKE, REPLY, TELL, copy, envelope, outline, write_suitcase

CHOOSE = copy("string($in.body/note)", '<to partnerLink="supplier"/>')
CATCHES = f"""<faultHandlers>
    <catch faultName="s:soldOut" faultVariable="why" faultMessageType="s:Excuse">
      <sequence>{copy("concat('sorry: ', $why.body)")}{REPLY}</sequence></catch>
    <catch faultName="bpelx:remoteFault"><sequence>{copy("'unreachable'")}{REPLY}</sequence></catch>
  </faultHandlers>"""


def fault(detail):
    return envelope(f"<e:Fault><faultcode>e:Server</faultcode><faultstring>no</faultstring>{detail}</e:Fault>")


@pytest.fixture
def supplier(web):
    web.respond = lambda request: (200, {}, envelope(f"<s:answer>{request.path}</s:answer>"))
    return web


def test_a_call_goes_to_the_address_in_the_wsdl(shop, supplier):
    assert shop.answer(INVOKE, address=f"{supplier.url}/shop") == "answer(/shop)"
    [request] = supplier.requests
    assert (request.method, request.headers["SOAPAction"]) == ("POST", '"urn:buy"')
    assert outline(request.body).endswith("Body(order(id(7))))")


def test_a_message_with_no_parts_is_an_empty_body(shop, web):
    web.respond = lambda request: (202, {}, b"")
    shop.answer('<invoke partnerLink="supplier" operation="ping"/>' + copy("1"), address=web.url)
    assert outline(web.requests[0].body) == "Envelope(Body)"


def test_bpel_xml_gives_the_address_and_a_login_from_the_environment(shop, supplier, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "hunter2")
    login = {"httpUsername": "ann", "httpPassword": "${env:SHOP_PASSWORD}"}
    write_suitcase(shop.folder, wsdlRuntimeLocation=f"{supplier.url}/live?wsdl", **login)
    assert shop.answer(INVOKE, address=f"{supplier.url}/shop") == "answer(/live)"
    assert supplier.requests[0].headers["Authorization"] == f"Basic {b64encode(b'ann:hunter2').decode()}"


def write_deploy_xml(folder, more=""):
    service = '<service name="s:Shops" port="Second"/>'
    (folder / "deploy.xml").write_text(
        '<deploy xmlns="http://www.apache.org/ode/schemas/dd/2007/03" xmlns:s="urn:shop">'
        f'<process name="s:P"><invoke partnerLink="supplier">{service}</invoke></process>'
        f"{more.format(service)}</deploy>"
    )


def test_deploy_xml_chooses_a_port(shop, supplier):
    write_deploy_xml(shop.folder)
    second = f'"/></port><port name="Second" binding="s:ShopSoap"><soap:address location="{supplier.url}/second'
    assert shop.answer(INVOKE, address=f"{supplier.url}/first{second}") == "answer(/second)"


def test_deploy_xml_joins_two_processes(shop):
    write_deploy_xml(shop.folder, '<process name="s:Q"><provide partnerLink="client">{}</provide></process>')
    shop.deploy(BUY + copy("'from Q'") + REPLY, name="Q")
    assert shop.answer(INVOKE) == "answer(from Q)"


@pytest.mark.parametrize(
    ("status", "content", "answer"),
    [
        (500, fault("<detail><s:excuse>no tea</s:excuse></detail>"), "sorry: no tea"),
        (500, fault(""), "unreachable"),
        (503, b"<html>busy</html>", "unreachable"),
        (200, b"not XML", "unreachable"),
        (200, envelope("<s:other/>"), "unreachable"),
        (200, envelope(f"<s:answer>{'x' * 1_000_000}</s:answer>"), "unreachable"),
    ],
    ids=["declared", "bare", "http", "text", "another element", "huge"],
)
def test_a_partners_failure_can_be_caught(shop, web, status, content, answer):
    web.respond = lambda request: (status, {}, content)
    assert shop.answer(INVOKE, head=CATCHES, oracle=True, address=web.url) == f"answer({answer})"


def test_a_partner_cannot_raise_one_of_the_engines_own_faults(shop, web):
    web.respond = lambda request: (500, {}, fault("<detail><stopped/></detail>"))
    with pytest.raises(Fault):
        shop.answer(INVOKE, address=web.url)
    assert [item.outcome for item in shop.timeline.history()] == ["faulted"]


def test_a_process_deployed_here_is_called_inside_the_engine_and_any_other_over_http(shop, supplier):
    address = f"{supplier.url}/services/Q"
    assert shop.answer(INVOKE, head=CATCHES, oracle=True, address=address) == "answer(/services/Q)"
    refuse = REPLY.replace('"out"', '"excuse" faultName="s:soldOut"')
    shop.deploy(BUY + copy("'no jam'", "$excuse.body") + refuse, name="Q")
    assert shop.buy() == "answer(sorry: no jam)"
    assert len(supplier.requests) == 1


def test_each_callback_finds_the_instance_that_asked(shop, web):
    slowly = "<wait><for>concat('PT', 10 - $notice.body/s:id, 'S')</for></wait>" + copy("$notice.body/s:id * 2")
    shop.deploy(TELL + slowly + '<invoke partnerLink="client" operation="done" inputVariable="out"/>', name="Q")
    ask = copy("$in.body", "$notice.body") + '<invoke partnerLink="supplier" operation="tell" inputVariable="notice"/>'
    hear = '<receive partnerLink="supplier" operation="done" variable="out"/>'
    shop.deploy(BUY + ask + hear + REPLY, address=f"{web.url}/services/Q")
    tickets = [shop.engine.messages.send("P", "buy", {"id": id}).ticket for id in (1, 2, 3)]
    shop.timeline.advance("PT10S")
    answers = [outline(shop.engine.messages.reply(ticket, timeout=0)["body"]) for ticket in tickets]
    assert answers == ["answer(2)", "answer(4)", "answer(6)"]


def test_a_message_is_never_resolved_as_a_secret(shop, supplier, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "hunter2")
    shop.answer(INVOKE, {"id": 1, "note": "${env:SHOP_PASSWORD}"}, address=supplier.url)
    assert "note(${env:SHOP_PASSWORD})" in outline(supplier.requests[0].body)


def test_a_message_can_choose_only_an_endpoint_that_the_files_allow(shop, supplier):
    shop.deploy(BUY + CHOOSE + INVOKE + REPLY, address=f"{supplier.url}/shop")
    assert shop.buy({"id": 1, "note": f"{supplier.url}/shop"}) == "answer(/shop)"
    with pytest.raises(Fault, match="unsupportedReference"):
        shop.buy({"id": 1, "note": f"{supplier.url}/other"})

    write_suitcase(shop.folder, allowedHosts=supplier.url.removeprefix("http://"), httpUsername="ann")
    shop.deploy(BUY + CHOOSE + INVOKE + REPLY, address=f"{supplier.url}/shop")
    assert shop.buy({"id": 1, "note": f"{supplier.url}/other"}) == "answer(/other)"
    assert "Authorization" not in supplier.requests[-1].headers
    with pytest.raises(Fault, match="unsupportedReference"):
        shop.buy({"id": 1, "note": supplier.url + "/${env:HOME}"})
    assert len(supplier.requests) == 2


def test_an_endpoint_is_copied_from_one_partner_link_to_another(shop, supplier):
    write_suitcase(shop.folder, location=f"{supplier.url}/live")
    link = '<partnerLinks><partnerLink name="spare" partnerLinkType="s:Trade" partnerRole="shop"/></partnerLinks>'
    take = copy('<from partnerLink="supplier" endpointReference="partnerRole"/>', '<to partnerLink="spare"/>')
    steps = f"<scope>{link}<sequence>{take}{INVOKE.replace('supplier', 'spare')}</sequence></scope>"
    assert shop.answer(steps, address=f"{supplier.url}/shop") == "answer(/live)"


def test_each_parallel_branch_gets_its_own_callback(shop, web):
    slowly = "<wait><for>concat('PT', 10 - $notice.body/s:id, 'S')</for></wait>" + copy("$notice.body/s:id")
    shop.deploy(TELL + slowly + '<invoke partnerLink="client" operation="done" inputVariable="out"/>', name="Q")
    own = """<variables>
        <variable name="notice" messageType="s:Notice"/><variable name="got" element="s:answer"/></variables>"""
    steps = (
        copy("$n", "$notice.body/s:id")
        + '<invoke partnerLink="supplier" operation="tell" inputVariable="notice"/>'
        + '<receive partnerLink="supplier" operation="done" variable="got"/>'
        + copy("concat($out.body, $n, '=', $got, ';')")
    )
    bounds = "<startCounterValue>1</startCounterValue><finalCounterValue>3</finalCounterValue>"
    loop = f'<forEach counterName="n" parallel="yes">{bounds}<scope>{own}<sequence>{steps}</sequence></scope></forEach>'
    shop.deploy(BUY + copy("''") + loop + REPLY, address=f"{web.url}/services/Q", oracle=True)
    ticket = shop.engine.messages.send("P", "buy", {"id": 1}).ticket
    shop.timeline.advance("PT10S")
    assert outline(shop.engine.messages.reply(ticket, timeout=0)["body"]) == "answer(3=3;2=2;1=1;)"


def test_a_link_to_itself_with_both_roles_continues_the_chain(shop):
    """As Oracle's designer declares it: the callback role is there, and is never received."""
    again = '<invoke partnerLink="supplier" operation="tell" inputVariable="notice"/>'
    callback = copy("1") + '<invoke partnerLink="client" operation="done" inputVariable="out"/>'
    shop.deploy(TELL + "<wait><for>'PT1M'</for></wait>" + again + callback)
    chain = shop.engine.start("P", {"id": 1}).id.partition(".")[0]
    shop.timeline.advance("PT3M")
    history = [(item.instance, item.outcome) for item in shop.timeline.history()]
    assert history == [(f"{chain}.{generation}", "completed") for generation in (1, 2, 3)]


def test_a_partner_with_no_address_is_a_fault(shop):
    link = '<partnerLinks><partnerLink name="lost" partnerLinkType="s:Trade" partnerRole="buyer"/></partnerLinks>'
    invoke = '<invoke partnerLink="lost" operation="done" inputVariable="out"/>'
    with pytest.raises(Fault, match="uninitializedPartnerRole: the partner link lost has no address"):
        shop.answer(f"{copy('1')}<scope>{link}{invoke}</scope>")


def test_a_remote_fault_fills_oracles_runtime_fault_message(shop, web):
    web.respond = lambda request: (503, {}, b"")
    tell = '<assign><copy><from variable="why" part="summary"/><to variable="out" part="body"/></copy></assign>'
    catch = f'<catch faultName="bpelx:remoteFault" faultVariable="why">{tell}</catch>'
    options = {"variables": '<variable name="why" messageType="bpelx:RuntimeFaultMessage"/>', "address": web.url}
    answer = shop.answer(INVOKE.replace("/>", f">{catch}</invoke>"), version=1, oracle=True, **options)
    assert answer == "answer(503 Service Unavailable)"
