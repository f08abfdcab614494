import pytest

from kickoff.management.changes import acting_as
from kickoff.model.access import Actor
from kickoff.model.errors import Forbidden, InvalidInput
from tests.support.bpel import TELL, copy, envelope, outline

SETS = '<correlationSets><correlationSet name="id" properties="s:id"/></correlationSets>'
ORDER = copy("<from><literal><s:order><s:id>7</s:id></s:order></literal></from>", '<to variable="in" part="body"/>')
INVOKE = (
    '<invoke name="buy" partnerLink="supplier" operation="buy" inputVariable="in" outputVariable="out">'
    '<correlations><correlation set="id" initiate="yes" pattern="request"/></correlations></invoke>'
)
COUNT = '<variable name="count" type="s:Count"/>'


@pytest.fixture
def fail(shop, web):
    """A function that gives the id of an instance whose supplier was away, and is now back."""

    def start(steps=""):
        web.respond = lambda request: (503, {}, b"")
        shop.deploy(TELL + ORDER + steps + INVOKE, head=SETS, variables=COUNT, address=web.url)
        id = shop.engine.start("P", {"id": 1}).id
        shop.timeline.settle()
        web.respond = lambda request: (200, {}, envelope("<s:answer>sold</s:answer>"))
        return id

    return start


def resume(shop, id, **mends):
    shop.engine.resume(id, **mends)
    shop.timeline.settle()
    instance = shop.engine.instance(id)
    assert instance.status == "completed"
    return instance.variables


def test_a_failed_invoke_is_sent_again_as_it_was(shop, web, fail):
    assert outline(resume(shop, fail())["out"]["body"]) == "answer(sold)"
    assert web.requests[0].body == web.requests[1].body


def test_variables_are_checked_against_their_types(shop, web, fail):
    id = fail()
    with pytest.raises(InvalidInput, match=r"set\.count"):
        shop.engine.resume(id, set={"count": 0})
    with acting_as(Actor("olga", "operator")):
        assert resume(shop, id, set={"in": '{"id": 8}', "count": 2})["count"] == "2"
    assert outline(web.requests[1].body).endswith("Body(order(id(8))))")


def test_a_skipped_invoke_takes_a_reply(shop, web, fail):
    assert outline(resume(shop, fail(), skip=True, result="by hand")["out"]["body"]) == "answer(by hand)"
    assert len(web.requests) == 1


def test_only_an_admin_mends_a_process_that_chooses_addresses(shop, web, fail):
    id = fail(copy(f"'{web.url}'", '<to partnerLink="supplier"/>'))
    for mends in ({"set": {"count": 2}}, {"skip": True, "result": "x"}):
        with acting_as(Actor("olga", "operator")), pytest.raises(Forbidden):
            shop.engine.resume(id, **mends)


def test_it_is_resumed_on_a_version_with_further_steps(shop, web, fail):
    id = fail()
    more = copy("5", '<to variable="added"/>')
    added = '<variable name="added" type="s:Count"/>'
    shop.deploy(TELL + "<empty/>" + ORDER + INVOKE + more, head=SETS, variables=COUNT + added, address=web.url)
    assert resume(shop, id, newest=True)["added"] == "5"


def test_a_waiting_instance_moves_and_still_takes_its_message(shop):
    def process(last):
        use = '<correlations><correlation set="id" initiate="{}"/></correlations></receive>'.format
        first = TELL.replace("/>", ">") + use("yes")
        return f'{first}<receive partnerLink="client" operation="tell" variable="notice">{use("no")}{copy(last)}'

    shop.deploy(process("'old'"), head=SETS)
    id = shop.engine.start("P", {"id": 1}).id
    shop.timeline.settle()
    shop.deploy(process("'new'"), head=SETS)
    assert shop.engine.migrate("P").moved == [id]
    assert shop.engine.messages.send("P", "tell", {"id": 1}).instance == id
    shop.timeline.settle()
    assert outline(shop.engine.instance(id).variables["out"]["body"]) == "answer(new)"
