import orjson

from kickoff.interpreter.signals import Call
from kickoff.interpreter.state import State
from tests.support.stage import Stage, compiled


def ids(steps):
    return [it.step_id for it in compiled(f"sequence: [{steps}]").activities if it.kind == "invoke"]


def occurrences(stage):
    return [effect.occurrence for effect in stage.effects if isinstance(effect, Call)]


def test_a_step_keeps_its_id_when_it_moves_or_gains_a_handler():
    named, unnamed = ids("{name: pay, invoke: {task: a:b}}, {invoke: {task: c:d, retries: 1}}")
    moved = "empty, {invoke: {retries: 1, task: c:d}, isolated: true}, {name: pay, invoke: {task: e:f}, isolated: true}"
    assert (named, ids(moved)) == ("pay", [unnamed, named])
    assert ids("{invoke: {task: c:d, retries: 2}}") != [unnamed]


def test_steps_that_look_alike_have_different_ids():
    steps = ["{name: a, invoke: {task: a:b}}", "{name: a, invoke: {task: a:c}}", "{invoke: {task: a:b}}"] * 2
    assert len({*ids(", ".join(steps))}) == 6


def test_an_occurrence_names_the_iterations_whatever_the_timing(play):
    stage = play("""
        forEach: seconds
        in: [2, 1]
        parallel: true
        do:
          - wait: {for: "PT{{ seconds }}S"}
          - assign: {n: 0}
          - while: "{{ n < seconds }}"
            do:
              - name: pay
                invoke: {task: log:pay}
                compensationHandler: {name: refund, invoke: {task: log:refund}}
              - assign: {n: "{{ n + 1 }}"}
          - {if: "{{ seconds == 2 }}", then: {throw: oops}}
        """).wait(2)
    assert occurrences(stage) == ["pay#2.1", "pay#1.1", "pay#1.2", "refund#1.2", "refund#1.1", "refund#2.1"]


def test_events_are_counted_and_retries_are_not(play):
    stage = play("""
        wait: {for: PT2.5S}
        eventHandlers:
          - wait: {repeatEvery: PT1S}
            then: {name: ping, invoke: {task: fail:ping, retries: 1}, faultHandlers: {catchAll: empty}}
        """).wait(20)
    assert occurrences(stage) == ["ping#1", "ping#2"] * 2


def test_branches_that_version_1_began_have_different_occurrences():
    stage = Stage("{forEach: n, in: [1, 2], parallel: true, do: [{wait: {for: PT1S}}, {invoke: {task: log:a}}]}")
    stored = orjson.loads(orjson.dumps(stage.state.dump()).replace(b'" iteration"', b'" unknown"'))
    stage.state = State.load(stored, stage.process.activities)
    assert len({*occurrences(stage.wait(1))}) == 2
