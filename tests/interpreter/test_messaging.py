"""Messages between senders, nodes and instances, on every database."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from kickoff import Engine
from kickoff.cli import main
from kickoff.management.messages import NoReply
from kickoff.model.errors import Conflict, Fault, InvalidInput, NotFound
from kickoff.runtime.messaging import router
from kickoff.testing.clock import instant_of
from tests.support.databases import sql
from tests.support.stage import body_of
from tests.support.tasks import TASK

APPROVAL = """
    inputs: {id: integer, delay: {default: PT1S}}
    sequence:
      - wait: {for: "{{ delay }}"}
      - pick:
          - {receive: approve, match: {id: "{{ id }}"}, output: result}
          - {receive: reject, match: {id: "{{ id }}"}, then: {assign: {result: rejected}}}
          - {wait: {until: 2027-01-04T10:00:00Z}, then: {assign: {result: late}}}
    output: "{{ result }}"
    """
BASKET = """
    sequence:
      - {receive: add, start: true, correlate: basket, output: item}
      - assign: {items: "{{ [item.n] }}"}
      - while: "{{ items | length < 3 }}"
        do:
          - {receive: add, correlate: basket, output: item}
          - assign: {items: "{{ items + [item.n] }}"}
          - wait: {for: PT0.001S}
    output: "{{ items }}"
    """
DOUBLER = """
    sequence:
      - {receive: double, start: true, inputs: {n: integer}, output: request}
      - {if: "{{ request.n == 13 }}", then: {throw: unlucky, data: 13}}
      - {if: "{{ request.n == 0 }}", then: {wait: {for: P1D}}}
      - {reply: double, data: "{{ request.n * 2 }}"}
    """


def deployed(timeline):
    for name, text in {"Approval": APPROVAL, "Basket": BASKET, "Doubler": DOUBLER}.items():
        timeline.engine.define(name, body_of(text))
    return timeline


@pytest.fixture
def world(each_timeline):
    return deployed(each_timeline)


def outputs(engine):
    """Those of the instances that have ended, oldest first."""
    ids = sorted((item.instance for item in engine.history(limit=1000).items), key=float)
    return [engine.instance(id).output for id in ids]


def leftovers(db):
    tables = ("waiters", "messages", "message_keys", "inbox")
    counts = {table: sql(db, f"SELECT count(*) FROM kickoff_{table}")[0][0] for table in tables}
    counts["kept"] = sum(kept for (kept,) in sql(db, "SELECT kept FROM kickoff_mailboxes"))
    return {name: count for name, count in counts.items() if count}


def test_a_message_finds_its_own_instance(world, db):
    engine = world.engine
    first, second = (engine.start("Approval", {"id": id}).id for id in (1, 2))
    world.advance("PT1S")
    receipt = engine.messages.send("Approval", "approve", {"id": "2", "by": "desk"})
    world.settle()
    assert (receipt.outcome, receipt.instance, receipt.ticket) == ("delivered", second, None)
    assert (engine.instance(first).status, outputs(engine)) == ("waiting", [{"id": "2", "by": "desk"}])
    world.advance("PT2H")
    assert (outputs(engine)[0], leftovers(db)) == ("late", {})


def test_early_messages_are_kept_and_the_first_wins(world, db):
    engine = world.engine
    assert engine.messages.send("Approval", "reject", {"id": 1}).outcome == "kept"
    world.advance("PT1S")
    engine.messages.send("Approval", "approve", {"id": 1})
    for _ in range(2):
        engine.start("Approval", {"id": 1})
        world.advance("PT1S")
    assert (outputs(engine), leftovers(db)) == (["rejected", {"id": 1}], {})


@pytest.mark.parametrize("delay", ["PT1S", "PT30M"], ids=["it waited", "it had not got there"])
@pytest.mark.parametrize(("sent", "result"), [("09:59:59", {"id": 1}), ("10:00:01", "late")])
def test_a_message_that_came_before_the_deadline_wins_though_no_node_ran(world, delay, sent, result):
    world.engine.start("Approval", {"id": 1, "delay": delay})
    world.advance("PT1S")
    world.clock.advance_to(instant_of(f"2027-01-04T{sent}Z"))
    world.engine.messages.send("Approval", "approve", {"id": 1})
    world.outage(until="2027-01-04T12:00:00Z")
    assert outputs(world.engine) == [result]


def test_messages_join_the_live_instance_in_order_and_the_rest_start_the_next(world, db):
    sent = [world.engine.messages.send("Basket", "add", {"basket": "a", "n": n}).outcome for n in range(6)]
    world.advance("PT1S")
    assert sent == ["started"] + 5 * ["kept"]
    assert (outputs(world.engine), leftovers(db)) == ([[0, 1, 2], [3, 4, 5]], {})


def test_a_message_that_an_ending_instance_never_read_goes_to_the_next(world, db):
    engine = world.engine
    engine.start("Approval", {"id": 1})
    world.advance("PT1S")
    assert [engine.messages.send("Approval", it, {"id": 1}).outcome for it in ("reject", "approve")] == 2 * [
        "delivered"
    ]
    engine.start("Approval", {"id": 1})
    world.advance("PT1S")
    assert (outputs(engine), leftovers(db)) == (["rejected", {"id": 1}], {})


def test_an_instance_of_an_older_version_still_gets_its_message(world):
    world.engine.start("Approval", {"id": 1})
    world.advance("PT1S")
    world.engine.define("Approval", body_of("{receive: accept, match: {number: 1}}"))
    assert world.engine.messages.send("Approval", "approve", {"id": 1}).outcome == "delivered"


def test_callers_get_the_reply_or_the_fault_or_hear_of_the_abort(world, db):
    messages = world.engine.messages
    fine, unlucky, slow = (messages.send("Doubler", "double", {"n": n}) for n in ("4", 13, 0))
    world.settle()
    assert messages.reply(fine.ticket) == 8
    with pytest.raises(Fault) as caught:
        messages.reply(unlucky.ticket)
    assert (caught.value.name, caught.value.data) == ("unlucky", 13)
    with pytest.raises(NoReply):
        messages.reply(slow.ticket, timeout=0)
    world.engine.abort(slow.instance)
    with pytest.raises(Fault, match="stopped: it was aborted"):
        messages.reply(slow.ticket)


def test_an_abort_takes_the_messages_that_waited_for_the_instance_with_it(world, db):
    receipts = [world.engine.messages.send("Basket", "add", {"basket": "a", "n": n}) for n in range(3)]
    world.engine.abort(receipts[0].instance)
    world.advance("PT1S")
    assert (world.engine.instances().items, leftovers(db)) == ([], {})


@pytest.mark.parametrize("is_claimed_first", [True, False])
def test_start_gives_its_input_to_the_start_activity(world, is_claimed_first):
    world.engine.start("Basket", {"basket": "a", "n": 1}, name="mine")
    if is_claimed_first:
        world.settle()
    world.engine.messages.send("Basket", "add", {"basket": "a", "n": 2})
    world.settle()
    assert world.engine.instance("mine").variables == {"item": {"basket": "a", "n": 2}, "items": [1, 2]}


@pytest.mark.parametrize(
    ("process", "operation", "message", "error", "cause"),
    [
        ("Aproval", "approve", {}, NotFound, "did you mean 'Approval'"),
        ("Approval", "aprove", {}, NotFound, "takes no message 'aprove'; did you mean 'approve'"),
        ("Approval", "approve", {"Id": 1}, InvalidInput, "message: id has no value"),
        ("Basket", "add", {"n": 1}, InvalidInput, "message: basket has no value"),
        ("Doubler", "double", {"n": "many"}, InvalidInput, "message.n: 'many' is not of the type integer"),
        ("Doubler", "double", "x" * 2**23, InvalidInput, "the limit is"),
    ],
    ids=range(6),
)
def test_a_message_that_nothing_could_take_is_refused(timeline, sqlite_db, process, operation, message, error, cause):
    deployed(timeline)
    with pytest.raises(error, match=cause):
        timeline.engine.messages.send(process, operation, message)
    assert (timeline.engine.instances().items, leftovers(sqlite_db)) == ([], {})


def test_kept_messages_are_limited_and_expire(world, db, monkeypatch, caplog):
    monkeypatch.setattr(router, "MAX_KEPT", 2)
    for id in range(2):
        world.engine.messages.send("Approval", "approve", {"id": id})
    with pytest.raises(Conflict, match="2 messages already wait"):
        world.engine.messages.send("Approval", "approve", {"id": 2})
    world.advance("P7D")
    with caplog.at_level(logging.WARNING):
        world.do_chores()
    assert (leftovers(db), caplog.text.count("A message is dropped")) == ({}, 2)


def test_a_request_whose_caller_gave_up_is_never_taken(world):
    world.engine.define("Desk", body_of("sequence: [{receive: ask}, {reply: ask}]"))
    with pytest.raises(NoReply):
        world.engine.messages.call("Desk", "ask", timeout=0)
    id = world.engine.start("Desk").id
    world.settle()
    assert world.engine.instance(id).status == "waiting"


@pytest.mark.parametrize(
    ("send", "result"),
    [
        ("send: Doubler.double, data: {n: 2}, output: result", 4),
        ("send: Doubler.double, data: {n: 0}", "sent"),
        ("send: Doubler.double, data: {n: 13}, output: result", "unlucky"),
        ("send: Doubler.double, data: {n: 0}, output: result, timeout: PT5S", "timeout"),
        ("send: Doubler.treble", "noReceiver"),
        ("send: Doubler.double, data: {n: many}", "invalidRequest"),
    ],
)
def test_one_process_sends_to_another(timeline, send, result):
    world = deployed(timeline)
    text = f"""
        variables: {{result: sent}}
        sequence: [{{{send}}}]
        faultHandlers: {{catchAll: {{assign: {{result: "{{{{ fault.name }}}}"}}}}}}
        output: "{{{{ result }}}}"
        """
    world.engine.define("Caller", body_of(text))
    id = world.engine.start("Caller").id
    world.advance("PT5S")
    assert world.engine.instance(id).output == result


def test_a_process_that_sends_itself_its_start_message_is_one_chain(world):
    text = """
        sequence:
          - {receive: tick, start: true, output: last}
          - wait: {for: PT10S}
          - {send: Ticker.tick, data: {n: "{{ last.n + 1 }}"}}
        """
    world.engine.define("Ticker", body_of(text))
    first = world.engine.start("Ticker", {"n": 1}, name="ticker").id
    world.advance("PT35S")
    assert world.engine.instance("ticker").variables == {"last": {"n": 4}}
    world.engine.abort(first)
    world.advance("PT60S")
    assert [item.outcome for item in world.engine.history().items] == ["aborted"] + 3 * ["completed"]


def test_a_message_that_is_kept_for_such_a_chain_does_not_fork_it(timeline):
    text = """
        sequence:
          - {receive: tick, start: true, correlate: id}
          - wait: {for: PT10S}
          - {if: false, then: {receive: tick, correlate: id}}
          - {send: Ticker.tick, data: {id: 1}}
        """
    timeline.engine.define("Ticker", body_of(text))
    assert [timeline.engine.messages.send("Ticker", "tick", {"id": 1}).outcome for _ in "ab"] == ["started", "kept"]
    timeline.advance("PT25S")
    assert len(timeline.engine.instances().items) == 1


def test_such_a_chain_is_blocked_by_a_fault_before_its_send(timeline):
    timeline.engine.define("T", body_of("sequence: [{receive: tick, start: true}, {throw: oops}, {send: T.tick}]"))
    timeline.engine.start("T", name="ticker")
    timeline.settle()
    assert timeline.engine.instance("ticker").status == "blocked"


def test_a_message_reaches_an_instance_whose_other_branch_is_running(world, calls):
    calls.on("Busy", lambda context: context.sleep(30))
    world.engine.define("Busy", body_of(f"flow: [{{invoke: {{task: {TASK}}}}}, [{{receive: cancel}}, exit]]"))
    id = world.engine.start("Busy").id
    world.settle(until=lambda: len(calls))
    world.engine.messages.send("Busy", "cancel")
    world.settle()
    assert (world.engine.instance(id).status, calls.contexts[0].cancelled) == ("completed", True)


def test_no_message_is_lost_between_senders_and_two_nodes(db):
    text = """
        sequence:
          - {receive: open, start: true, correlate: id}
          - {receive: close, correlate: id, output: closing}
          - {reply: close, data: "{{ closing.id }}"}
        """
    with Engine(db) as one, Engine(db) as other, Engine(db) as outsider:
        one.define("Door", body_of(text))

        def converse(id):
            engine = (one, outsider)[id % 2]
            engine.messages.send("Door", "open", {"id": id})
            return engine.messages.call("Door", "close", {"id": id})

        with one.running("one"), other.running("other"), ThreadPoolExecutor(8) as senders:
            assert [*senders.map(converse, range(32))] == [*range(32)]
    assert leftovers(db) == {}


def test_kickoff_send(sqlite_db):
    def send(*words):
        result = CliRunner().invoke(main, ["send", "--db", sqlite_db, *words])
        return result.exit_code, result.output.strip()

    with Engine(sqlite_db) as engine, engine.running():
        engine.define("Doubler", body_of(DOUBLER))
        engine.define("Approval", body_of(APPROVAL))
        assert send("Doubler", "double", "n=21", "--wait") == (0, "42")
        assert send("Doubler", "double", "--message", '{"n": 13}', "--wait") == (1, "Error: unlucky 13")
        assert send("Doubler", "double", "n=0", "--wait", "--timeout", "0") == (
            1,
            "Error: no reply came within 0 seconds",
        )
        assert send("Approval", "approve", "id=1") == (0, "Kept until an instance waits for it")
        assert json.loads(send("Doubler", "double", "n=1", "--json")[1])["outcome"] == "started"
        assert send("Doubler", "double", "--message", "{")[0] == 2
