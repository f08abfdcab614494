"""XPath 2.0, and ODE's own functions and options."""

import pytest

from kickoff.languages.bpel.files.reader import read_bpel
from kickoff.languages.bpel.names import ODE
from kickoff.model.errors import Fault, InvalidInput
from tests.support.bpel import BUY, copy, write_process

ORDER = {"id": 7, "line": [{"item": "tea", "count": 2}, {"item": "jam", "count": 30}]}
LINES = "line(item(tea) count(2)) line(item(jam) count(30))"
VARIABLES = (
    '<variable name="due" type="xs:dateTime"><from>"2027-01-31T09:00:00Z"</from></variable>'
    '<variable name="term" type="xs:duration"><from>"P1M"</from></variable>'
    '<variable name="large" type="xs:long"><from>"9007199254740993"</from></variable>'
    '<variable name="unset" type="xs:string"/>'
)
LANGUAGE = f'expressionLanguage="urn:oasis:names:tc:wsbpel:2.0:sublang:xpath2.0" xmlns:ode="{ODE}"'


def in_xpath_2(*steps):
    return f"<sequence {LANGUAGE}>{''.join(steps)}</sequence>"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("$in.body/s:id + 1", "8"),
        ("'2027-01-04' &lt; '2027-01-05'", "true"),
        ("if ($in.body/s:id eq '7') then upper-case('it''s') (: no :) else $unset", "IT'S"),
        ("string-join(for $line in $in.body/s:line return concat($line/s:item, $line/*:count * 2), ' ')", "tea4 jam60"),
        ("some $count in ($in.body//s:count) satisfies $count > 10", "true"),
        ("($in.body/s:line except $in.body/s:line[1])/s:item", "jam"),
        ("$due + $term", "2027-02-28T09:00:00Z"),
        ("$due - xs:dayTimeDuration('PT36H')", "2027-01-29T21:00:00Z"),
        ("abs($large + 2)", "9007199254740995"),
        ("current-dateTime()", "2027-01-04T09:55:00+01:00"),
        ("lower-case(b:getVariableProperty('in', 's:id'))", "7"),
        ("$in/body/s:order/s:id", "7"),
        ("concat(substring-after($ode:pid, '.'), ' ', $ode:processQName)", "1 P"),
        ("ode:combine-url('http://a.example/b/c', '../d')", "http://a.example/d"),
        ("ode:compose-url('/{a}/{b}/{c=3}', 'a', 'x y')", "/x%20y//3"),
        ("ode:expand-template('/{id}/{b}', $in.body)", "/7/{b}"),
        ("ode:split-to-elements('a, b,,', ',', 'piece', 'urn:shop')", "piece(a) piece(b)"),
        ("ode:delete($in.body, $in.body/s:line)", "id(7)"),
        ("ode:delete($in.body/s:line[s:count eq '2'])", "id(7) line(item(jam) count(30))"),
        ("ode:insert-after($in.body, $in.body/s:id, $in.body//s:item)", f"id(7) item(tea) item(jam) {LINES}"),
        ("ode:insert-before($in.body/s:id, ode:rename($in.body/s:id, 's:key'))", f"key(7) id(7) {LINES}"),
        ("ode:insert-as-last-into($in.body/s:line[1], $in.body/s:id)", "item(tea) count(2) id(7)"),
        ("contains(ode:dom-to-string($in.body/s:id), 'id>') and true()", "true"),
    ],
)
def test_an_expression_gives(shop, expression, value):
    assert shop.answer(in_xpath_2(copy(expression)), ORDER, variables=VARIABLES) == f"answer({value})"


@pytest.mark.parametrize(
    ("expression", "fault"),
    [
        ("xs:double('')", "subLanguageExecutionFault"),
        ("upper-case($unset)", "uninitializedVariable"),
        ("(1, 2)", "selectionFailure"),
        ("ode:split-to-elements('a', '(', 'piece')", "subLanguageExecutionFault"),
        ("ode:process-property('absent')", "selectionFailure"),
    ],
)
def test_an_expression_faults(shop, expression, fault):
    with pytest.raises(Fault, match=fault):
        shop.answer(in_xpath_2(copy(expression)), variables=VARIABLES)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("if (1) then 2", "is not XPath 2.0"),
        ("abs(1))", "is not XPath 2.0"),
        ("s:unheard-of()", "is not XPath 2.0"),
        ("doc('shop.wsdl')", "a process reads no files"),
        ("upper-case($inn.body)", "unknown variable 'inn'"),
    ],
)
def test_an_expression_is_refused(tmp_path, expression, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_bpel(write_process(tmp_path, BUY + in_xpath_2(copy(expression))))


def test_a_target_may_be_chosen_in_xpath_2(shop):
    steps = copy("5", "$in.body/s:line[s:item eq 'jam']/s:count"), copy("false()", "$in.body/@rush[. ne '']")
    answer = shop.answer(in_xpath_2(*steps, copy("$in.body")), {**ORDER, "rush": True})
    assert answer == f"answer@rush=false(id(7) {LINES.replace('30', '5')})"


def test_a_copy_may_make_its_path_and_pass_over_a_variable_with_no_value(shop):
    steps = copy("1", "$out.body/s:a/s:b", 'insertMissingToData="yes"')
    steps += copy("$unset", options='ignoreUninitializedFromVariable="yes"')
    assert shop.answer(steps, variables=VARIABLES) == "answer(a(b(1)))"
