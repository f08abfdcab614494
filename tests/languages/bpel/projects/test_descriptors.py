"""Projects as Oracle SOA Suite and Apache ODE lay them out."""

import re
import shutil

import pytest

from kickoff.activities.soap.envelope import write_envelope
from kickoff.console import create_app
from kickoff.languages.bpel.names import BPEL_2, BPEL_2_DRAFT, ODE, ODE_REST
from kickoff.model.errors import Fault, InvalidInput
from tests.support.api import with_token
from tests.support.bpel import BUY, INVOKE, REPLY, copy, outline, write_process, write_suitcase

ASK = BUY + INVOKE + REPLY
NEXT = BUY + copy("$in.body/s:id + 1") + REPLY
PORT = 'port="urn:shop#wsdl.endpoint(Shops/First)"'


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def deploy(shop, folder=None):
    """Gives the warnings."""
    report = shop.engine.definitions.deploy(folder or shop.folder)
    assert not report.errors
    return [each.message for each in report.warnings]


def write_composite(folder, content, name="Front", source="P.bpel", wires=(("P/supplier", "Supplier"),), inside=""):
    wired = "".join(
        f"<wire><source.uri>{a}</source.uri><target.uri>{b}</target.uri></wire>" for a, b in wires if content
    )
    (folder / "composite.xml").write_text(
        f'<composite name="{name}" xmlns="http://xmlns.oracle.com/sca/1.0">'
        f'<component name="P"><implementation.bpel src="{source}"/>{inside}</component>{content}{wired}</composite>'
    )


def reference(location, content=""):
    return f'<reference name="Supplier"><binding.ws {PORT} location="{location}">{content}</binding.ws></reference>'


def write_deploy(folder, **processes):
    entries = "".join(f'<process name="s:{name}">{content}</process>' for name, content in processes.items())
    (folder / "deploy.xml").write_text(f'<deploy xmlns="urn:descriptor" xmlns:s="urn:shop">{entries}</deploy>')


@pytest.fixture
def supplier(web):
    web.respond = lambda it: (200, {}, write_envelope([f'<answer xmlns="urn:shop">{it.path}</answer>']).encode())
    return web


def test_a_wire_leads_to_another_component(shop):
    write_process(shop.folder / "BPEL", ASK)
    write_process(shop.folder / "BPEL", NEXT, name="Next")
    other = '<component name="Second"><implementation.bpel src="BPEL/Next.bpel"/></component>'
    write_composite(shop.folder, other, source="BPEL/P.bpel", wires=[("P/supplier", "Second/client")])
    (shop.folder / "BPEL" / "designer.xml").write_text("<layout/>")
    assert (deploy(shop), shop.buy()) == ([], "answer(8)")
    edit(shop.folder / "composite.xml", "</composite>", "")
    [error] = shop.engine.definitions.deploy(shop.folder).errors
    assert (error.file, shop.buy()) == (str(shop.folder / "composite.xml"), "answer(8)")


@pytest.mark.parametrize("server", ["http://old.invalid:8001", "${protocol}://${host}:${port}"])
def test_a_reference_leads_to_a_composite_that_is_deployed_too(shop, server):
    write_process(shop.folder / "front", ASK)
    write_composite(shop.folder / "front", reference(f"{server}/soa-infra/services/default/Back!1.0/Sales?WSDL"))
    write_process(shop.folder / "back", NEXT, name="Next")
    write_composite(shop.folder / "back", '<service name="Sales"/>', "Back", "Next.bpel", [("Sales", "P/client")])
    assert (deploy(shop), shop.buy()) == ([], "answer(8)")


@pytest.mark.parametrize(
    ("location", "content", "path"),
    [
        ("shop.wsdl", "", "/written"),
        ("URL/live?wsdl", "", "/live"),
        ("shop.wsdl", '<property name="endpointURI">URL/moved</property>', "/moved"),
        ("http://127.0.0.1:${shop.port}/token?wsdl", "", "/token"),
    ],
)
def test_a_reference_has_an_address(shop, supplier, monkeypatch, location, content, path):
    monkeypatch.setenv("SHOP_PORT", str(supplier.server_port))
    write_process(shop.folder, ASK, address=f"{supplier.url}/written")
    write_composite(shop.folder, reference(location, content).replace("URL", supplier.url))
    deploy(shop)
    assert shop.buy() == f"answer({path})"


def test_a_wire_that_leads_nowhere_gets_a_warning(shop):
    write_process(shop.folder, ASK, address="http://127.0.0.1:9/written")
    write_composite(shop.folder, reference("shop.wsdl"), wires=[("P/supplier", "Suplier")])
    [warning] = deploy(shop)
    assert "a wire leads to 'Suplier', which is no component or reference; did you mean 'Supplier'?" in warning


def test_tokens_for_the_server_itself_lead_to_a_process_here(shop):
    write_process(shop.folder, ASK)
    write_process(shop.folder, NEXT, name="Next")
    write_suitcase(shop.folder, wsdlLocation="http://${hostname}:${http_port}/orabpel/${domain_id}/Next/Next?wsdl")
    assert (deploy(shop), shop.buy()) == ([], "answer(8)")


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ('<reference name="Supplier"><binding.jca config="db.jca"/></reference>', "an adapter"),
        ('<component name="Supplier"><implementation.decision src="r.decs"/></component>', "a rule"),
        ("", "a partner with no address"),
    ],
)
def test_a_partner_that_cannot_be_called_keeps_the_process_from_starting(shop, content, kind):
    write_process(shop.folder, ASK)
    write_composite(shop.folder, content)
    assert [f"supplier is {kind};" in each for each in deploy(shop)] == [True]
    with pytest.raises(InvalidInput, match="P cannot start"):
        shop.buy()


def test_a_components_preference_overrides_that_of_its_type(shop):
    write_process(
        shop.folder, BUY + copy("concat(ora:getPreference('a'), ora:getPreference('b'))") + REPLY, oracle=True
    )
    defaults = '<property name="preference.a">1</property><property name="preference.b">2</property>'
    (shop.folder / "P.componentType").write_text(f"<componentType>{defaults}</componentType>")
    write_composite(shop.folder, "", inside='<property name="bpel.preference.b"> 3 </property>')
    assert (deploy(shop), shop.buy()) == ([], "answer(13)")


@pytest.mark.parametrize("location", ["URL/types/shop.xsd", "URL/service?xsd=1", "oramds:///apps/shop.xsd"])
def test_an_import_by_url_is_found_among_the_deployed_files_and_not_fetched(shop, web, location):
    write_process(shop.folder / "a" / "project", NEXT)
    shutil.move(shop.folder / "a" / "project" / "types", shop.folder / "shared")
    edit(shop.folder / "a" / "project" / "shop.wsdl", "types/shop.xsd", location.replace("URL", web.url))
    assert (deploy(shop), shop.buy(), web.requests) == ([], "answer(8)", [])
    client = with_token(create_app(shop.engine, pages=False), "operator")
    assert "P?wsdl=..%2F..%2Fshared%2Fshop.xsd" in client.get("/services/P?wsdl").text
    assert client.get("/services/P?wsdl=..%2F..%2Fshared%2Fshop.xsd").status_code == 200


def test_an_import_that_is_not_deployed_needs_its_location(shop):
    project = shop.folder / "a" / "project"
    edit(write_process(project, NEXT), '"shop.wsdl"', '"oramds:/apps/shop.wsdl"')
    shutil.copytree(project, shop.folder / "mds", ignore=shutil.ignore_patterns("*.bpel"))
    (project / "shop.wsdl").unlink()
    [error] = shop.engine.definitions.deploy(project).errors
    assert (error.line, "say where it is under locations" in error.message) == (1, True)
    (project / "where.yaml").write_text("locations: {'oramds:/apps/': ../../mds/}")
    assert (deploy(shop, project), shop.buy()) == ([], "answer(8)")


def test_a_partner_link_type_is_found_in_a_wsdl_that_nothing_imports(shop):
    write_process(shop.folder, NEXT, oracle=True)
    start, rest = (shop.folder / "shop.wsdl").read_text().split("<p:partnerLinkType")
    link_type, end = rest.split("</p:partnerLinkType>")
    (shop.folder / "shop.wsdl").write_text(start + end)
    wrapper = f"{start.split('<types>')[0]}<p:partnerLinkType{link_type}</p:partnerLinkType></definitions>"
    (shop.folder / "shopWrapper.wsdl").write_text(wrapper)
    deploy(shop)
    assert shop.buy() == "answer(8)"


def test_a_wsdl_is_found_in_the_folder_above(shop):
    path = write_process(shop.folder, NEXT)
    (shop.folder / "below").mkdir()
    path = path.rename(shop.folder / "below" / path.name)
    assert deploy(shop, path) == ["there is no file 'shop.wsdl', so ../shop.wsdl is taken for it"]
    assert shop.buy() == "answer(8)"


@pytest.mark.parametrize("service", ['name="s:Shops" port="s:First"', 'name="ignore" port="ignore"'])
def test_a_port_with_no_soap_binding_is_a_process_of_another_unit(shop, service):
    for folder, body, name in (("front", ASK, "P"), ("back", NEXT, "Next")):
        write_process(shop.folder / folder, body, name=name)
        wsdl = shop.folder / folder / "shop.wsdl"
        wsdl.write_text(re.sub("<soap:[^>]*>", "", wsdl.read_text()))
    write_deploy(shop.folder / "front", P=f'<invoke partnerLink="supplier"><service {service}/></invoke>')
    write_deploy(
        shop.folder / "back", Next='<provide partnerLink="client"><service name="s:Shops" port="First"/></provide>'
    )
    assert (deploy(shop), shop.buy()) == ([], "answer(8)")


def test_the_draft_of_2004_is_read_with_its_properties(shop):
    limit = f'<condition xmlns:ode="{ODE}">$in.body/s:id > ode:process-property("s:limit")</condition>'
    path = write_process(shop.folder, f"{BUY}<if>{limit}<then>{copy('1')}</then><else>{copy('0')}</else></if>{REPLY}")
    edit(path, BPEL_2, BPEL_2_DRAFT)
    write_deploy(shop.folder, P='<property name="s:limit">7</property>')
    assert (deploy(shop), shop.buy({"id": 7}), shop.buy({"id": 8})) == ([], "answer(0)", "answer(1)")


def test_a_process_for_ode_may_keep_elements_in_a_string_part_and_initiate_a_set_again(shop):
    use = '<correlations><correlation set="id" initiate="yes"/></correlations></receive>'
    again = f'<receive partnerLink="client" operation="tell" variable="notice">{use}'
    steps = BUY.replace("/>", f">{use}") + again + copy("1", "$out.body/a", 'insertMissingToData="yes"') + REPLY
    sets = '<correlationSets><correlationSet name="id" properties="s:id"/></correlationSets>'
    write_process(shop.folder, steps, head=sets)
    edit(shop.folder / "shop.wsdl", 'element="s:answer"', 'type="xs:string"')
    write_deploy(shop.folder, P="")
    assert deploy(shop) == ["the process keeps elements in this part, so its type is taken to be anyType"]
    shop.engine.messages.send("P", "tell", {"id": 7})
    assert shop.buy() == "!body(!a(1))"


def test_a_callers_second_request_goes_to_the_instance_that_it_started(shop):
    wait = """<wait><for>concat('PT', 10 - $in.body/s:id, 'S')</for></wait>"""
    tell = (
        copy("0", "$notice.body/s:id", 'insertMissingToData="yes"')
        + '<invoke partnerLink="supplier" operation="tell" inputVariable="notice"/>'
    )
    hear = '<receive partnerLink="supplier" operation="done" variable="out"/>'
    write_process(shop.folder, BUY + INVOKE + wait + tell + hear + REPLY)
    told = '<receive partnerLink="client" operation="tell" variable="notice"/>'
    answer = '<invoke partnerLink="client" operation="done" inputVariable="out"/>'
    write_process(shop.folder, NEXT + told + answer, name="Next")
    other = '<component name="Second"><implementation.bpel src="Next.bpel"/></component>'
    write_composite(shop.folder, other, wires=[("P/supplier", "Second/client")])
    deploy(shop)
    tickets = [shop.engine.messages.send("P", "buy", {"id": id}).ticket for id in (1, 2, 3)]
    shop.timeline.advance("PT10S")
    replies = [outline(shop.engine.messages.reply(ticket, timeout=0)["body"]) for ticket in tickets]
    assert replies == ["answer(2)", "answer(3)", "answer(4)"]


def test_a_rest_call_goes_only_to_a_host_that_the_files_name(shop, web):
    web.respond = lambda it: (404, {}, f"<missing>{it.method} {it.path} {it.body.decode()}</missing>".encode())
    variables = "".join(f'<variable name="{name}" type="xs:string"/>' for name in ("url", "status", "sent"))
    call = f'<PUT xmlns="{ODE_REST}" uri="$bpelvar[url]" request="sent" response="reply" statusCode="status"/>'
    steps = copy(f"concat('{web.url}', $in.body/note)", "$url") + copy("'tea'", "$sent")
    steps += f"<extensionActivity>{call}</extensionActivity>" + copy("concat($status, ' ', $reply)")
    variables += '<variable name="reply" element="s:answer"/>'
    assert shop.answer(steps, {"id": 1, "note": "/7"}, variables=variables) == "answer(404 PUT /7 tea)"
    with pytest.raises(Fault, match="is on no host that the process's files name"):
        shop.buy({"id": 1, "note": f"@127.0.0.1:{web.server_port}/"})
