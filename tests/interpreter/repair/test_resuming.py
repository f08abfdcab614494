import pytest

from kickoff.interpreter.recovery import LateAnswer
from kickoff.interpreter.signals import Call, Stop
from kickoff.model.clock import SECOND
from kickoff.model.context import Poll
from kickoff.model.errors import Conflict, InvalidInput

PAY = "{name: pay, invoke: {task: log:pay}}"
UNDOABLE_PAY = "{name: pay, invoke: {task: log:pay}, compensationHandler: {name: refund, invoke: {task: log:refund}}}"
SHIP = "{name: ship, invoke: {task: hang:ship, input: {to: '{{ city }}'}%s}, output: parcel}"
MAIL = "{name: mail, invoke: {task: log:mail, input: {parcel: '{{ parcel }}'}}}"
FAIL_SOON = "[{wait: {for: PT1S}}, {name: check, invoke: {task: hang:check}}]"


def order(options="", first=PAY, more=""):
    inputs = "{city: {type: string, default: Rom}, count: {type: integer, default: 1}}"
    return f"{{inputs: {inputs}, variables: {{tries: 0}}, sequence: [{first}, {SHIP % options}, {MAIL}]{more}}}"


def failed(play, text, fault="away"):
    return play(text).end("ship", fault=fault)


def calls(stage, name):
    return [it for it in stage.effects if isinstance(it, Call) and it.request["task"].endswith(name)]


def test_it_goes_on_at_the_failed_step_with_the_same_request(play):
    stage = failed(play, order().replace("{{ city }}", "{{ now }}")).wait(60).resume(set={"tries": 1}).end("ship", 7)
    first, second = calls(stage, "ship")
    assert (second.request, second.occurrence, second.attempt) == (first.request, first.occurrence, 2)
    assert (stage.log[0], stage.log[3:], stage.state.outcome) == ("pay", ["mail 7"], "completed")


def test_a_resumed_step_has_its_retries_again(play):
    stage = failed(play, order(", retries: 1")).wait(10).end("ship", fault="away").resume()
    assert stage.end("ship", fault="away").wait(10).end("ship", 7).state.outcome == "completed"


def test_set_changes_what_the_failed_step_is_given(play):
    stage = failed(play, order()).resume(set={"city": "Roma", "count": "2", "tries": "3"})
    assert (stage.log[-1], stage.state.input["count"], stage.variables["tries"]) == ("ship Roma", 2, 3)
    assert stage.resumption.before == {"city": "Rom", "count": 1, "tries": 0}


@pytest.mark.parametrize(
    ("repair", "message"),
    [
        ({"set": {"ctiy": "Roma"}}, "set.ctiy: there is no such variable at the failed step; did you mean 'city'"),
        ({"set": {"count": "many"}}, "set.count: 'many' is not of the type integer"),
        ({"set": {"tries": "many"}}, "set.tries: 'many' is not of the type number"),
        ({"skip": True, "result": float("inf")}, "result: "),
    ],
)
def test_values_are_checked(play, repair, message):
    with pytest.raises(InvalidInput, match=message):
        failed(play, order()).resume(**repair)


def test_skip_takes_the_given_result(play):
    stage = failed(play, order()).resume(skip=True, result="P1")
    assert (stage.log, stage.state.outcome) == (["pay", "ship Rom", "mail P1"], "completed")


def test_newest_mends_the_failed_step(play):
    stage = failed(play, order()).resume(newest=order().replace("hang:ship", "log:send"))
    assert (stage.log[:3], stage.state.outcome) == (["pay", "ship Rom", "send Rom"], "completed")


@pytest.mark.parametrize(
    ("first", "more", "named"),
    [
        (UNDOABLE_PAY, "", "refund"),
        (PAY, ", faultHandlers: {away: [{name: tell, invoke: {task: log:tell}}, rethrow]}", "tell"),
        (PAY, ", faultHandlers: {away: {name: other way, invoke: {task: fail:other}}}", "other way"),
    ],
)
def test_it_is_refused_once_a_handler_has_made_a_call(play, first, more, named):
    with pytest.raises(Conflict, match=f"may have undone earlier steps: {named}$"):
        failed(play, order(first=first, more=more)).resume()


def test_a_handler_that_has_ended_before_the_fault_is_no_obstacle(play):
    handled = "{throw: oops, faultHandlers: {oops: {invoke: {task: log:tell}}}}"
    stage = play(order(first=handled))
    assert stage.state.recovery is None
    assert stage.end("ship", fault="away").resume().log == ["tell", "ship Rom", "ship Rom"]


def test_a_branch_that_was_cut_off_keeps_its_timer_and_hears_its_message(play):
    waits = "[{wait: {for: PT60S}}, {invoke: {task: log:late}}], [{receive: go}, {invoke: {task: log:gone}}]"
    stage = play(f"flow: [{waits}, {FAIL_SOON}]").wait(1).end("check", fault="away").wait(30).resume().end("check")
    assert stage.send("go").wait(28).log == ["check", "check", "gone"]
    assert stage.wait(1).state.outcome == "completed"


@pytest.mark.parametrize(("if_abandoned", "then"), [(None, "ask"), ({"task": "log:revoke"}, "send")])
def test_work_elsewhere_is_asked_after_again_unless_it_was_called_off(play, if_abandoned, then):
    stage = play(f"flow: [{{invoke: {{task: hang:send}}}}, {FAIL_SOON}]")
    stage.end("send", Poll({"task": "hang:ask"}, 5 * SECOND, if_abandoned=if_abandoned))
    stage.wait(1).end("check", fault="away").resume().end("check").wait(5)
    assert [name for name in stage.log if name != "check"] == ["send", then]


def test_a_reply_to_a_caller_who_has_had_the_fault_goes_nowhere(play):
    stage = play("sequence: [{receive: ask, start: true}, {invoke: {task: hang:ship}}, {reply: ask}]")
    assert stage.end("ship", fault="away").resume().end("ship").state.outcome == "completed"
    assert stage.answer("starter") == "away"


def test_a_result_that_came_late_is_kept(play):
    stage = play(f"{{variables: {{city: Rom}}, flow: [[{SHIP % ''}, {MAIL}], {FAIL_SOON}]}}")
    stage.wait(1).end("check", fault="away").resume(late={calls(stage, "ship")[0].step: LateAnswer("P1", None)})
    assert stage.log == ["ship Rom", "check", "check", "mail P1"]


@pytest.mark.parametrize("fault", ["outcomeUnknown", "timeout"])
def test_an_at_most_once_step_whose_outcome_is_unknown_needs_skip_or_force(play, fault):
    stage = failed(play, order(", onCrash: fault"), fault)
    with pytest.raises(Conflict, match="'ship' may run at most once"):
        stage.resume()
    assert stage.resume(force=True).end("ship", fault=fault).resume(skip=True).state.outcome == "completed"
    assert failed(play, order(", onCrash: fault")).resume().log == ["pay", "ship Rom", "ship Rom"]


def test_a_step_that_was_cut_off_can_be_skipped_by_name(play):
    stage = play(f"{{variables: {{city: Rom}}, flow: [{SHIP % ', onCrash: fault'}, {FAIL_SOON}]}}")
    with pytest.raises(Conflict, match="'ship' may run at most once"):
        stage.wait(1).end("check", fault="away").resume()
    assert stage.resume(skip=True, step="ship").end("check").state.outcome == "completed"


@pytest.mark.parametrize("block", ["", ", onFault: block"])
@pytest.mark.parametrize(
    ("steps", "output"),
    [
        ("sequence: [%s, {name: x, assign: {r: '{{ 6 // n }}'}}], output: '{{ r }}'", 3),
        ("sequence: [%s], output: '{{ 6 // n }}'", 3),
        ("sequence: [{repeatUntil: '{{ 6 // n }}', do: [%s, empty]}], output: done", "done"),
        ("forEach: i, in: [6], do: %s, collect: '{{ i // n }}', output: r", [3]),
        ("sequence: [%s, {name: x, variables: {a: '{{ 6 // n }}'}, assign: {r: '{{ a }}'}}], output: '{{ r }}'", 3),
    ],
)
def test_an_expression_that_failed_is_evaluated_again(play, block, steps, output):
    text = f"{{inputs: {{n: integer}}, {steps % PAY}{block}}}"
    mended = play(text, {"n": 0}).resume(set={"n": 2})
    updated = play(text, {"n": 0}).resume(newest=text.replace("// n", "// 2"))
    assert (mended.log, mended.state.output) == (["pay"], output)
    assert (updated.log, updated.state.output) == (["pay"], output)


BLOCKING = [order(", onFault: block", UNDOABLE_PAY), order(first=UNDOABLE_PAY, more=", onFault: block")]


@pytest.mark.parametrize("text", BLOCKING)
def test_block_parks_the_instance_before_anything_is_undone(play, text):
    stage = failed(play, text)
    assert (stage.state.is_blocked, stage.state.wake_at(0), stage.log) == (True, None, ["pay", "ship Rom"])
    assert stage.resume().end("ship", 7).log[2:] == ["ship Rom", "mail 7"]


@pytest.mark.parametrize("text", BLOCKING)
def test_a_stop_rolls_a_blocked_instance_back(play, text):
    stage = failed(play, text).apply(Stop())
    assert (stage.log[2:], stage.state.outcome) == (["refund"], "aborted")


def test_no_other_branch_begins_a_step_while_one_is_blocked(play):
    stage = play("{onFault: block, flow: [{throw: oops}, [{invoke: {task: log:a}}]], name: both}")
    assert stage.log == []
    assert stage.resume(skip=True).log == ["a"]


def test_a_rollback_that_is_blocked_goes_on_when_it_is_resumed(play):
    release = "{empty: null, compensationHandler: {invoke: {task: hang:release}, onFault: block}}"
    stage = play(f"sequence: [{UNDOABLE_PAY}, {release}, {{throw: oops}}]").end("release", fault="away")
    assert stage.resume().end("release").log == ["pay", "release", "release", "refund"]
    assert stage.fault == "oops"
