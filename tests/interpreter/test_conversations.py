"""Receive, reply and pick, with correlation sets and message exchanges."""

from operator import itemgetter

import pytest

from kickoff.interpreter.basic import Empty
from kickoff.interpreter.definition import Process
from kickoff.interpreter.inbound import Correlation, Inbound, start_input
from kickoff.interpreter.messaging import Receive, Reply
from kickoff.interpreter.scope import Scope
from kickoff.interpreter.structured import Flow, Sequence
from kickoff.model.clock import SECOND

PICK = """
    pick:
      - {receive: yes, match: {id: 7}, output: answer, then: {invoke: {task: log:yes, input: "{{ answer }}"}}}
      - {receive: no, match: {id: 7}}
      - {wait: {for: PT20S}, then: {throw: never}}
      - {wait: {for: PT10S}, then: {invoke: {task: log:late}}}
    """


def receive(operation, *, creates=False, exchange="", replies=True, **sets):
    correlations = [Correlation(name, itemgetter("id"), initiate) for name, initiate in sets.items()]
    return Receive(Inbound(operation, None, correlations, exchange, replies), creates)


def reply(operation, value, exchange=""):
    return Reply(operation, lambda variables: value, exchange=exchange)


def process(*steps):
    return Process("P", Scope(Sequence(steps)), accept=lambda given: start_input("open", {"id": 1}))


def test_a_request_gets_its_reply_before_the_instance_ends(play):
    stage = play(
        """
        sequence:
          - {receive: quote, start: true, output: order, inputs: {n: integer}}
          - {reply: quote, data: "{{ order.n * 2 }}"}
          - wait: {for: P1D}
        """,
        {"n": "4"},
    )
    assert (stage.answer("starter"), stage.state.outcome) == (8, None)


@pytest.mark.parametrize(
    ("then", "fault"),
    [
        ("{reply: ask, fault: refused}", "refused"),
        ("{throw: oops}", "oops"),
        ("exit", "exited"),
        ("empty", "missingReply"),
    ],
)
def test_a_caller_always_gets_an_answer(play, then, fault):
    stage = play(f"sequence: [{{receive: ask, start: true}}, {{if: true, then: {then}, else: {{reply: ask}}}}]")
    assert stage.answer("starter") == fault


def test_a_handler_may_make_up_for_a_missing_reply(play):
    stage = play("{receive: ask, start: true, faultHandlers: {missingReply: {reply: ask, data: sorry}}}")
    assert (stage.answer("starter"), stage.state.outcome) == ("sorry", "completed")


def test_a_second_reply_has_no_request(play):
    assert play("sequence: [{receive: ask, start: true}, {reply: ask}, {reply: ask}]").fault == "missingRequest"


def test_a_pick_takes_one_message_and_passes_on_the_others(play):
    stage = play(PICK).send("yes", {"id": 8}).send("yes", {"id": "7"}).wait(60)
    assert (stage.log, stage.passed_on, stage.state.outcome) == (["yes 7"], ["yes"], "completed")


@pytest.mark.parametrize(("sent_at", "log", "passed_on"), [(9, ["yes 7"], []), (11, ["late"], ["yes"])])
def test_what_came_first_wins_however_late_the_instance_hears_of_it(play, sent_at, log, passed_on):
    stage = play(PICK)
    stage.now = 60 * SECOND
    stage.send("yes", {"id": 7}, sent_at=sent_at * SECOND)
    assert (stage.log, stage.passed_on) == (log, passed_on)


def test_event_handlers_wait_for_the_start_and_answer_each_caller(play):
    stage = play(
        """
        sequence: [{receive: open, start: true, correlate: id}, {wait: {for: PT60S}}]
        eventHandlers:
          - receive: ask
            correlate: id
            output: question
            then: [{wait: {for: "PT{{ question.n }}S"}}, {reply: ask, data: "{{ question.n }}"}]
        """,
        {"id": 1},
    )
    stage.send("ask", {"id": 1, "n": 5}, "slow").send("ask", {"id": 1, "n": 2}, "quick").send("ask", {"id": 2}, "lost")
    assert [(caller, stage.answer(caller)) for caller in stage.wait(5).answers] == [("quick", 2), ("slow", 5)]
    assert stage.passed_on == ["ask"]


def test_parallel_branches_each_answer_their_own_caller(play):
    stage = play("""
        forEach: n
        in: [1, 2]
        parallel: true
        do: [{receive: ask, match: {n: "{{ n }}"}}, {wait: {for: PT1S}}, {reply: ask, data: "{{ n }}"}]
        """)
    stage.send("ask", {"n": 2}, "b").send("ask", {"n": 1}, "a").wait(1)
    assert (stage.answer("a"), stage.answer("b")) == (1, 2)


def test_exchanges_tell_requests_for_one_operation_apart(play):
    steps = (
        receive("open", creates=True, exchange="first", order="yes"),
        receive("open", exchange="second", order="no"),
        reply("open", 2, "second"),
        reply("open", 1, "first"),
    )
    stage = play(process(*steps)).send("open", {"id": 1}, "other")
    assert (stage.answer("starter"), stage.answer("other")) == (1, 2)


def test_a_scope_that_declares_an_exchange_must_reply_in_it(play):
    inner = Scope(receive("open", creates=True, exchange="own"), exchanges=["own"])
    assert play(process(inner, reply("open", 1, "own"))).answer("starter") == "missingReply"


@pytest.mark.parametrize(
    ("later", "fault"),
    [
        (lambda: receive("open", a="no"), "conflictingRequest"),
        (lambda: Flow([receive("ask", a="no"), receive("ask", a="no")]), "conflictingReceive"),
        (lambda: Flow([receive("ask", a="no"), receive("ask", b="no")]), "ambiguousReceive"),
        (lambda: receive("ask", a="yes"), "correlationViolation"),
    ],
)
def test_both_callers_hear_of_a_standard_fault(play, later, fault):
    definition = process(receive("open", creates=True, a="yes", b="yes"), later())
    stage = play(definition).send([*definition.operations][-1], {"id": 1}, "other")
    assert (stage.fault, stage.answer("starter"), stage.answer("other")) == (fault,) * 3


@pytest.mark.parametrize(
    "later",
    [
        lambda: receive("ask", other="no"),
        lambda: Scope(receive("ask", a="no"), correlation_sets=["a"]),
        lambda: Reply("open", lambda variables: {"id": 2}, correlations=[Correlation("a", itemgetter("id"), "join")]),
    ],
)
def test_a_set_must_be_initiated_and_agree(play, later):
    assert play(process(receive("open", creates=True, a="yes"), later())).fault == "correlationViolation"


def test_the_other_start_activity_joins_the_first(play):
    starts = [receive(operation, creates=True, replies=False, order="join") for operation in ("other", "open")]
    stage = play(process(Flow(starts), Empty())).send("other", {"id": 2})
    assert (stage.state.outcome, stage.passed_on) == (None, ["other"])
    assert stage.send("other", {"id": 1}).state.outcome == "completed"
