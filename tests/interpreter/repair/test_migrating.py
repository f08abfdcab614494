import pytest

from kickoff.interpreter.signals import Call
from kickoff.model.errors import Conflict

WAIT = "{name: rest, wait: {for: PT10S}}"


def call(name, task=None):
    return f"{{name: {name}, invoke: {{task: log:{task or name}}}}}"


A, B, C = call("a"), call("b"), call("c")


def steps(*written):
    return f"sequence: [{', '.join(written)}]"


@pytest.mark.parametrize(
    ("old", "new", "log"),
    [
        (steps(A, WAIT, B), steps(A, WAIT, call("b", "mended")), "a mended"),
        (steps(A, WAIT, B), steps(C, A, "empty", WAIT, B), "a b"),
        (steps(A, WAIT, B), steps(WAIT.replace("PT10S", "P1D"), C), "a c"),
        (WAIT, steps(WAIT, A), "a"),
        (steps(A, "{wait: {for: PT10S}}"), steps(C, A, "{wait: {for: PT10S}}", B), "a b"),
        (steps(A, WAIT), steps(A, f"{{{steps(WAIT, B)}}}", C), "a b c"),
        (f"flow: [{A}, [{WAIT}, {B}]]", f"flow: [[{WAIT}, {C}], {A}]", "a c"),
        (steps(WAIT, A), f"{{variables: {{n: 1}}, {steps(WAIT, '{if: true, then: ' + B + '}')}}}", "b"),
        (steps(WAIT), f"{{{steps(WAIT, '{throw: oops}')}, faultHandlers: {{oops: {C}}}}}", "c"),
    ],
)
def test_an_instance_goes_on_in_the_new_version_with_its_timer(play, old, new, log):
    stage = play(old).wait(5).migrate(new).wait(5)
    assert (" ".join(stage.log), stage.state.outcome) == (log, "completed")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (steps(A, WAIT), steps(A, B), "its step 'rest' is not in the newest version$"),
        (steps("{wait: {for: PT10S}}"), steps("{wait: {for: PT11S}}"), "known only while it is unchanged"),
        (steps(*["{wait: {for: PT10S}}"] * 2), steps(*["{wait: {for: PT10S}}"] * 2, A), "written alike"),
        (steps(A, WAIT), steps(A, f"{{while: true, do: {WAIT}}}"), "inside other kinds of step"),
        (steps(A, WAIT), steps(A, "{name: rest, receive: go}"), "inside other kinds of step"),
        (steps(A, WAIT), steps(WAIT, A), "the finished step 'a' would lie ahead"),
        (steps(A, WAIT), steps(A, WAIT, A), "the finished step 'a' would lie ahead"),
        (f"flow: [{A}, {WAIT}]", f"flow: [empty, [{WAIT}, {A}]]", "the finished step 'a' would lie ahead"),
        (
            steps(A, f"{{while: true, do: {WAIT}}}"),
            f"{{while: true, do: [{A}, {WAIT}]}}",
            "the finished step 'a' would lie ahead",
        ),
        (steps(WAIT, A), steps(A, WAIT), "the step 'a' has not run, and would lie behind"),
        (f"flow: [{WAIT}]", f"flow: [{WAIT}, {A}]", "other branches"),
        (WAIT, f"{{inputs: {{n: integer}}, {steps(WAIT)}}}", "does not take its input: n: is required"),
    ],
)
def test_an_instance_that_cannot_move_is_given_the_reason(play, old, new, reason):
    with pytest.raises(Conflict, match=reason):
        play(old).migrate(new)


def test_new_inputs_and_variables_get_their_first_values(play):
    declared = "inputs: {n: {default: 2}}, variables: {m: '{{ n + 1 }}', kept: 0}, output: '{{ [n, m, kept] }}'"
    stage = play(f"{{variables: {{kept: 5}}, {steps(WAIT)}}}").migrate(f"{{{declared}, {steps(WAIT)}}}")
    assert stage.wait(10).state.output == [2, 3, 5]


@pytest.mark.parametrize("loop", ["forEach: n, in: [1, 2], parallel: true", "forEach: n, in: [1, 2]"])
def test_a_loop_goes_on_from_its_place(play, loop):
    stage = play(f"{{{loop}, do: {WAIT}}}").migrate(f"{{{loop}, do: [{WAIT}, {A}]}}").wait(20)
    assert sorted(it.occurrence for it in stage.effects if isinstance(it, Call)) == ["a#1", "a#2"]


def test_finished_steps_are_undone_by_the_new_handlers(play):
    saga = steps("{name: pay, invoke: {task: log:pay}, compensationHandler: %s}", WAIT, "{throw: oops}")
    stage = play(saga % A)
    with pytest.raises(Conflict, match="'pay'"):
        stage.migrate(steps(f"{{empty: null, compensationHandler: {A}}}", WAIT))
    assert stage.migrate(saga.replace("[", f"[{C}, ") % B).wait(10).log == ["pay", "b"]


def test_a_receive_listens_for_the_new_message(play):
    stage = play(steps("{name: approval, receive: ok}")).migrate(steps("{name: approval, receive: approve}", A))
    assert stage.send("approve").log == ["a"]


def test_event_handlers_and_links_carry_over(play):
    text = f"{{flow: [{WAIT}, {{after: rest, sequence: [{A}, %s]}}], eventHandlers: [{{receive: ping, then: %s}}]}}"
    assert play(text % (B, B)).migrate(text % (C, C)).send("ping").wait(10).log == ["c", "a", "c"]


def test_a_handler_that_waits_keeps_its_fault(play):
    text = "{throw: oops, faultHandlers: {catchAll: %s}}"
    stage = play(text % WAIT).migrate(text % f"[{WAIT}, {{assign: {{seen: '{{{{ fault.name }}}}'}}}}]")
    assert stage.wait(10).variables == {"seen": "oops"}
