"""How messages find Python workflows, and single instances."""

import asyncio

import pytest

from kickoff import Conflict, InvalidInput, NotFound, receive, workflow
from kickoff.console import create_app
from tests.support.api import refusal, with_token
from tests.support.shop import ORDER, fulfil


@workflow
async def waiting(match: dict, first: float = 0):
    await asyncio.sleep(first)
    return await receive("paid", match=match)


@workflow
async def waiting_anew(match: dict):
    return ["new", await receive("paid", match=match)]


@pytest.fixture
def engine(each_timeline):
    each_timeline.engine.define("Waiting", {"workflow": waiting.name})
    return each_timeline.engine


def test_a_message_finds_the_instance_that_matches_it(each_timeline, engine):
    matches = [{"order": 1}, {"order": 2, "shop": "a"}, {"order": 2, "shop": "b"}]
    messages = [{"order": "1", "shop": "z"}, {"order": 2, "shop": "a"}, {"order": 2, "shop": "b", "more": [1]}]
    assert engine.messages.send("Waiting", "paid", messages[2]).outcome == "kept"
    handles = [engine.enqueue(waiting, match) for match in matches]
    each_timeline.settle()
    assert engine.messages.send("Waiting", "paid", {"order": 3}).outcome == "kept"
    assert engine.messages.send("Waiting", "paid", messages[1]).instance == handles[1].id
    assert engine.messages.send(waiting.name, "paid", messages[0]).instance == handles[0].id
    each_timeline.settle()
    assert [handle.result(timeout=0) for handle in handles] == messages
    with pytest.raises(NotFound, match="no workflow of that name"):
        engine.messages.send("shop:mistyped", "paid")
    with pytest.raises(InvalidInput, match="name: must be text"):
        engine.messages.send("Waiting", {"order": 1})


def test_a_name_still_reaches_the_instances_of_the_function_that_it_had(each_timeline, engine):
    old = engine.start("Waiting", {"match": {"order": 1}})
    each_timeline.settle()
    engine.define("Waiting", {"workflow": waiting_anew.name})
    assert engine.messages.send("Waiting", "paid", {"order": 1}).instance == old.id


def test_a_message_for_one_instance_waits_for_it_however_long(each_timeline, engine):
    eager, late = engine.enqueue(waiting, {}), engine.enqueue(waiting, {"order": 1}, 20 * 86400)
    each_timeline.settle()
    assert late.send("paid", {"order": 1}).outcome == "kept"
    for _ in range(4):
        each_timeline.advance("P5D")
        each_timeline.do_chores()
    assert (eager.status, late.result(timeout=0)) == ("waiting", {"order": 1})
    with pytest.raises(Conflict, match="has ended"):
        late.send("paid")


@workflow
async def polling():
    """Its first receive is cancelled just as a message reaches it."""
    first = asyncio.create_task(receive("note"))
    await receive("enough")
    first.cancel()
    return [await receive("note"), await receive("note")]


def test_a_cancelled_receive_takes_no_message(timeline):
    handle = timeline.engine.enqueue(polling)
    timeline.settle()
    for name, message in [("enough", None), ("note", 1), ("note", 2)]:
        timeline.clock.advance("PT1S")
        handle.send(name, message)
    timeline.settle()
    assert handle.result(timeout=0) == [1, 2]


def test_a_message_from_before_the_deadline_wins_although_no_node_was_running(timeline):
    handle = timeline.engine.enqueue(fulfil, ORDER, 0)
    timeline.settle()
    handle.send("delivered", {"order": 7})
    timeline.outage(until="2027-03-01T00:00:00Z")
    assert handle.result(timeout=0) == "done"


def test_rest_reaches_one_instance_of_any_language_and_a_key_does_each_thing_once(timeline):
    timeline.engine.define("Twice", {"sequence": [{"receive": "go", "output": "a"}] * 2, "output": "{{ a }}"})
    api = with_token(create_app(timeline.engine, pages=False), "operator")

    def post(path, body, key):
        return api.post(f"/api/{path}", json=body, headers={"Idempotency-Key": key})

    other = timeline.engine.start("Twice")
    [id] = {post("instances", {"process": "Twice"}, "k").json["id"] for _ in range(3)}
    assert refusal(post("instances", {"process": "Twice", "name": "n"}, "k"))[0] == 409
    timeline.settle()
    receipts = [post(f"instances/{id}/messages/go", 1, "k").json for _ in range(3)]
    assert receipts == [{"outcome": "delivered", "instance": id, "ticket": None}] * 3
    assert refusal(post(f"instances/{id}/messages/go", 2, "k"))[0] == 409
    assert refusal(post(f"instances/{id}/messages/went", 2, "k2"))[0] == 404
    assert len({post("processes/Twice/messages/go", 5, "k3").text for _ in range(3)}) == 1
    timeline.settle()
    assert [timeline.engine.instance(it).status for it in (id, other.id)] == ["waiting", "waiting"]
    post(f"instances/{id}/messages/go", 2, "k2")
    timeline.settle()
    assert timeline.engine.handle(id).result(timeout=0) == 2
