import re
from pathlib import Path

import pytest

from kickoff.languages.bpel.files.reader import read_bpel
from kickoff.management.files.loading import check
from kickoff.model.errors import InvalidInput
from tests.support.bpel import BODY_LINE, BUY, INVOKE, REPLY, copy, write_process, write_suitcase


def refusal(path):
    with pytest.raises(InvalidInput) as raised:
        read_bpel(path)
    return str(raised.value).removeprefix(f"{path.parent}/")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def linked(source="", target=""):
    sources = source and f'<sources><source linkName="{source}"/></sources>'
    targets = target and f'<targets><target linkName="{target}"/></targets>'
    return f"<empty>{targets}{sources}</empty>"


def flow(content, links="a"):
    return f"<flow><links>{''.join(f'<link name={name!r}/>' for name in links)}</links>{content}</flow>"


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (copy("$inn.body"), "unknown variable 'inn'; did you mean 'in'?"),
        (copy("$in.payload"), "unknown part of in 'payload'"),
        (copy("$in"), "in is a message Order, so one of its parts must be named"),
        (copy("b:getVariableData('ni', 'body', concat('a', 'b'))"), "unknown variable 'ni'"),
        (copy("1 +"), "'1 +' is not XPath 1.0"),
        (copy("true("), "'true(' is not XPath 1.0"),
        (copy("$in.body/x:id"), "the namespace prefix 'x' is not declared"),
        (copy("ora:readFile('a')"), "the function ora:readFile is not supported"),
        (copy("concta(1, 2)"), "the function concta is not supported; did you mean 'concat'?"),
        (copy("substring('a')"), "the function substring cannot take 1 argument"),
        (copy("1", "concat('a', 'b')"), "must begin with the variable that takes the copy"),
        (copy('<from variable="out" property="s:id"/>'), "no propertyAlias says where id is in the messageType Answer"),
        (copy('<from expressionLanguage="urn:js">1</from>'), "the expressionLanguage 'urn:js' is not supported"),
        (INVOKE.replace("supplier", "suplier"), "unknown partner link 'suplier'; did you mean 'supplier'?"),
        (INVOKE.replace("buy", "sell"), "unknown operation 'sell'"),
        (INVOKE.replace('"in"', '"out"'), "the variable out cannot hold the message Order"),
        (
            INVOKE.replace('inputVariable="in"', ""),
            "<invoke> needs the attribute inputVariable, or a <toPart> for body",
        ),
        (REPLY.replace("buy", "tell"), "the operation tell is one-way, so it takes no reply"),
        (REPLY.replace("/>", ' faultName="s:closed"/>'), "unknown fault of buy 'closed'"),
        (REPLY.replace("/>", ' messageExchange="x"/>'), "unknown message exchange 'x'"),
        (
            REPLY.replace("/>", '><correlations><correlation set="x"/></correlations></reply>'),
            "unknown correlation set",
        ),
        (flow(linked("a", "b") + linked("b", "a"), "ab"), "these links form a cycle"),
        (flow(f"<sequence>{linked(target='a')}{linked('a')}</sequence>"), "these links form a cycle"),
        (flow(linked("a")), "the link a has no target"),
        (flow(linked("a") * 2), "the link a has a source already"),
        (linked("a"), "unknown link 'a'"),
        (
            flow(f"<while><condition>true()</condition>{linked('a')}</while>{linked(target='a')}"),
            "the link a may not cross the boundary of a <while>",
        ),
        ("<rethrow/>", "<rethrow> can stand only in a fault handler"),
        ("<compensate/>", "<compensate> can stand only in a fault, compensation or termination handler"),
        (
            '<scope><faultHandlers><catchAll><compensateScope target="x"/></catchAll></faultHandlers><empty/></scope>',
            "unknown scope directly inside this handler's 'x'",
        ),
        ('<scope isolated="yes"><scope isolated="yes"><empty/></scope></scope>', "an isolated scope cannot stand"),
        ("<scope><empty/><empty/></scope>", "<scope> holds only one activity"),
        ("<wait/>", "<wait> needs exactly one of for and until"),
        ("<asign/>", "<asign> cannot stand in <sequence>; did you mean 'assign'?"),
        ('<bpelx:signal to="master"/>', "bpelx:signal is not supported; have the two processes invoke and receive"),
        ("<extensionActivity><s:script/></extensionActivity>", "the extension activity script is not supported"),
        ('<empty bpelx:eventName="s:sold"/>', "bpelx:eventName is not supported"),
        ('<scope atomic="yes"><empty/></scope>', "an atomic scope is not supported"),
        ('<scope xmlns:a="http://ode.apache.org/atomicScope" a:scope="yes"><empty/></scope>', "an atomic scope"),
        (
            '<scope xmlns:x="http://ode.apache.org/externalVariables"><variables>'
            '<variable name="row" element="s:order" x:id="orders"/></variables><empty/></scope>',
            "an external variable is not supported",
        ),
        (copy('<from variable="in" header="id"/>'), "a header that is no part of the message is not supported"),
        ("<sequence>" * 120 + "<empty/>" + "</sequence>" * 120, "the process nests more than 100 levels"),
        ("<sequence>" * 300 + "</sequence>" * 300, "malformed XML: Excessive depth in document: 256, line"),
    ],
)
def test_a_mistake_is_refused_with_its_file_and_line(tmp_path, step, cause):
    told = refusal(write_process(tmp_path, f"{BUY}\n{step}", oracle=True))
    assert told.startswith(f"P.bpel:{BODY_LINE + 1}: ")
    assert cause in told


def test_the_deepest_process_that_is_taken_runs(shop):
    assert shop.answer("<scope>" * 96 + copy("(" * 45 + "1" + ")" * 45) + "</scope>" * 96) == "answer(1)"


@pytest.mark.parametrize(
    ("file", "old", "new", "told"),
    [
        (
            "P.bpel",
            ' createInstance="yes"',
            "",
            "P.bpel:1: the process needs a <receive> or <pick> with createInstance",
        ),
        ("P.bpel", '"shop.wsdl"', '"shops.wsdl"', "P.bpel:1: there is no file 'shops.wsdl'"),
        ("P.bpel", '"shop.wsdl"', '"P.bpel"', "P.bpel:1: 'P.bpel' should hold"),
        ("P.bpel", '"notice"', '"in"', "P.bpel:2: the variable in is declared twice"),
        (
            "P.bpel",
            "s:Order",
            "xs:Order",
            "P.bpel:2: unknown message {http://www.w3.org/2001/XMLSchema}Order; there is",
        ),
        ("P.bpel", "<process", '<!DOCTYPE p [<!ENTITY e "x">]><process', "P.bpel: XML entities are not resolved"),
        ("shop.wsdl", '"s:order"', '"s:orders"', "shop.wsdl:5: unknown element 'orders'; did you mean 'order'?"),
        ("types/shop.xsd", '"xs:dateTime"', '"xs:datetime"', "types/shop.xsd:12: unknown XML Schema type 'datetime'"),
    ],
)
def test_a_mistake_in_any_file_is_placed(tmp_path, file, old, new, told):
    path = write_process(tmp_path, BUY)
    edit(tmp_path / file, old, new)
    assert re.sub(r"SA\d+: ", "", refusal(path)).startswith(told)


def test_all_obstacles_are_told_at_once_and_none_that_follows_from_another(tmp_path):
    steps = [
        BUY,
        "<asign/>",
        copy("$lost"),
        f"<if><condition>1 +</condition>{INVOKE.replace('buy', 'sell')}</if>",
        "<assign><copy><from>$a</from><to>$out.body</to></copy>",
        "<copy><from>$b</from><to>$out.body</to></copy></assign>",
        '<bpelx:exec name="audit">log();</bpelx:exec>',
    ]
    write_suitcase(tmp_path, httpPassword="hunter2")
    write_process(tmp_path, "\n".join(steps), variables='<variable name="lost" element="s:invoice"/>', oracle=True)
    report = check([tmp_path], 0)
    assert [(Path(each.file).name, each.line) for each in report.errors] == [
        ("bpel.xml", 2),
        *(("P.bpel", line) for line in (2, 4, 6, 6, 7, 8)),
    ]
    assert any("audit is Java" in each.message for each in report.warnings)


def test_a_password_is_never_stored(tmp_path):
    write_suitcase(tmp_path, httpPassword="hunter2")
    told = refusal(write_process(tmp_path, BUY))
    assert told == "bpel.xml:2: a password would be stored as it stands; write ${env:NAME} instead"


def test_what_is_not_honoured_is_a_warning(tmp_path):
    write_suitcase(tmp_path, retryMaxCount=2)
    warnings = read_bpel(write_process(tmp_path, BUY + copy("b:doXslTransform('no.xsl', $in.body)"))).warnings
    assert [str(warning).removeprefix(f"{tmp_path}/") for warning in warnings] == [
        "bpel.xml:2: the property retryMaxCount has no effect",
        "P.bpel:3: there was no stylesheet 'no.xsl' beside the process, so this will fault with xsltStylesheetNotFound",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_a_file_from_windows_is_the_same_process(tmp_path, encoding):
    path = write_process(tmp_path, BUY + copy("'café'"))
    clean = read_bpel(path).documents
    text = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\n{path.read_text()}'
    path.write_text(text, encoding, newline="\r\n")
    assert read_bpel(path).documents == clean
