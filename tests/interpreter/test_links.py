"""Links in a flow, and dead-path elimination."""

import pytest


def test_a_step_waits_for_all_that_it_comes_after(play):
    stage = play("""
        flow:
          - {after: [a, b], invoke: {task: log:c}}
          - {name: a, wait: {for: PT1S}}
          - - wait: {for: PT2S}
            - {name: b, invoke: {task: log:b}}
        """)
    assert stage.wait(1).log == []
    assert stage.wait(1).log == ["b", "c"]


@pytest.mark.parametrize(
    ("join", "log"), [("all", []), ("any", ["c", "d"]), ("'{{ after.a and not after.b }}'", ["c", "d"])]
)
def test_a_skipped_step_skips_those_after_it(play, join, log):
    stage = play(f"""
        flow:
          - {{name: a, empty: }}
          - {{name: b, empty: }}
          - after: {{a: true, b: "{{{{ 1 > 2 }}}}"}}
            join: {join}
            sequence: [{{name: c, invoke: {{task: log:c}}}}]
          - {{after: c, invoke: {{task: log:d}}}}
        """)
    assert (stage.log, stage.state.outcome) == (log, "completed")


def test_a_join_failure_goes_to_the_enclosing_scope(play):
    stage = play("""
        flow:
          - {name: a, empty: }
          - after: {a: false}
            suppressJoinFailure: false
            empty:
            faultHandlers: {catchAll: empty}
        """)
    assert stage.fault == "joinFailure"


@pytest.mark.parametrize(
    "branch",
    [
        "{if: false, then: SOURCE}",
        "{if: true, then: empty, else: SOURCE}",
        "{pick: [{receive: m, then: SOURCE}, {wait: {for: PT1S}}]}",
        "{scope: [{throw: oops}, SOURCE], faultHandlers: {catchAll: empty}}",
        "{scope: empty, faultHandlers: {catchAll: SOURCE}}",
        "{scope: empty, terminationHandler: SOURCE}",
        "{scope: {throw: oops}, faultHandlers: {oops: empty, other: SOURCE}}",
    ],
)
def test_a_source_that_will_never_run_holds_nothing_up(play, branch):
    stage = play(f"""
        flow:
          - {branch.replace("SOURCE", "{name: source, throw: never}")}
          - {{after: source, join: "{{{{ not after.source }}}}", invoke: {{task: log:instead}}}}
        """).wait(1)
    assert (stage.log, stage.state.outcome) == (["instead"], "completed")


def test_a_link_may_leave_a_fault_handler(play):
    stage = play("""
        flow:
          - {throw: oops, faultHandlers: {oops: {name: mend, invoke: {task: log:mend}}}}
          - {after: mend, invoke: {task: log:report}}
        """)
    assert stage.log == ["mend", "report"]


def test_an_isolated_scope_takes_its_turn_only_when_its_links_have_come(play):
    stage = play("""
        flow:
          - {isolated: true, sequence: [{after: first, invoke: {task: log:second}}]}
          - {isolated: true, sequence: [{name: first, invoke: {task: log:first}}]}
        """)
    assert stage.log == ["first", "second"]


def test_each_turn_of_a_loop_has_fresh_links(play):
    stage = play("""
        forEach: n
        in: [1, 2]
        do:
          flow:
            - {after: a, invoke: {task: log:b}}
            - {name: a, sequence: [{wait: {for: PT1S}}, {invoke: {task: log:a}}]}
        """)
    assert stage.wait(2).log == ["a", "b", "a", "b"]
