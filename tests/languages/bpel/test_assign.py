import pytest

from kickoff.model.errors import Fault
from tests.support.bpel import BUY, REPLY, copy

ORDER = {"id": 7, "rush": True, "line": [{"item": "tea", "count": 2}, {"item": "jam", "count": 3}]}
VARIABLES = (
    '<variable name="n" type="xs:int"/><variable name="big" type="xs:long"/><variable name="yes" type="xs:boolean"/>'
    '<variable name="line" type="s:Line"/><variable name="order" element="s:order"/>'
    '<variable name="again" messageType="s:Order"/><variable name="count" type="s:Count"/>'
    '<variable name="ten" type="xs:int"><from>10</from></variable>'
    '<variable name="twenty" type="xs:int"><from>$ten * 2</from></variable>'
)
WHOLE = copy("$in.body")
KEEP = 'keepSrcElementName="yes"'
STYLESHEET = """<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:s="urn:shop">{}</xsl:stylesheet>"""


def literal(content):
    return f"<from><literal>{content}</literal></from>"


@pytest.mark.parametrize(
    ("steps", "answer"),
    [
        (copy("$in.body/s:line[2]"), "answer(item(jam) count(3))"),
        (copy("sum($in.body/s:line/s:count) * 10000000000"), "answer(50000000000)"),
        (copy("concat(3000000000 + 1, ' ', substring(4000000000, 2, 1 div 0))"), "answer(3000000001 000000000)"),
        (copy("0.1 + 0.2"), "answer(0.3)"),
        (copy("$in.body/@rush"), "answer(true)"),
        (copy("$twenty"), "answer(20)"),
        (copy("false() and $n = 1"), "answer(false)"),
        (copy("'false'", "$yes") + copy("not($yes)"), "answer(true)"),
        (copy("2", "$n") + copy("$in.body/s:line[$n]/s:item"), "answer(jam)"),
        (copy(literal("9007199254740993"), "$big") + copy('<from variable="big"/>'), "answer(9007199254740993)"),
        (copy("$in.body/s:line[1]", "$line") + copy("$line/s:item"), "answer(tea)"),
        (copy('<from variable="in" part="body"><query>/s:order/s:id</query></from>'), "answer(7)"),
        (copy("8", '<to variable="in" property="s:id"/>') + copy("b:getVariableProperty('in', 's:id')"), "answer(8)"),
        (copy('<from variable="in"/>', '<to variable="again"/>') + copy("$again.body/s:id"), "answer(7)"),
        (copy(literal('<a xmlns="" x="1"><b/>t</a>')), "answer@x=1(!b)"),
        (copy(literal('<a x="1">t</a>')) + copy("'u'"), "answer@x=1(u)"),
        (copy(literal('<a x="1">t</a>')) + copy("2", "$out.body/@x"), "answer@x=2(t)"),
        (copy(literal("<a>t</a>")) + copy("'u'", "$out.body/text()"), "answer(u)"),
        (copy(literal("<s:shortAnswer>1</s:shortAnswer>"), options=KEEP), "shortAnswer(1)"),
        (copy(literal("<a><b/></a>")) + copy("$in.body/s:id", "$out.body/*", KEEP), "answer(id(7))"),
        (copy("1") + copy("$in.body/s:due", options='ignoreMissingFromData="yes"'), "answer(1)"),
        (WHOLE + '<validate variables="in"/>' + copy("'valid'"), "answer@rush=true(valid)"),
    ],
)
def test_a_copy(shop, steps, answer):
    assert shop.answer(steps, ORDER, variables=VARIABLES) == answer


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        (copy("$in.body/s:line"), "selectionFailure: '$in.body/s:line' selects 2 nodes"),
        (copy("1", "$out.body/s:id"), "selectionFailure: '$out.body/s:id' selects 0 nodes"),
        (copy("$n + 1"), "uninitializedVariable: n has no value yet"),
        (copy("$in.body", options=KEEP), "mismatchedAssignmentFailure: out.body holds a <answer>, not a <order>"),
        (copy("1", options=KEEP), "mismatchedAssignmentFailure: keepSrcElementName needs an element"),
        (copy('<from variable="in"/>'), "mismatchedAssignmentFailure: the message in can be copied only"),
        (copy("0", "$count") + '<validate variables="count"/>', "invalidVariables: count: [facet 'minInclusive']"),
        (copy("true()", "$n").replace("<assign>", '<assign validate="yes">'), "invalidVariables: n: 'true' is not"),
        (copy("'x'", "$in.body/s:id") + '<validate variables="in"/>', "invalidVariables: in.body: Element 'id': 'x'"),
        (copy("count('a')"), "subLanguageExecutionFault: invalid type"),
        ("<if><condition/><empty/></if>", "subLanguageExecutionFault: the expression is empty"),
        ("<wait><for>'30 minutes'</for></wait>", "invalidExpressionValue: '30 minutes' is not an xsd:duration"),
        (
            '<scope><variables><variable name="v" type="xs:int"><from>$n</from></variable></variables><empty/></scope>',
            "scopeInitializationFailure: uninitializedVariable",
        ),
        (
            copy("'ab'") + f"<while><condition>true()</condition>{copy('concat($out.body, $out.body)')}</while>",
            "valueTooLarge",
        ),
    ],
)
def test_a_fault(shop, steps, fault):
    with pytest.raises(Fault) as raised:
        shop.answer(steps, ORDER, variables=VARIABLES)
    assert str(raised.value).startswith(fault)


def test_an_assign_that_faults_changes_nothing(shop):
    both = (copy("2") + copy("$in.body/s:due")).replace("</assign><assign>", "")
    handler = f"<faultHandlers><catchAll>{REPLY}</catchAll></faultHandlers>"
    assert shop.answer(copy("1") + both, head=handler) == "answer(1)"


def test_an_element_with_no_namespace_stays_so_beneath_a_default_one(shop):
    order = {"body": '<order xmlns="urn:shop"><id>1</id></order>'}
    steps = copy(literal('<a xmlns=""><b><c/></b></a>'), "$in.body/s:id") + copy("$in.body/s:id")
    assert shop.answer(steps, order) == "answer(!b(!c))"


def test_the_prefix_of_an_xsi_type_survives_a_copy(shop):
    typed = '<a xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:type="s:Count">3</a>'
    assert shop.answer(copy(literal(typed)) + '<validate variables="out"/>').endswith(":Count(3)")


def test_a_stylesheet_takes_parameters_and_imports_and_needs_no_file_once_deployed(shop):
    (shop.folder / "xsl").mkdir()
    rule = """<xsl:template match="s:order">
        <s:a n="{$n + 1}"><xsl:value-of select="concat($who, s:id)"/></s:a></xsl:template>"""
    (shop.folder / "rules.xsl").write_text(STYLESHEET.format(f'<xsl:param name="who"/><xsl:param name="n"/>{rule}'))
    (shop.folder / "xsl" / "main.xsl").write_text(STYLESHEET.format('<xsl:import href="../rules.xsl"/>'))
    shop.deploy(BUY + copy("""b:doXslTransform('xsl/main.xsl', $in.body, 'who', "it's ", 'n', 1)""") + REPLY)
    (shop.folder / "rules.xsl").unlink()
    assert shop.buy() == "answer@n=2(it's 7)"


@pytest.mark.parametrize(
    ("value", "rule", "answer"),
    [
        ("$in.body/s:line", '<a><xsl:copy-of select="$p/s:item"/></a>', "answer(item(tea) item(jam))"),
        ("$line", '<a><xsl:value-of select="$p/s:count"/></a>', "answer(3)"),
        ("$in.body/s:due", '<a><xsl:value-of select="count($p)"/></a>', "answer(0)"),
        ("false()", '<a><xsl:value-of select="not($p)"/></a>', "answer(true)"),
        ("'€ &amp; $'", '<xsl:value-of select="$p"/>', "answer(€ & $)"),
    ],
)
def test_a_stylesheet_takes_any_value_and_gives_an_element_or_text(shop, value, rule, answer):
    content = f'<xsl:param name="p"/><xsl:template match="/">{rule}</xsl:template>'
    (shop.folder / "it.xsl").write_text(STYLESHEET.format(content))
    source = f"<from><documentation>Why.</documentation>b:doXslTransform('it.xsl', $in.body, 'p', {value})</from>"
    assert shop.answer(copy("$in.body/s:line[2]", "$line") + copy(source), ORDER, variables=VARIABLES) == answer


def test_oracles_wish_for_a_missing_target_to_be_made_is_met(shop):
    steps = copy("'a'", "$in.body/note", 'bpelx:insertMissingToData="yes"') + copy("$in.body/note")
    assert shop.answer(steps, oracle=True) == "answer(a)"


@pytest.mark.parametrize("place", ["file", "web"])
def test_a_stylesheet_reads_neither_files_nor_the_network(shop, web, place):
    url = (shop.folder / "shop.wsdl").as_uri() if place == "file" else web.url
    rule = f"""<xsl:template match="/"><a><xsl:copy-of select="document('{url}')"/></a></xsl:template>"""
    (shop.folder / "peek.xsl").write_text(STYLESHEET.format(rule))
    with pytest.raises(Fault, match=r"subLanguageExecutionFault.*denied"):
        shop.answer(copy("b:doXslTransform('peek.xsl', $in.body)"))
    assert not web.requests
