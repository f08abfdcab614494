"""Fault, compensation, termination and event handlers, and isolation."""

import pytest

from kickoff.interpreter.basic import Empty, Throw
from kickoff.interpreter.catch import Catch, choose
from kickoff.interpreter.definition import Process
from kickoff.interpreter.scope import Scope
from kickoff.model.errors import Fault


def step(name, more=""):
    return (
        f"{{name: {name}, invoke: {{task: log:{name}}}, compensationHandler: {{invoke: {{task: log:un{name}}}}}{more}}}"
    )


def test_a_handler_sees_the_fault_and_the_process_goes_on(play):
    stage = play("""
        sequence:
          - scope: {throw: late, message: by a day, data: {days: 1}}
            faultHandlers:
              catchAll: {throw: wrong}
              late: {assign: {seen: "{{ [fault.name, fault.message, fault.data.days] }}"}}
          - invoke: {task: log:next}
        """)
    assert (stage.variables, stage.log) == ({"seen": ["late", "by a day", 1]}, ["next"])


def test_rethrow_passes_on_the_fault_of_its_own_handler(play):
    stage = play("""
        throw: first
        faultHandlers:
          first:
            - {throw: second, faultHandlers: {second: empty}}
            - assign: {fault: changed}
            - {scope: rethrow}
        """)
    assert stage.fault == "first"


def test_a_scopes_variables_hide_the_outer_ones(play):
    stage = play("""
        variables: {n: 1}
        scope: [{scope: {assign: {n: 3, seen: "{{ n }}"}}, variables: {n: 2}}]
        """)
    assert stage.variables == {"n": 1, "seen": 3}


def test_a_fault_in_a_scopes_variables_is_not_its_own(play):
    assert (
        play("scope: {empty: , variables: {n: '{{ x }}'}, faultHandlers: {catchAll: empty}}").fault
        == "expressionFailed"
    )


def test_catches_are_chosen_in_the_standards_order():
    ranked = [
        Catch(name, Empty(), fit=fit) for name in ("oops", None) for fit in (lambda fault: 2, lambda fault: 1, None)
    ]
    unfit = [Catch("other", Empty()), Catch("oops", Empty(), fit=lambda fault: 0)]
    for place, best in enumerate(ranked):
        assert choose([*unfit, *reversed(ranked[place:])], Fault("oops")) is best
    assert choose(unfit, Fault("oops")) is None


@pytest.mark.parametrize(
    ("name", "outcome"), [("selectionFailure", "faulted"), ("joinFailure", "completed"), ("mine", "completed")]
)
def test_exit_on_standard_fault(play, name, outcome):
    root = Scope(Throw(name), catches=[Catch(None, Empty())], exit_on_standard_fault=True)
    assert play(Process("P", root)).state.outcome == outcome


def test_a_fault_that_nothing_handles_undoes_what_has_completed_latest_first(play):
    stage = play(f"""
        sequence:
          - {step("a")}
          - scope: [{step("b")}, {step("c")}]
          - {{invoke: {{task: fail:d}}, compensationHandler: {{throw: never}}}}
        """)
    assert (stage.log, stage.fault) == (["a", "b", "c", "d", "unc", "unb", "una"], "d")


def test_a_fault_handler_undoes_only_what_it_asks_for_and_each_step_once(play):
    stage = play(f"""
        sequence: [{step("a")}, {step("b")}, {step("c")}, {{throw: oops}}]
        faultHandlers:
          oops: [{{compensate: a}}, {{compensate: a}}, {{scope: {{compensate: b}}}}]
        """)
    assert (stage.log[3:], stage.state.outcome) == (["una", "unb"], "completed")


def test_a_scope_that_handled_a_fault_is_not_compensated(play):
    stage = play("""
        sequence:
          - {throw: early, faultHandlers: {early: empty}, compensationHandler: {invoke: {task: log:undo}}}
          - throw: late
        """)
    assert (stage.log, stage.fault) == ([], "late")


def test_compensation_sees_its_scopes_variables_as_they_were_and_outer_ones_as_they_are(play):
    stage = play("""
        variables: {why: none}
        scope:
          - forEach: n
            in: [1, 2]
            do:
              invoke: {task: log:book, input: {seat: "{{ n * 10 }}"}}
              output: booking
              compensationHandler: {invoke: {task: log:cancel, input: {seat: "{{ booking.seat }}", why: "{{ why }}"}}}
          - assign: {why: storm}
          - throw: oops
        faultHandlers:
          oops: {compensate: , variables: {why: hidden}}
        """)
    assert stage.log[2:] == ["cancel 20 storm", "cancel 10 storm"]


def test_a_compensation_handler_decides_about_the_scopes_inside(play):
    stage = play(f"""
        sequence:
          - scope: [{step("a")}, {step("b")}]
            compensationHandler: [{{compensate: a}}, {{invoke: {{task: log:whole}}}}]
          - throw: oops
        """)
    assert stage.log[2:] == ["una", "whole"]


def test_a_fault_in_compensation_goes_to_whoever_asked_for_it(play):
    stage = play("""
        sequence: [{empty: , compensationHandler: {throw: stuck}}, {throw: oops}]
        faultHandlers:
          oops: {compensate: , faultHandlers: {stuck: {invoke: {task: log:alarm}}}}
        """)
    assert (stage.log, stage.state.outcome) == (["alarm"], "completed")


def test_termination_runs_from_the_inside_out_and_before_the_fault_handler(play):
    stage = play("""
        flow:
          - scope:
              invoke: {task: hang:upload}
              terminationHandler: [{wait: {for: PT5S}}, {invoke: {task: log:inner}}, {throw: unheard}]
            terminationHandler: {invoke: {task: log:outer}}
          - {scope: [{wait: {for: PT1S}}, {throw: oops}], terminationHandler: {throw: never}}
        faultHandlers:
          oops: {invoke: {task: log:handler}}
        """)
    assert (stage.wait(5).log, stage.cancelled) == (["upload"], ["upload"])
    assert (stage.wait(1).log, stage.state.outcome) == (["upload", "inner", "outer", "handler"], "completed")


def test_a_terminated_scope_undoes_what_has_completed_in_it(play):
    stage = play(f"""
        flow:
          - scope: [{step("a")}, {{wait: {{for: P1D}}}}]
          - [{{wait: {{for: PT1S}}}}, {{throw: oops}}]
        """).wait(1)
    assert (stage.log, stage.fault) == (["a", "una"], "oops")


def test_a_fault_handler_that_has_begun_is_left_to_finish(play):
    stage = play("""
        flow:
          - - throw: first
              faultHandlers: {first: [{wait: {for: PT5S}}, {invoke: {task: log:mended}}]}
            - invoke: {task: log:never}
          - [{wait: {for: PT1S}}, {throw: second}]
        faultHandlers: {second: {invoke: {task: log:outer}}}
        """)
    assert stage.wait(5).log == ["mended", "outer"]


@pytest.mark.parametrize(("isolated", "sum"), [("true", 3), ("false", 1)])
def test_isolated_scopes_lose_no_update(play, isolated, sum):
    stage = play(f"""
        variables: {{sum: 0}}
        forEach: n
        in: [1, 2, 3]
        parallel: true
        do:
          isolated: {isolated}
          scope:
            - assign: {{read: "{{{{ sum }}}}"}}
            - wait: {{for: PT1S}}
            - assign: {{sum: "{{{{ read + 1 }}}}"}}
        """)
    assert stage.wait(3).variables == {"sum": sum}


def test_an_isolated_scope_that_faults_lets_the_next_one_run(play):
    stage = play("""
        flow:
          - scope: {scope: [{wait: {for: PT1S}}, {throw: oops}], isolated: true}
            faultHandlers: {oops: empty}
          - scope: [empty, {invoke: {task: log:second}, isolated: true}]
        """)
    assert stage.log == []
    assert (stage.wait(1).log, stage.state.outcome) == (["second"], "completed")


def test_alarms_go_off_while_the_scope_lasts_and_may_finish_after_it(play):
    stage = play("""
        wait: {for: PT35S}
        eventHandlers:
          - {wait: {for: PT5S}, then: {invoke: {task: log:once}}}
          - {wait: {for: PT50S}, then: {throw: never}}
          - {wait: {repeatEvery: PT10S}, then: [{wait: {for: PT8S}}, {invoke: {task: log:again}}]}
        """)
    assert stage.wait(37).state.outcome is None
    assert (stage.wait(1).log, stage.state.outcome) == (["once", "again", "again", "again"], "completed")


def test_repeats_that_an_outage_passed_over_run_once_and_keep_their_grid(play):
    stage = play("{wait: {for: P1D}, eventHandlers: [{wait: {repeatEvery: PT10S}, then: {invoke: {task: log:ring}}}]}")
    stage.now = 95_000_000
    assert [len(stage.wait(seconds).log) for seconds in (0, 4, 1)] == [1, 1, 2]


def test_a_fault_in_an_event_handler_is_the_scopes(play):
    stage = play("""
        invoke: {task: hang:work}
        eventHandlers: [{receive: cancel, output: order, then: {throw: cancelled, data: "{{ order }}"}}]
        faultHandlers: {cancelled: {assign: {by: "{{ fault.data.by }}"}}}
        """).send("cancel", {"by": "desk"})
    assert (stage.variables, stage.cancelled) == ({"by": "desk"}, ["work"])


BOOK = """{
    invoke: {task: log:book, input: {seat: "{{ n }}"}}, output: booking,
    compensationHandler: {invoke: {task: log:cancel, input: {seat: "{{ booking.seat }}", n: "{{ n }}"}}}}"""
COUNT = '{assign: {n: "{{ n + 1 }}"}}'


@pytest.mark.parametrize(
    ("steps", "undone"),
    [
        (f'{{while: "{{{{ n < 2 }}}}", do: [{COUNT}, {BOOK}]}}', ["cancel 2 2", "cancel 1 1"]),
        (f'{{repeatUntil: "{{{{ n == 2 }}}}", do: [{BOOK}, {COUNT}]}}', ["cancel 1 1", "cancel 0 0"]),
        (f"{{forEach: item, in: [a, b], do: [{COUNT}, {BOOK}]}}", ["cancel 2 2", "cancel 1 1"]),
        (f"{BOOK}, {COUNT}, {BOOK}", ["cancel 1 1", "cancel 0 1"]),
    ],
    ids=["while", "repeatUntil", "forEach", "one name for two outputs"],
)
def test_a_handler_undoes_its_own_step_although_its_variables_have_been_set_again(play, steps, undone):
    stage = play(f"{{variables: {{n: 0, booking: null}}, sequence: [{steps}, {{throw: full}}]}}")
    assert stage.log[2:] == undone


def test_a_handler_shares_a_variable_that_it_sets(play):
    stage = play("""
        variables: {n: 0}
        sequence:
          - while: "{{ n < 3 }}"
            do: {assign: {n: "{{ n + 1 }}"}, compensationHandler: {assign: {n: "{{ n - 1 }}"}}}
          - throw: full
        """)
    assert stage.variables["n"] == 0
