"""The basic and the structured activities."""

import pytest

from kickoff.interpreter.run import MAX_OPEN_CALLS
from kickoff.interpreter.signals import Stop
from kickoff.model.clock import SECOND
from tests.support.stage import Stage


def test_assignments_see_the_earlier_ones_and_the_output_sees_all(play):
    stage = play(
        """
        inputs: {price: integer}
        variables: {rate: 2}
        assign: {net: "{{ price * rate }}", gross: "{{ net + 1 }}"}
        output: {total: "{{ gross }}"}
        """,
        {"price": "5"},
    )
    assert (stage.state.outcome, stage.state.output) == ("completed", {"total": 11})


def test_an_assignment_that_faults_changes_nothing(play):
    stage = play("""
        variables: {a: 1}
        assign: {a: 2, b: "{{ 1 / 0 }}"}
        """)
    assert (stage.fault, stage.variables) == ("expressionFailed", {"a": 1})


@pytest.mark.parametrize(("n", "taken"), [(1, "one"), (2, "two"), (3, "many")])
def test_if_takes_the_first_branch_that_holds(play, n, taken):
    text = """
        inputs: {n: integer}
        if: "{{ n < 2 }}"
        then: {invoke: {task: log:one}}
        elseif:
          - {if: "{{ n < 3 }}", then: {invoke: {task: log:two}}}
        else: {invoke: {task: log:many}}
        """
    assert play(text, {"n": n}).log == [taken]


@pytest.mark.parametrize(
    ("loop", "turns"),
    [("while: '{{ n < 3 }}'", 3), ("while: false", 0), ("repeatUntil: '{{ n >= 3 }}'", 3), ("repeatUntil: true", 1)],
)
def test_loops(play, loop, turns):
    assert play(f"variables: {{n: 0}}\n{loop}\ndo: {{assign: {{n: '{{{{ n + 1 }}}}'}}}}").variables == {"n": turns}


def test_a_flow_ends_with_its_last_branch(play):
    stage = play("""
        sequence:
          - flow:
              - [{wait: {for: PT20S}}, {invoke: {task: log:slow}}]
              - [{wait: {until: "1970-01-01T00:00:10Z"}}, {invoke: {task: log:quick}}]
          - invoke: {task: log:both}
        """)
    assert stage.wait(19).log == ["quick"]
    assert stage.wait(1).log == ["quick", "slow", "both"]


def test_exit_ends_every_branch_and_runs_no_handler(play):
    stage = play("""
        flow:
          - invoke: {task: hang:upload}
            terminationHandler: {invoke: {task: log:tidy}}
          - [{wait: {for: PT1S}}, exit]
        """).wait(1)
    assert (stage.state.outcome, stage.log, stage.cancelled) == ("completed", ["upload"], ["upload"])


def test_retries_wait_twice_as_long_each_time(play):
    stage = play("invoke: {task: fail:busy, retries: 2, retryDelay: PT5S}")
    assert [len(stage.wait(seconds).log) for seconds in (4, 1, 9, 1)] == [1, 2, 2, 3]
    assert stage.fault == "busy"


def test_validate(play):
    text = "inputs: {n: integer}\nvalidate: '{{ n > 0 }}'\nmessage: '{{ n }} is too few'"
    assert play(text, {"n": 1}).state.outcome == "completed"
    assert play(text, {"n": 0}).state.fault.items() >= {("name", "invalidVariables"), ("message", "0 is too few")}


def test_reinstantiate_names_the_next_inputs(play):
    assert play("inputs: {n: integer}\nreinstantiate: {n: '{{ n + 1 }}'}", {"n": 1}).state.successor == {"n": 2}


def test_a_stop_is_a_fault_that_handlers_see(play):
    stage = play("""
        wait: {for: P1D}
        faultHandlers:
          stopped: [{invoke: {task: log:tidy}}, rethrow]
        """).apply(Stop())
    assert (stage.log, stage.state.outcome) == (["tidy"], "aborted")


FOR_EACH = """
    forEach: seconds
    in: [3, 1, 2]
    %s
    do:
      - assign: {double: "{{ seconds * 2 }}"}
      - wait: {for: "PT{{ seconds }}S"}
      - invoke: {task: log:done, input: {n: "{{ double }}"}}
    collect: "{{ double }}"
    output: doubles
    """


@pytest.mark.parametrize(
    ("option", "order", "seconds"), [("", "624", 6), ("parallel: true", "246", 3), ("parallel: 2", "264", 3)]
)
def test_each_branch_has_its_own_variables_and_results_keep_the_order_of_the_items(play, option, order, seconds):
    stage = play(FOR_EACH % option)
    assert stage.wait(seconds - 1).state.outcome is None
    assert stage.wait(1).log == [f"done {n}" for n in order]
    assert stage.variables == {"doubles": [6, 2, 4]}


def test_branches_share_the_variables_that_were_set_before(play):
    stage = play("""
        variables: {sum: 0}
        forEach: n
        in: "{{ range(1, 251) }}"
        parallel: true
        do: {assign: {sum: "{{ sum + n }}"}}
        """)
    assert stage.variables == {"sum": 250 * 251 // 2}


def test_no_items_is_no_branch(play):
    assert play("{forEach: n, in: [], do: {throw: never}, collect: 1, output: all}").variables == {"all": []}


def test_enough_branches_terminate_the_rest(play):
    stage = play("""
        sequence:
          - forEach: n
            in: [1, 2, 3]
            parallel: true
            enough: 2
            do:
              wait: {for: "PT{{ n }}S"}
              terminationHandler: [{wait: {for: PT5S}}, {invoke: {task: log:cut, input: {n: "{{ n }}"}}}]
          - invoke: {task: log:next}
        """)
    assert stage.wait(6).log == []
    assert stage.wait(1).log == ["cut 3", "next"]


@pytest.mark.parametrize("parallel", ["true", "false"])
@pytest.mark.parametrize(
    ("enough", "fault"), [(2, None), (3, "completionConditionFailure"), (5, "invalidBranchCondition")]
)
def test_only_successful_branches_may_count(play, parallel, enough, fault):
    stage = play(f"""
        forEach: n
        in: [1, 2, 3, 4]
        parallel: {parallel}
        enough: {enough}
        successfulOnly: true
        do:
          validate: "{{{{ n is even }}}}"
          faultHandlers: {{catchAll: empty}}
        """)
    assert (stage.fault, stage.state.outcome) == (fault, "faulted" if fault else "completed")


def test_a_wide_for_each_stores_no_more_branches_than_can_be_worked_on():
    stage = Stage("{forEach: n, in: '{{ range(10000) }}', parallel: true, do: {invoke: {task: hang:work}}}")
    assert MAX_OPEN_CALLS <= len(stage.state.calls) <= 2 * MAX_OPEN_CALLS


def test_branches_that_wait_all_wait_at_once():
    stage = Stage("""
        forEach: n
        in: "{{ range(1000) }}"
        parallel: true
        do: [{invoke: {task: log:work}}, {wait: {for: PT1H}}]
        """)
    assert [*stage.state.timers.values()] == [3600 * SECOND] * 1000
    assert stage.wait(3600).state.outcome == "completed"


def test_a_fault_that_is_not_worth_a_retry_gets_none():
    text = "invoke: {{task: 'fail:{}', retries: 2, noRetry: [Declined, Expired]}}"
    assert Stage(text.format("Declined")).wait(3600).log == ["Declined"]
    assert Stage(text.format("Busy")).wait(3600).log == ["Busy"] * 3
