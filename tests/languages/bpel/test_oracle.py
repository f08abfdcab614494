"""BPEL 1.1 and Oracle's dialect. The timeline begins at 08:55 UTC, and processes are deployed in Berlin."""

from xml.sax.saxutils import quoteattr

import pytest

from kickoff.languages.bpel.names import XP20
from kickoff.model.errors import Fault
from tests.support import bpel
from tests.support.bpel import REPLY, TELL, outline
from tests.support.needs import ROOT

ORDER = {"id": 7, "due": "2027-01-04T09:00:00Z", "line": [{"item": "tea", "count": 2}, {"item": "jam", "count": 3}]}
OUT = '<to variable="out" part="body"/>'
VARIABLES = '<variable name="i" type="xs:integer"/><variable name="order" element="s:order"/>'
DIALECT = {"version": 1, "oracle": True, "variables": VARIABLES}


def put(expression, target=OUT):
    return f"<assign><copy><from expression={quoteattr(expression)}/>{target}</copy></assign>"


def into_order(path):
    return f'<to variable="order" query="{path}"/>'


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("b:getVariableData('in', 'body', '/s:order/s:id') + 1", "8"),
        ("b:getVariableData('in', 'body')/s:line[2]/s:item", "jam"),
        ("b:getVariableData('in', 'body', concat('/s:order/s:line[', 1, ']/s:item'))", "tea"),
        ("count(b:getVariableData('in', 'body', '/s:order/note'))", "0"),
        ("xp20:current-dateTime()", "2027-01-04T09:55:00+01:00"),
        ("xp20:current-date()", "2027-01-04"),
        ("xp20:add-dayTimeDuration-to-dateTime('2027-01-31T23:45:00.5-05:00', 'PT30M')", "2027-02-01T00:15:00.5-05:00"),
        ("xp20:add-dayTimeDuration-to-dateTime('2027-01-31T09:00:00', 'P1M')", "2027-02-28T09:00:00"),
        ("xp20:add-dayTimeDuration-to-dateTime('2027-01-04T24:00:00Z', '-P1DT1S')", "2027-01-03T23:59:59Z"),
        ("xp20:format-dateTime('2027-01-04T09:05:00Z', '[Y0001][M01][D01]-[H01][m][s][Z]')", "20270104-090500+00:00"),
        ("xp20:format-dateTime('2027-01-02T21:05:00', '[FNn,*-3] [D1o] [MNn] [Y01] [h][P]')", "Sat 2nd January 27 9pm"),
        ("'2027-01-04T08:55:00Z' <= xp20:current-dateTime()", "true"),
        ("'2027-01-04T09:00:00Z' <= xp20:current-dateTime()", "false"),
        ("'2027-01-04T09:55:00' = xp20:current-dateTime() and '2027-01-05' > '2027-01-04'", "true"),
        ("count(b:getVariableData('in', 'body')[s:due = '2027-01-04T10:00:00+01:00'])", "1"),
        ("'10' > '9' and 'a' != 'b' and b:getVariableData('in', 'body')/s:line/s:count = 3", "true"),
    ],
)
def test_an_expression(shop, expression, value):
    assert shop.answer(put(expression), ORDER, **DIALECT) == f"answer({value})"


def test_plain_ws_bpel_compares_dates_as_xpath_does(shop):
    assert shop.answer(put("'2027-01-04' <= '2027-01-05'")) == "answer(false)"


def test_data_that_is_missing_is_a_fault_rather_than_empty_text(shop):
    with pytest.raises(Fault, match="selectionFailure: '/s:order/s:typo' selects nothing"):
        shop.answer(put("string(b:getVariableData('in', 'body', '/s:order/s:typo'))"), **DIALECT)


def test_a_variable_takes_shape_from_its_schema(shop):
    paths = ("/s:order/s:line[1]/s:count", "/s:order/note", "/s:order/@rush", "/s:order/s:due")
    steps = "".join(put(str(number), into_order(path)) for number, path in enumerate(paths))
    answer = shop.answer(steps + put("b:getVariableData('order')"), **DIALECT)
    assert answer == "answer@rush=2(id due(3) !note(1) line(item count(0)))"


def test_flow_n_appends_in_each_branch(shop):
    append = """<assign><bpelx:annotation><bpelx:pattern/></bpelx:annotation><bpelx:append>
        <bpelx:from variable="in" part="body" query="/s:order/s:line[b:getVariableData('i')]/s:item"/>
        <bpelx:to variable="out" part="body" query="/s:answer"/></bpelx:append></assign>"""
    count = "count(b:getVariableData('in', 'body', '/s:order/s:line'))"
    steps = f'<bpelx:flowN N="{count}" indexVariable="i">{append}</bpelx:flowN>'
    assert shop.answer(steps, ORDER, **DIALECT) == "answer(item(tea) item(jam))"


def test_process_xslt(shop):
    (shop.folder / "t.xsl").write_text(
        '<transform version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform"><output method="text"/></transform>'
    )
    assert shop.answer(put("ora:processXSLT('t.xsl', b:getVariableData('in', 'body'))"), **DIALECT) == "answer(7)"


def test_switch_links_and_a_literal(shop):
    join = "b:getLinkStatus('small') and not(b:getLinkStatus('large'))"
    steps = f"""<flow suppressJoinFailure="yes"><links><link name="small"/><link name="large"/></links>
        <assign joinCondition="{join}"><target linkName="small"/><target linkName="large"/>
          <copy><from><a xmlns=""><b/></a></from>{OUT}</copy></assign>
        <switch>
          <case condition="b:getVariableProperty('in', 's:id') > 9"><empty><source linkName="large"/></empty></case>
          <otherwise><empty><source linkName="small" transitionCondition="true()"/></empty></otherwise>
        </switch></flow>"""
    assert shop.answer(steps, version=1) == "answer(!b)"


def test_a_caught_fault_stays_in_its_variable_and_a_scope_is_compensated_by_name(shop):
    steps = f"""<scope><faultHandlers>
          <catch faultName="s:soldOut" faultVariable="excuse"><compensate scope="reserve"/></catch></faultHandlers>
        <sequence>
          <scope name="reserve"><compensationHandler>{put("'undone '")}</compensationHandler><empty/></scope>
          <scope><variables><variable name="why" messageType="s:Excuse"/></variables><sequence>
            {put("'no tea'", '<to variable="why" part="body"/>')}<throw faultName="s:soldOut" faultVariable="why"/>
          </sequence></scope></sequence></scope>"""
    both = put("concat(b:getVariableData('out', 'body'), b:getVariableData('excuse', 'body'))")
    assert shop.answer(steps + both, version=1) == "answer(undone no tea)"


def test_forced_termination_runs_its_handler(shop):
    handler = f"""<faultHandlers><catch faultName="b:forcedTermination">{put("'told'")}</catch></faultHandlers>"""
    flow = f"""<flow><scope>{handler}<wait for="'P1D'"/></scope>
        <sequence><empty/><empty/><throw faultName="s:no"/></sequence></flow>"""
    steps = f"<scope><faultHandlers><catchAll><empty/></catchAll></faultHandlers>{flow}</scope>"
    assert shop.answer(steps, version=1) == "answer(told)"


def test_terminate_and_event_handlers(shop):
    sets = '<correlationSets><correlationSet name="c" properties="s:id"/></correlationSets>'
    use = '<correlations><correlation set="c" initiate="{}"/></correlations>'
    body = put("b:getVariableData('in', 'body', 's:id')")
    events = f"""<eventHandlers><onAlarm for="'PT1H'"><terminate/></onAlarm>
        <onMessage partnerLink="client" operation="buy" variable="in">{use.format("no")}
        <sequence>{body}{REPLY}</sequence></onMessage></eventHandlers>"""
    start = TELL.replace("/>", f">{use.format('yes')}</receive>")
    shop.deploy(start + """<wait until="'2030-01-01'"/>""", head=sets + events, version=1)
    instance = shop.engine.messages.send("P", "tell", {"id": 7}).instance
    assert shop.buy({"id": "+007"}) == "answer(+007)"
    shop.timeline.advance("PT1H")
    assert shop.engine.instance(instance).status == "completed"


@pytest.fixture
def chain(each_timeline):
    each_timeline.engine.definitions.deploy(ROOT / "definitions" / "oracle")
    return each_timeline.engine.start("BpelKickoff", {"startDate": "2027-01-04T09:00:00Z", "interval": "PT15M"}).id


def live(engine):
    return [(item.status, f"{item.wakes_at:%H:%M}") for item in engine.instances().items]


def test_the_example_catches_up_and_one_abort_ends_its_chain(each_timeline, chain):
    timeline, engine = each_timeline, each_timeline.engine
    timeline.settle()
    assert live(engine) == [("waiting", "09:00")]
    timeline.outage(until="2027-01-04T11:00:00Z")
    assert [(item.outcome, f"{item.ended_at:%H:%M}") for item in timeline.history()] == [("completed", "11:00")]
    result = outline(engine.instance(chain).variables["outputVariable"]["payload"])
    assert result == f"TimerKickoffProcessResponse(result(Instance {chain} ran at 2027-01-04T12:00:00+01:00))"
    assert live(engine) == [("waiting", "11:15")]

    timeline.advance("PT30M")
    engine.abort(chain)
    timeline.advance("P1D")
    assert [item.outcome for item in timeline.history()] == ["completed"] * 3 + ["aborted"]
    assert live(engine) == []


@pytest.mark.parametrize("lines", [0, 2])
def test_count_nodes(shop, lines):
    steps = bpel.copy("ora:countNodes('in', 'body', '/s:order/s:line')")
    assert shop.answer(steps, {"id": 7, "line": [{"item": "a", "count": 1}] * lines}, oracle=True) == f"answer({lines})"


def test_a_stylesheet_has_the_date_functions(shop):
    (shop.folder / "map.xsl").write_text(
        f"""<x:stylesheet version="1.0" xmlns:x="http://www.w3.org/1999/XSL/Transform" xmlns:xp20="{XP20}">
        <x:template match="/"><day><x:value-of select="xp20:current-date()"/></day></x:template></x:stylesheet>"""
    )
    assert shop.answer(bpel.copy("ora:processXSLT('map.xsl', $in.body)"), oracle=True) == "answer(2027-01-04)"


def test_a_runtime_fault_is_thrown_with_only_its_summary(shop):
    variables = '<variable name="why" messageType="bpelx:RuntimeFaultMessage"/>'
    steps = bpel.copy("'late'", "$why.summary") + '<throw faultName="bpelx:remoteFault" faultVariable="why"/>'
    with pytest.raises(Fault) as raised:
        shop.answer(steps, variables=variables, oracle=True)
    assert raised.value.data["value"] == {"summary": "late"}
