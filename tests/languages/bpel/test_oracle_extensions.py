"""Oracle's assign operations, skip conditions and functions."""

import pytest

from kickoff.languages.bpel.names import XSLT
from kickoff.model.errors import Fault
from tests.support.bpel import BUY, REPLY, copy

ORDER = {"id": 7, "line": [{"item": "tea", "count": 2}, {"item": "jam", "count": 30}]}
TEA, JAM = "line(item(tea) count(2))", "line(item(jam) count(30))"
NOTE = "<bpelx:from><bpelx:literal><s:a/><s:b/></bpelx:literal></bpelx:from>"


def edited(shop, operation):
    steps = f"<assign><extensionAssignOperation>{operation}</extensionAssignOperation></assign>{copy('$in.body')}"
    return shop.answer(steps, ORDER, oracle=True)


@pytest.mark.parametrize(
    ("name", "content", "result"),
    [
        ("insertBefore", f"{NOTE}<bpelx:to>$in.body/s:line</bpelx:to>", f"id(7) a b {TEA} {JAM}"),
        ("insertAfter", f"{NOTE}<bpelx:to>$in.body/s:line</bpelx:to>", f"id(7) {TEA} {JAM} a b"),
        ("insertAfter", f"{NOTE}<bpelx:to>$in.body/s:id</bpelx:to>", f"id(7) a b {TEA} {JAM}"),
        ("remove", "<bpelx:target>$in.body/s:line</bpelx:target>", "id(7)"),
        ("remove", '<bpelx:target variable="in" part="body" query="/s:order/s:line[1]"/>', f"id(7) {JAM}"),
        ('rename elementTo="s:key"', "<bpelx:target>$in.body/s:id</bpelx:target>", f"key(7) {TEA} {JAM}"),
        (
            "copyList",
            "<bpelx:from>$in.body//s:item</bpelx:from><bpelx:to>$in.body/s:line</bpelx:to>",
            "id(7) line(tea) line(jam)",
        ),
        (
            "copyList",
            "<bpelx:from>$in.body/s:none</bpelx:from><bpelx:to>$in.body/s:line</bpelx:to>",
            "id(7)",
        ),
    ],
)
def test_an_operation_changes_a_tree(shop, name, content, result):
    assert edited(shop, f"<bpelx:{name}>{content}</bpelx:{name.split()[0]}>") == f"answer({result})"


@pytest.mark.parametrize("target", ["$in.body/s:none", "$in.body"])
def test_removing_nothing_or_everything_is_a_fault(shop, target):
    with pytest.raises(Fault, match="selectionFailure"):
        edited(shop, f"<bpelx:remove><bpelx:target>{target}</bpelx:target></bpelx:remove>")


@pytest.mark.parametrize(("id", "answer"), [(7, "answer(first)"), (8, "answer(third)")])
def test_an_activity_is_skipped_while_its_condition_holds(shop, id, answer):
    second = copy("'second'").replace("<assign>", '<assign bpelx:skipCondition="$in.body/s:id = 7">')
    third = copy("'third'").replace("<assign>", "<assign><bpelx:skipCondition>$in.body/s:id = 7</bpelx:skipCondition>")
    assert shop.answer(copy("'first'") + second + third, {"id": id}, oracle=True) == answer


def test_what_the_designer_leaves_empty_does_nothing(shop):
    empty = "<assign/><sequence/><flow/><scope/><extensionActivity><bpelx:dehydrate/></extensionActivity>"
    assert shop.answer(empty + copy("1"), oracle=True) == "answer(1)"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("xp20:upper-case(ora:left-trim('  a'))", "A"),
        ("ora:index-within-string('a-b-c', '-') + ora:last-index-within-string('a-b-c', '-')", "4"),
        ("ora:create-delimited-string($in.body//s:item, '+')", "tea+jam"),
        ("ora:create-nodeset-from-delimited-string('{urn:shop}item', 'a;b', ';')[2]", "b"),
        ("ora:format-string('{1} of {0}', 'tea', 2)", "2 of tea"),
        ("ora:max-value-among-nodeset($in.body//s:count)", "30"),
        ("xp20:matches('A-17', '^[A-Z]-\\d+$')", "true"),
        ("ora:getElement('in', 'body', '/s:order/s:line', 1 + 1)/s:item", "jam"),
        ("ora:parseEscapedXML(ora:getContentAsString($in.body))/s:id", "7"),
        ("ora:decodeBase64(ora:encodeBase64('thé'))", "thé"),
        ("xp20:subtract-dayTimeDuration-from-dateTime('2027-03-01T00:00:00Z', 'P1D')", "2027-02-28T00:00:00Z"),
        ("xp20:month-from-dateTime('2027-03-01T00:00:00Z')", "3"),
        ("ora:formatDate('2027-03-01T14:05:00Z', &quot;EEE d MMM yyyy 'at' HH:mm&quot;)", "Mon 1 Mar 2027 at 14:05"),
        ("ora:getCurrentDate('yyMMdd')", "270104"),
        ("ora:getCompositeName()", "P"),
    ],
)
def test_a_function_gives(shop, expression, value):
    assert shop.answer(copy(expression), ORDER, oracle=True) == f"answer({value})"


def test_a_handler_can_ask_for_its_fault(shop):
    handlers = f"<faultHandlers><catchAll>{copy('ora:getFaultName()')}</catchAll></faultHandlers>"
    steps = f'<scope>{handlers}<throw faultName="s:closed"/></scope>'
    assert shop.answer(steps, oracle=True) == "answer({urn:shop}closed)"


def test_no_guid_comes_twice(shop):
    add = copy("concat($out.body, ' ', ora:generate-guid(), ' ', ora:generateGUID())")
    twice = add.replace("</assign>", "") + add.replace("<assign>", "")
    loop = f"<while><condition>string-length($out.body) &lt; 300</condition><flow>{twice}{add}</flow></while>"
    shop.deploy(BUY + copy("''") + loop + REPLY, oracle=True)
    guids = [guid for _ in range(2) for guid in shop.buy().removeprefix("answer(").removesuffix(")").split()]
    assert len(guids) == len({*guids}) == 24
    assert {*map(len, guids)} == {32}


def test_a_stylesheet_sees_further_sources_as_documents(shop):
    (shop.folder / "xsl").mkdir()
    (shop.folder / "xsl" / "total.xsl").write_text(f"""<stylesheet xmlns="{XSLT}" xmlns:s="urn:shop" version="1.0">
      <param name="in.body"/>
      <template match="/"><s:total><value-of select="sum($in.body/s:order//s:count) + s:id"/></s:total></template>
    </stylesheet>""")
    call = "ora:doXSLTransformForDoc('oramds:/apps/total.xsl', $in.body/s:id, 'in.body', $in.body)"
    assert shop.answer(copy(call), ORDER, oracle=True) == "answer(39)"
