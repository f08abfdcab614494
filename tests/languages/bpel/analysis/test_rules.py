"""Each rule of static analysis, broken once in a process that is otherwise sound."""

import pytest

from kickoff.languages.bpel.compiler import compile_process
from kickoff.languages.bpel.files.reader import read_bpel
from kickoff.management.files.loading import check
from tests.support.bpel import BODY_LINE, BUY, INVOKE, REPLY, TELL, copy, write_process
from tests.support.needs import outside_suite, unpacked_suite

EMPTY = "<empty/>"
TAKE = '<receive partnerLink="client" operation="tell" variable="notice"/>'
SET = '<correlationSets><correlationSet name="c" properties="s:id"/></correlationSets>'
NUMBER = '<variable name="n" type="xs:int"/>'
FROM_PARTS = '<fromParts><fromPart part="body" toVariable="in"/></fromParts>'
TO_PARTS = '<toParts><toPart part="body" fromVariable="in"/></toParts>'
CATCH_ALL = "<faultHandlers><catchAll>{}</catchAll></faultHandlers>"


def told(path):
    """The line and message of each error, and of each warning."""
    report = check([path], 0)
    return [[(each.line, each.message) for each in problems] for problems in (report.errors, report.warnings)]


def scope(head="", body=EMPTY, attributes=""):
    return f"<scope {attributes}>{head}{body}</scope>"


def holding(activity, content):
    return activity.replace("/>", f">{content}</{activity[1:].split()[0]}>")


def uses(attributes=""):
    return f'<correlations><correlation set="c" {attributes}/></correlations>'


def links(*declarations):
    links = (f'<partnerLink name="{name}" partnerLinkType="s:Trade" {roles}/>' for name, roles in declarations)
    return f"<partnerLinks>{''.join(links)}</partnerLinks>"


def linked(sources="", targets=""):
    ends = (("target", targets), ("source", sources))
    written = (f"<{k}s>{''.join(f'<{k} linkName={n!r}/>' for n in names)}</{k}s>" for k, names in ends if names)
    return f"<empty>{''.join(written)}</empty>"


def flow(content, names="a"):
    return f"<flow><links>{''.join(f'<link name={name!r}/>' for name in names)}</links>{content}</flow>"


def loop(last="2", head="", completion=""):
    counts = f"<startCounterValue>1</startCounterValue><finalCounterValue>{last}</finalCounterValue>{completion}"
    return f'<forEach counterName="n" parallel="no">{counts}{scope(head)}</forEach>'


def on_event(attributes='variable="e" messageType="s:Notice"', content="", head="", body=EMPTY):
    event = f'<onEvent partnerLink="client" operation="tell" {attributes}>{content}{scope(head)}</onEvent>'
    return scope(f"<eventHandlers>{event}</eventHandlers>", body)


def catching(*catches):
    return f"<faultHandlers>{''.join(f'<catch {each}>{EMPTY}</catch>' for each in catches)}</faultHandlers>"


ERRORS = [
    (4, copy('<from expressionLanguage="urn:other">1</from>')),
    (6, "<rethrow/>"),
    (7, '<compensateScope target="s"/>'),
    (8, "<compensate/>"),
    (10, INVOKE.replace("buy", "sell")),
    (18, scope(links(("p", 'myRole="shop"'), ("p", 'myRole="shop"')))),
    (21, copy('<from variable="out" property="s:id"/>')),
    (23, scope(f"<variables>{NUMBER * 2}</variables>")),
    (24, scope('<variables><variable name="a.b" type="xs:int"/></variables>')),
    (25, scope('<variables><variable name="a"/></variables>')),
    (33, copy("1", "concat('a', 'b')")),
    (34, scope(f"<variables>{NUMBER}</variables>", copy('<from variable="n" part="body"/>'))),
    (35, scope(links(("p", 'partnerRole="shop"')), copy('<from partnerLink="p" endpointReference="myRole"/>'))),
    (36, scope(links(("p", 'myRole="shop"')), copy('<from partnerLink="p" endpointReference="partnerRole"/>'))),
    (37, scope(links(("p", 'myRole="shop"')), copy("$in.body", '<to partnerLink="p"/>'))),
    (38, copy("<from><literal>text<s:id/></literal></from>")),
    (39, copy("b:doXslTransform($in.body, $in.body)")),
    (40, copy("b:doXslTransform('a.xsl', $in.body, 'name')")),
    (44, scope(SET.replace("</", '<correlationSet name="c" properties="s:id"/></'))),
    (47, INVOKE.replace('inputVariable="in"', "")),
    (48, INVOKE.replace('"in"', '"out"')),
    (50, holding(INVOKE.replace('inputVariable="in"', ""), TO_PARTS.replace("body", "other"))),
    (51, holding(INVOKE, TO_PARTS)),
    (52, holding(INVOKE, FROM_PARTS)),
    (53, holding(TAKE.replace('variable="notice"', ""), FROM_PARTS.replace("body", "other"))),
    (54, holding(REPLY.replace('variable="out"', ""), TO_PARTS.replace("body", "other"))),
    (55, holding(TAKE, FROM_PARTS)),
    (58, TAKE.replace('"notice"', '"out"')),
    (59, holding(REPLY, TO_PARTS)),
    (61, REPLY.replace("/>", ' messageExchange="x"/>')),
    (62, f"<pick createInstance='yes'>{holding(TAKE.replace('receive', 'onMessage'), EMPTY)}"
     f"<onAlarm><for>'PT1S'</for>{EMPTY}</onAlarm></pick>"),
    (63, f"<pick>{holding(TAKE.replace('receive', 'onMessage'), FROM_PARTS + EMPTY)}</pick>"),
    (64, flow(linked("a") + linked(targets="a"), "aa")),
    (65, linked("a")),
    (66, flow(linked("a"))),
    (68, flow(linked("aa") + linked(targets="a"))),
    (69, flow(linked("a") + linked(targets="aa"))),
    (70, flow(f"<while><condition>true()</condition>{linked('a')}</while>{linked(targets='a')}")),
    (71, flow(linked("a") + scope(CATCH_ALL.format(linked(targets="a"))))),
    (72, flow(f"<sequence>{linked(targets='a')}{linked('a')}</sequence>")),
    (73, flow(linked("a") + linked(targets="a").replace("<targets>", "<targets><joinCondition>$b</joinCondition>"))),
    (76, loop(head=f"<variables>{NUMBER}</variables>")),
    (77, scope(CATCH_ALL.format('<compensateScope target="deep"/>'), scope(body=scope(attributes='name="deep"')))),
    (81, scope(catching('faultVariable="f"'))),
    (84, on_event(head=links(("client", 'partnerRole="shop"')))),
    (85, on_event(content=FROM_PARTS)),
    (87, on_event('variable="e" messageType="s:Order"')),
    (88, on_event(content=uses())),
    (91, scope(body=scope(attributes='isolated="yes"'), attributes='isolated="yes"')),
    (95, on_event(body=copy("$e.body"))),
]  # fmt: skip
WARNINGS = [
    (3, scope(catching('faultName="b:selectionFailure"'), attributes='exitOnStandardFault="yes"')),
    (5, INVOKE.replace("/>", ' portType="s:Buyer"/>')),
    (16, scope(links(("p", "")))),
    (17, scope(links(("p", 'myRole="shop" initializePartnerRole="yes"')))),
    (27, copy("order/id")),
    (30, copy("b:getVariableProperty(concat('i', 'n'), 's:id')")),
    (32, copy('<from variable="in" part="body" endpointReference="myRole"/>')),
    (41, copy("b:doXslTransform('a.xsl', $in.body, $in.body, 1)")),
    (42, scope(f"<variables>{NUMBER}</variables>", copy('<from variable="n"/>', options='keepSrcElementName="yes"'))),
    (43, copy('<from variable="in"/>', '<to variable="out"/>')),
    (46, scope(SET, holding(INVOKE, uses()))),
    (47, TAKE.replace('variable="notice"', "")),
    (56, TELL),
    (57, scope(SET, holding(TELL, uses('initiate="join"')))),
    (67, flow(linked("ab") + linked(targets="ab"), "ab")),
    (71, flow(scope(CATCH_ALL.format(linked("a")), linked(targets="a")))),
    (74, loop("-1")),
    (75, loop(completion="<completionCondition><branches>3</branches></completionCondition>")),
    (78, scope(CATCH_ALL.format('<compensateScope target="s"/>'), scope(attributes='name="s"'))),
    (79, scope(CATCH_ALL.format(scope(f"<compensationHandler>{EMPTY}</compensationHandler>")))),
    (80, scope("<faultHandlers/>")),
    (82, flow("".join(scope(body=f"<flow>{linked(a)}{linked(targets=b)}</flow>") for a, b in ("ab", "ba")), "ab")),
    (83, scope("<eventHandlers/>")),
    (86, on_event(head='<variables><variable name="e" messageType="s:Notice"/></variables>')),
    (89, on_event('variable="e" messageType="s:Notice" messageExchange="x"')),
    (90, on_event('variable="notice"')),
    (92, scope(attributes='name="s"') * 2),
    (93, scope(catching(*['faultName="s:soldOut"'] * 2))),
    (94, copy('<from variable="in" part="body"/>', '<to variable="out" part="body"/>', 'keepSrcElementName="yes"')),
]


@pytest.mark.parametrize(
    ("rule", "step", "is_error"), [(*each, each in ERRORS) for each in ERRORS + WARNINGS], ids=lambda it: str(it)[:5]
)
def test_a_breach_is_named_with_its_line(tmp_path, rule, step, is_error):
    errors, warnings = told(write_process(tmp_path, f"{BUY}\n{step}"))
    assert bool(errors) == is_error
    assert BODY_LINE + 1 in [line for line, message in errors + warnings if f"SA{rule:05}" in message]


@pytest.mark.parametrize(
    ("rule", "file", "old", "new"),
    [
        (1, "shop.wsdl", '"done"><input', '"done"><output'),
        (2, "shop.wsdl", '"ping"', '"tell"'),
        (9, "P.bpel", "<import", '<extensions><extension namespace="urn:x" mustUnderstand="yes"/></extensions><import'),
        (11, "P.bpel", 'import namespace="urn:shop"', 'import namespace="urn:other"'),
        (12, "P.bpel", 'import namespace="urn:shop"', "import"),
        (13, "P.bpel", "<import", '<import importType="http://www.w3.org/2001/XMLSchema"'),
        (14, "shop.wsdl", '<message name="Nothing"/>', '<message name="Nothing"/>' * 2),
        (15, "P.bpel", ' createInstance="yes"', ""),
        (19, "shop.wsdl", 'name="id" type="xs:long"', 'name="id"'),
        (20, "shop.wsdl", 'messageType="s:Notice" part="body"', 'messageType="s:Notice"'),
        (22, "shop.wsdl", 'messageType="s:Notice" part', 'messageType="s:Order" part'),
        (26, "P.bpel", "</variables>", NUMBER.replace("/>", "><from>s:random()</from></variable>") + "</variables>"),
        (28, "P.bpel", "<targets>", "<targets><joinCondition>b:getVariableProperty('in', 's:id')</joinCondition>"),
        (29, "shop.wsdl", "<v:query>s:id", "<v:query>$in.body"),
        (31, "P.bpel", "'s:id'", "'not a name'"),
        (45, "shop.wsdl", 'name="id" type="xs:long"', 'name="id" type="s:Line"'),
        (56, "P.bpel", "<receive", f"{EMPTY}<receive"),
    ],
)
def test_a_breach_outside_the_activities_is_named(tmp_path, rule, file, old, new):
    steps = flow(linked("a") + linked(targets="a")) + copy("b:getVariableProperty('in', 's:id')")
    path = write_process(tmp_path, BUY + steps + REPLY, head=SET)
    assert told(path) == [[], []]
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    assert f"SA{rule:05}" in str(told(path))


def test_all_findings_are_listed_at_once_and_each_once(tmp_path):
    steps = [BUY, "<rethrow/>", INVOKE.replace("supplier", "suplier"), scope("<faultHandlers/>"), linked("a")]
    assert told(write_process(tmp_path, "\n".join(steps))) == [
        [
            (4, "SA00006: <rethrow> can stand only in a fault handler"),
            (5, "SA00010: unknown partner link 'suplier'; did you mean 'supplier'?"),
            (7, "SA00065: unknown link 'a'"),
        ],
        [(6, "SA00080: <faultHandlers> needs a <catch> or a <catchAll>")],
    ]


def test_a_literal_is_not_judged(tmp_path):
    assert told(write_process(tmp_path, BUY + copy("<from><link><source/></link></from>"), version=1)) == [[], []]


def test_a_stored_definition_is_not_judged_again(tmp_path):
    [document] = read_bpel(write_process(tmp_path, BUY, variables=NUMBER)).documents
    twice = document.body["process"].replace(NUMBER, NUMBER * 2)
    assert twice != document.body["process"]
    assert compile_process("P", {**document.body, "process": twice}).name == "P"


@pytest.mark.slow
def test_betsys_rule_is_named_for_each_of_its_processes(tmp_path_factory):
    paths = sorted(unpacked_suite("static-analysis", tmp_path_factory).rglob("*.bpel"))
    assert paths
    assert [path.name for path in paths if path.parents[1].name not in str(told(path))] == []


@pytest.mark.slow
def test_no_process_of_the_conformance_suite_is_refused():
    assert [path.name for path in outside_suite("bpel").rglob("*.bpel") if told(path)[0]] == []
