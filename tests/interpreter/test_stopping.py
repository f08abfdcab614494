"""A stop ends the instance, and whatever is cut off is undone."""

import pytest

from kickoff.interpreter.signals import Stop, StopCall

BOOK = "{invoke: {task: hang:book}, output: it, compensationHandler: {invoke: {task: log:unbook, input: '{{ it }}'}}}"
PAY = "{invoke: {task: log:pay}, compensationHandler: {invoke: {task: log:refund}}}"
FAIL_SOON = "[{wait: {for: PT1S}}, {throw: oops}]"


@pytest.mark.parametrize("loop", ["forEach: n\nin: [1, 2, 3]", "while: true", "repeatUntil: false"])
def test_a_handler_cleans_up_and_the_stop_goes_on_outwards(play, loop):
    stage = play(loop + "\ndo: {invoke: {task: hang:work}, faultHandlers: {catchAll: {invoke: {task: log:tidy}}}}")
    stage.apply(Stop()).end("work", fault="stopped")
    assert (stage.log, stage.state.outcome) == (["work", "tidy"], "aborted")


@pytest.mark.parametrize("handler", ["empty", "exit"])
def test_no_handler_turns_a_stop_into_a_success(play, handler):
    stage = play(f"{{wait: {{for: P1D}}, faultHandlers: {{catchAll: {handler}}}}}").apply(Stop())
    assert (stage.state.outcome, stage.fault) == ("aborted", "stopped")


def test_each_parallel_branch_cleans_up(play):
    tidy = "{catchAll: {invoke: {task: log:tidy, input: {n: '{{ n }}'}}}}"
    stage = play(f"{{forEach: n, in: [1, 2], parallel: true, do: {{wait: {{for: P1D}}, faultHandlers: {tidy}}}}}")
    assert (sorted(stage.apply(Stop()).log), stage.state.outcome) == (["tidy 1", "tidy 2"], "aborted")


@pytest.mark.parametrize("fault", [None, "stopped", "busy"])
def test_the_rollback_begins_once_the_running_call_has_ended(play, fault):
    stage = play(f"sequence: [{PAY}, {{invoke: {{task: hang:ship, retries: 3}}}}, {{invoke: {{task: log:mail}}}}]")
    stage.apply(Stop()).apply(Stop())
    [call] = stage.state.calls.values()
    assert (call.is_stopping, stage.effects.count(StopCall(call.step)), stage.log) == (True, 1, ["pay", "ship"])
    stage.end("ship", fault=fault)
    assert (stage.log, stage.state.outcome) == (["pay", "ship", "refund"], "aborted")


def test_a_stop_that_comes_too_late_for_the_last_call_undoes_nothing(play):
    stage = play(f"sequence: [{PAY}, {{invoke: {{task: hang:ship}}}}]").apply(Stop()).end("ship")
    assert (stage.log, stage.state.outcome) == (["pay", "ship"], "completed")


@pytest.mark.parametrize("handlers", ["", ", faultHandlers: {catchAll: compensate}"])
def test_a_stop_lets_a_rollback_finish(play, handlers):
    slow = "{empty: null, compensationHandler: {invoke: {task: hang:release, retries: 1}}}"
    stage = play(f"sequence: [{{sequence: [{PAY}, {slow}, {{throw: oops}}]{handlers}}}, {{invoke: {{task: log:on}}}}]")
    stage.apply(Stop()).end("release", fault="busy").wait(10).end("release")
    assert (stage.log, stage.fault) == (["pay", "release", "release", "refund"], "stopped" if handlers else "oops")


def test_a_stop_in_one_branch_lets_the_handler_in_another_finish(play):
    handling = "{throw: oops, faultHandlers: {oops: [{invoke: {task: hang:a}}, {invoke: {task: log:b}}]}}"
    stage = play(f"flow: [{handling}, {{wait: {{for: P1D}}}}]").apply(Stop()).end("a")
    assert (stage.log, stage.state.outcome) == (["a", "b"], "aborted")


def test_a_loop_with_no_call_is_stopped(play):
    stage = play("{while: true, do: {wait: {for: PT1S}, faultHandlers: {catchAll: empty}}}").wait(3).apply(Stop())
    assert stage.state.outcome == "aborted"


@pytest.mark.parametrize("is_stopped", [False, True])
@pytest.mark.parametrize(("fault", "undone"), [(None, ["unbook 7"]), ("full", [])])
def test_a_call_that_can_be_undone_is_waited_for(play, is_stopped, fault, undone):
    stage = play(f"sequence: [{PAY}, {{flow: [{BOOK}, {FAIL_SOON}]}}]")
    stage.apply(Stop()) if is_stopped else stage.wait(1)
    assert (stage.log, stage.cancelled) == (["pay", "book"], [])
    assert not any(call.is_stopping for call in stage.state.calls.values())
    stage.end("book", {"id": 7}, fault)
    assert (stage.log, stage.fault) == (["pay", "book", *undone, "refund"], "stopped" if is_stopped else "oops")


def test_a_call_that_would_complete_its_scope_is_waited_for_and_undone(play):
    booking = "{sequence: [{invoke: {task: log:look}}, {invoke: {task: hang:book}}], compensationHandler: %s}"
    stage = play(f"flow: [{booking % '{invoke: {task: log:unbook}}'}, {FAIL_SOON}]").wait(1).end("book")
    assert (stage.log, stage.fault) == (["look", "book", "unbook"], "oops")


@pytest.mark.parametrize("is_stopped", [False, True])
@pytest.mark.parametrize("call", ["%s", "{if: true, then: %s}"])
@pytest.mark.parametrize(("id", "undone"), [(7, ["unbook 8"]), (0, [])])
def test_steps_that_take_no_time_complete_the_scope_so_that_it_is_undone(play, is_stopped, call, id, undone):
    book = call % "{invoke: {task: hang:book}, output: it}"
    steps = f"[{book}, {{validate: '{{{{ it.id > 0 }}}}'}}, {{assign: {{booked: {{id: '{{{{ it.id + 1 }}}}'}}}}}}]"
    unbook = "{invoke: {task: log:unbook, input: '{{ booked }}'}}"
    stage = play(f"sequence: [{PAY}, {{flow: [{{scope: {steps}, compensationHandler: {unbook}}}, {FAIL_SOON}]}}]")
    stage.apply(Stop()) if is_stopped else stage.wait(1)
    stage.end("book", {"id": id})
    assert (stage.log, stage.fault) == (["pay", "book", *undone, "refund"], "stopped" if is_stopped else "oops")


def test_a_stopped_process_of_one_call_undoes_it(play):
    stage = play(BOOK).apply(Stop()).end("book", {"id": 7})
    assert (stage.log, stage.state.outcome) == (["book", "unbook 7"], "aborted")


def test_a_booking_that_comes_after_enough_is_undone(play):
    stage = play(f"{{forEach: n, in: [1, 2], parallel: true, enough: 1, do: {BOOK}}}")
    stage.end("book", {"id": 1}).end("book", {"id": 2})
    assert (stage.log, stage.state.outcome) == (["book", "book", "unbook 2"], "completed")


@pytest.mark.parametrize(("fault", "last"), [(None, "unbook"), ("full", "cut")])
def test_the_termination_handler_runs_only_if_the_call_did_not_succeed(play, fault, last):
    handlers = "compensationHandler: {invoke: {task: fail:unbook}}, terminationHandler: {invoke: {task: log:cut}}"
    stage = play(f"flow: [{{invoke: {{task: hang:book, retries: 2}}, {handlers}}}, {FAIL_SOON}]")
    stage.wait(1).end("book", fault=fault)
    assert (stage.log, stage.fault, stage.state.outcome) == (["book", last], "oops", "faulted")


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("{invoke: {process: Child}}", "stopped"),
        ("{invoke: {process: Child, timeout: PT1S}}", "timeout"),
        (f"{{flow: [{{invoke: {{process: Child}}}}, {FAIL_SOON}]}}", "oops"),
    ],
)
@pytest.mark.parametrize("first", ["empty", PAY])
def test_a_child_rolls_back_before_its_caller_does(play, first, step, fault):
    stage = play(f"sequence: [{first}, {step}]")
    stage.apply(Stop()) if fault == "stopped" else stage.wait(1)
    assert (stage.log[-1], stage.state.outcome) == ("stop Child", None)
    stage.end("Child", fault="stopped")
    assert (stage.fault, "refund" in stage.log, stage.state.frames) == (fault, first == PAY, {})


def test_a_handler_may_reinstantiate_a_stopped_process(play):
    stage = play("{wait: {for: P1D}, faultHandlers: {catchAll: {reinstantiate: {}}}}").apply(Stop())
    assert (stage.state.successor, stage.state.outcome) == ({}, "aborted")
