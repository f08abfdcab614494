"""That each of BPEL's activities and handlers reaches the interpreter as it was written."""

import pytest

from kickoff.model.errors import Fault
from tests.support.bpel import BUY, REPLY, copy, outline

THROW = '<throw faultName="s:no"/>'
VARIABLES = '<variable name="n" type="xs:int"><from>0</from></variable>'


def say(word):
    return copy(f"concat($out.body, {word})")


def scope(body, handlers="", attributes=""):
    return f"<scope {attributes}>{handlers}<sequence>{body}</sequence></scope>"


def catching(*catches, otherwise="<empty/>"):
    return f"<faultHandlers>{''.join(catches)}<catchAll>{otherwise}</catchAll></faultHandlers>"


def undoable(name):
    return scope("<empty/>", f"<compensationHandler>{say(repr(name))}</compensationHandler>", f'name="{name}"')


def for_each(first, last, more="", parallel="no"):
    bounds = f"<startCounterValue>{first}</startCounterValue><finalCounterValue>{last}</finalCounterValue>"
    return f'<forEach counterName="i" parallel="{parallel}">{bounds}{more}{scope(say("$i"))}</forEach>'


def catch(word, attributes):
    return f"<catch {attributes}>{say(repr(word))}</catch>"


BY_NAME = catch("name", 'faultName="s:no"')
BY_MESSAGE = catch("message", 'faultVariable="v" faultMessageType="s:Order"')
BY_ELEMENT = catch("element", 'faultVariable="v" faultElement="s:order"')
BY_BOTH = catch("both", 'faultName="s:no" faultVariable="v" faultElement="s:order"')
THROW_ORDER = '<throw faultName="s:no" faultVariable="in"/>'
DEAD_PATH = f"""<flow suppressJoinFailure="{{}}"><links><link name="a"/></links>
    <sequence><targets><target linkName="a"/></targets>{say("'dead'")}</sequence>
    <sequence><sources><source linkName="a"><transitionCondition>false()</transitionCondition></source></sources>
    {say("'live'")}</sequence></flow>"""


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        (f"<if><condition>0</condition>{say(1)}<elseif><condition>'a'</condition>{say(2)}</elseif></if>", "2"),
        (
            f"<repeatUntil>{scope(copy('$n + 1', '$n') + say('$n'))}<condition>$n = 3</condition></repeatUntil>",
            "123",
        ),
        (f"<if><condition>0</condition>{say(1)}<else/></if>{say(2)}", "2"),
        (f'<switch><case condition="0">{say(1)}</case><otherwise/></switch>{say(2)}', "2"),
        (for_each(2, "$in.body/s:id"), "234567"),
        (for_each(1, 5, "<completionCondition><branches>2</branches></completionCondition>"), "12"),
        (for_each(2, 1) + say("'none'"), "none"),
        (DEAD_PATH.format("yes"), "live"),
        (scope(say("$n"), VARIABLES.replace("0", "5").join(("<variables>", "</variables>"))) + say("$n"), "50"),
        (scope(THROW_ORDER, catching(BY_ELEMENT, BY_MESSAGE)), "message"),
        (scope(THROW_ORDER, catching(BY_MESSAGE, BY_NAME)), "name"),
        (scope(THROW_ORDER, catching(BY_NAME, BY_BOTH)), "both"),
        (scope(THROW, catching(BY_BOTH, BY_MESSAGE, otherwise=say("'all'"))), "all"),
        (scope(undoable("a") + undoable("b") + THROW, catching(otherwise="<compensate/>")), "ba"),
        (scope(undoable("a") + undoable("b") + THROW, catching(otherwise='<compensateScope target="a"/>')), "a"),
        (
            scope(
                "<flow>"
                + scope("<wait><for>'P1D'</for></wait>", f"<terminationHandler>{say(1)}</terminationHandler>")
                + f"<sequence><empty/><empty/>{THROW}</sequence></flow>",
                catching(otherwise=say(2)),
            ),
            "12",
        ),
    ],
)
def test_what_runs(shop, steps, said):
    assert shop.answer(copy("''") + steps, variables=VARIABLES) == f"answer({said})"


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        (for_each(-1, 1), "invalidExpressionValue"),
        (for_each(1, "'1_0'"), "invalidExpressionValue"),
        (for_each(1, 1.5), "invalidExpressionValue"),
        (for_each(1, 1, "<completionCondition><branches>2</branches></completionCondition>"), "invalidBranchCondition"),
        (DEAD_PATH.format("no"), "joinFailure"),
        (scope(THROW, catching(otherwise="<rethrow/>")), "{urn:shop}no"),
        (scope(copy("$in.body/s:due"), catching(), 'exitOnStandardFault="yes"'), "selectionFailure"),
        (
            scope(
                REPLY.replace("/>", ' messageExchange="x"/>'),
                '<messageExchanges><messageExchange name="x"/></messageExchanges>',
            ),
            "missingRequest",
        ),
        (
            scope(scope(THROW, catching(otherwise=copy("$in.body/s:due")), 'exitOnStandardFault="yes"'), catching()),
            "selectionFailure",
        ),
        ("<exit/>", "exited"),
    ],
)
def test_what_faults(shop, steps, name):
    with pytest.raises(Fault) as raised:
        shop.answer(copy("''") + steps)
    assert raised.value.name == name


def test_parts_go_straight_into_and_out_of_variables(shop):
    variables = '<variable name="order" element="s:order"/><variable name="id" type="xs:int"/>'
    receive = BUY.replace('variable="in" ', "").replace(
        "/>", '><fromParts><fromPart part="body" toVariable="order"/></fromParts></receive>'
    )
    reply = REPLY.replace(' variable="out"/>', '><toParts><toPart part="body" fromVariable="id"/></toParts></reply>')
    shop.deploy(receive + copy("$order/s:id + 1", "$id") + reply, variables=variables)
    assert shop.buy() == "answer(8)"


def test_an_alarm_repeats_until_its_scope_ends(shop):
    alarm = f"<onAlarm><for>'PT1M'</for><repeatEvery>'PT2M'</repeatEvery>{scope(say(1))}</onAlarm>"
    wait = "<wait><until>'2027-01-04T10:01:00'</until></wait>"
    shop.deploy(BUY + copy("''") + scope(wait, f"<eventHandlers>{alarm}</eventHandlers>") + REPLY)
    ticket = shop.engine.messages.send("P", "buy", {"id": 7}).ticket
    shop.timeline.advance("PT10M")
    assert outline(shop.engine.messages.reply(ticket, timeout=0)["body"]) == "answer(111)"
