"""Corners of WS-BPEL 2.0, by its sections."""

import pytest

from kickoff.languages.bpel.files.reader import read_bpel
from kickoff.model.errors import Fault, InvalidInput
from tests.languages.bpel.test_activities import THROW, catch, catching, say, scope, undoable
from tests.support.bpel import BODY_LINE, BUY, REPLY, TELL, copy, write_process

ISOLATED = 'isolated="yes"'
PAUSE = "<sequence>" + "<empty/>" * 5 + "</sequence>"


def flow(*branches):
    return f'<flow suppressJoinFailure="yes"><links><link name="a"/></links>{"".join(branches)}</flow>'


def source(word):
    return f'<sequence><sources><source linkName="a"/></sources>{say(word)}</sequence>'


def target(word):
    return f'<sequence><targets><target linkName="a"/></targets>{say(word)}</sequence>'


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        (flow(target(3), scope(source(1) + PAUSE + say(2), "", ISOLATED)), "123"),
        (
            flow(
                target(3),
                scope(source(1) + THROW, catching(otherwise=f"<sequence>{PAUSE}{say(2)}</sequence>"), ISOLATED),
            ),
            "123",
        ),
        (flow(target(3), scope(scope(source(1) + PAUSE + say(2) + THROW, "", ISOLATED), catching())), "123"),
        (flow(target(3), scope(say(1) + THROW + source(2), catching(), ISOLATED)), "1"),
        (flow(scope(f"<flow>{target(2)}{source(1)}</flow>", "", ISOLATED)), "12"),
        (
            scope(
                flow(source(1), scope(target(2), f"<compensationHandler>{say(3)}</compensationHandler>", ISOLATED))
                + THROW,
                catching(otherwise="<compensate/>"),
            ),
            "123",
        ),
    ],
    ids=["leaving", "handled fault", "unhandled fault", "dead", "both ends inside", "compensated after its flow"],
)
def test_links_and_isolated_scopes(shop, steps, said):
    """Section 12.8."""
    assert shop.answer(copy("''") + steps) == f"answer({said})"


@pytest.mark.parametrize(("variable", "place"), [("short", "$short"), ("any", "$any"), ("reply", "$reply.body")])
def test_a_catch_of_the_very_element_comes_before_one_of_its_substitution_group(shop, variable, place):
    """Section 12.5."""
    catches = [catch(name, f'faultVariable="v" faultElement="s:{name}"') for name in ("answer", "shortAnswer")]
    fill = copy("<from><literal><s:shortAnswer/></literal></from>", place, 'keepSrcElementName="yes"')
    steps = scope(f'{fill}<throw faultName="s:no" faultVariable="{variable}"/>', catching(*catches))
    variables = (
        '<variable name="short" element="s:shortAnswer"/><variable name="any" element="s:answer"/>'
        '<variable name="reply" messageType="s:Answer"/>'
    )
    assert shop.answer(copy("''") + steps, variables=variables) == "answer(shortAnswer)"


def test_a_fault_in_compensation_uninstalls_the_rest_of_its_group_and_no_other(shop):
    """Section 12.4."""
    stuck = f"<compensationHandler><sequence>{say('$i')}{THROW}</sequence></compensationHandler>"
    bounds = "<startCounterValue>1</startCounterValue><finalCounterValue>2</finalCounterValue>"
    loop = f'<forEach counterName="i" parallel="no">{bounds}<scope name="turn">{stuck}<empty/></scope></forEach>'
    handler = scope('<compensateScope target="turn"/>', catching()) + "<compensate/>"
    steps = scope(undoable("a") + loop + THROW, catching(otherwise=f"<sequence>{handler}</sequence>"))
    assert shop.answer(copy("''") + steps) == "answer(2a)"


def test_an_extension_is_skipped_only_if_it_is_declared_optional(shop):
    """Section 14."""
    activity = '<extensionActivity><x:log><sources><source linkName="a"/></sources></x:log></extensionActivity>'
    operation = "<assign><extensionAssignOperation><x:sort/></extensionAssignOperation></assign>"
    steps = copy("''") + f'<sequence xmlns:x="urn:x">{flow(target(1), activity)}{operation}</sequence>'
    head = '<extensions><extension namespace="urn:x" mustUnderstand="no"/></extensions>'
    assert shop.answer(steps, head=head) == "answer(1)"
    warnings = [(each.line, each.cause) for each in read_bpel(shop.folder / "P.bpel").warnings]
    assert warnings == [(BODY_LINE, f"the optional extension {name} has no effect") for name in ("log", "sort")]
    for other in ("", head.replace('"no"', '"yes"')):
        with pytest.raises(InvalidInput, match="is not supported"):
            read_bpel(write_process(shop.folder, BUY + steps, head=other))


def test_a_start_activity_in_a_loop_takes_the_later_messages_of_its_instance(shop):
    sets = '<correlationSets><correlationSet name="c" properties="s:id"/></correlationSets>'
    receive = BUY.replace("/>", '><correlations><correlation set="c" initiate="join"/></correlations></receive>')
    turn = f"<sequence>{receive}{copy('$n + 1', '$n')}{copy('$n')}{REPLY}</sequence>"
    counter = '<variable name="n" type="xs:int"><from>0</from></variable>'
    shop.deploy(f"<repeatUntil>{turn}<condition>$n = 2</condition></repeatUntil>", head=sets, variables=counter)
    assert [shop.buy({"id": id}) for id in (7, 8, 7, 7)] == ["answer(1)", "answer(1)", "answer(2)", "answer(1)"]


def test_an_expression_may_follow_its_documentation(shop):
    condition = "<condition><documentation>Always.</documentation>true()</condition>"
    assert shop.answer(copy("''") + f"<if>{condition}{say(1)}</if>") == "answer(1)"


def test_a_request_needs_its_reply_before_the_scope_of_its_partner_link_ends(shop):
    """Section 12.2."""
    link = '<partnerLinks><partnerLink name="client" partnerLinkType="s:Trade" myRole="shop"/></partnerLinks>'
    shop.deploy(scope(BUY, link) + "<wait><for>'P1D'</for></wait>")
    with pytest.raises(Fault, match="missingReply"):
        shop.buy()
    shop.deploy(scope(BUY + copy("1") + REPLY, link))
    assert shop.buy() == "answer(1)"


def test_a_start_activity_behind_another_receive_is_reported(tmp_path):
    """Section 10.4."""
    [warning] = read_bpel(write_process(tmp_path, f"{TELL}\n{scope(BUY)}")).warnings
    assert (warning.line, "may wait for ever" in warning.cause) == (BODY_LINE + 1, True)
    assert read_bpel(write_process(tmp_path, f"<flow>{TELL}{BUY}</flow>")).warnings == []
