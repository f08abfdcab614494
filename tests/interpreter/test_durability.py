"""Storing an instance between any two steps changes nothing."""

import orjson

from kickoff.interpreter.activity import Activity
from kickoff.languages.yaml.syntax import ACTIVITIES
from tests.support.stage import Stage, compiled

EVERYTHING = """
    variables: {turns: 0}
    sequence:
      - {receive: order, start: true, correlate: id, output: order}
      - validate: "{{ order.id > 0 }}"
      - scope:
          - forEach: line
            in: "{{ order.lines }}"
            parallel: true
            do:
              invoke: {task: log:reserve, input: {line: "{{ line }}"}}
              compensationHandler: {invoke: {task: log:release, input: {line: "{{ line }}"}}}
          - flow:
              - name: count
                isolated: true
                repeatUntil: "{{ turns > 1 }}"
                do: {assign: {turns: "{{ turns + 1 }}"}}
              - {after: count, while: "{{ turns < 4 }}", do: {assign: {turns: "{{ turns + 1 }}"}}}
              - {wait: {for: P1D}, terminationHandler: [{wait: {for: PT1S}}, {invoke: {task: log:cut}}]}
              - pick:
                  - {receive: cancel, correlate: id, then: {throw: cancelled}}
                  - {wait: {for: PT1H}, then: empty}
        eventHandlers:
          - {wait: {repeatEvery: PT2S}, then: {invoke: {task: log:remind}}}
          - {receive: status, correlate: id, then: {reply: status, data: "{{ turns }}"}}
        faultHandlers:
          cancelled:
            scope: [compensate, rethrow]
            faultHandlers: {catchAll: {reply: order, data: "{{ fault.name }}"}}
      - {send: P.later, data: {id: 1}, timeout: PT1S, faultHandlers: {timeout: empty}}
      - if: "{{ turns == 4 }}"
        then: [{reinstantiate: }, exit]
    """


def history(**options):
    stage = Stage(EVERYTHING, {"id": 1, "lines": ["a", "b"]}, **options)
    stage.wait(5).send("status", {"id": 1}, "curious").send("cancel", {"id": 1}).wait(5)
    return (
        stage.log,
        {caller: stage.answer(caller) for caller in stage.answers},
        orjson.dumps(stage.state.dump()).decode(),
    )


def test_a_process_with_every_activity_ends_in_the_same_state(single_steps):
    log, answers, state = in_one_go = history()
    assert log == ["reserve a", "reserve b", "remind", "remind", "cut", "release b", "release a"]
    assert answers == {"curious": 4, "starter": "cancelled"}
    assert '"outcome":"completed"' in state
    single_steps()
    assert history(reloads=True) == in_one_go


def test_that_process_does_use_every_activity():
    def kinds(base):
        return {kind for it in base.__subclasses__() for kind in (vars(it).get("kind"), *kinds(it))} - {"workflow"}

    assert {activity.kind for activity in compiled(EVERYTHING).activities} == kinds(Activity) - {None}
    assert [word for word in ACTIVITIES if word not in EVERYTHING] == []
