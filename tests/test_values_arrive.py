"""Whichever way a value comes in, it comes back equal after passing through a step, or is refused."""

import json
from itertools import count

import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kickoff.cli import main
from kickoff.console import create_app
from kickoff.model.errors import InvalidInput
from kickoff.model.values import MAX_VALUE_BYTES
from tests.support.routes import Person

TEXTS = st.text(st.characters(exclude_categories=()), max_size=8) | st.sampled_from(
    ["${env:HOME}", "{{ 1 }}", "\0", "1", "null"]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | TEXTS
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3), max_leaves=6
)
WAYS = ["python", "job", "schedule", "message", "command line", "rest", "rest message", "form"]
REFUSED = object()

_names = (f"run-{number}" for number in count())


def echo(value: object) -> object:
    return value


def can_be_kept(value):
    if isinstance(value, list | dict):
        return all(map(can_be_kept, [*value, *value.values()] if isinstance(value, dict) else value))
    if isinstance(value, str):
        return not any("\ud800" <= character <= "\udfff" for character in value)
    return -(2**63) <= value < 2**64 if isinstance(value, int) else value is None or abs(value) < float("inf")


@pytest.fixture
def send(timeline, sqlite_db):
    """A function that sends a value in some way, and gives the output that the REST API then shows."""
    engine, task = timeline.engine, f"{__name__}:echo"
    step = {"invoke": {"task": task, "input": {"value": "{{ value }}"}}, "output": "echoed"}
    engine.define("Echo", {"inputs": {"value": "list"}, "sequence": [step], "output": "{{ echoed }}"})
    receive = {"receive": "take", "start": True, "output": "value"}
    engine.define("Taker", {"sequence": [receive, step], "output": "{{ echoed }}"})
    admin = Person(create_app(engine), "admin")

    def posted(path, body, field):
        reply = admin.ask("POST", path, data=json.dumps(body))
        return REFUSED if reply.status_code == 400 else reply.json[field]

    def typed(value):
        name = next(_names)
        reply = admin.ask(
            "POST", "/start/Echo", data={"name": name, "value": json.dumps(value, ensure_ascii=not can_be_kept(value))}
        )
        return REFUSED if reply.status_code == 400 else name

    def on_the_command_line(value):
        words = ["start", "Echo", "--input", "-", "--json", "--db", sqlite_db]
        result = CliRunner().invoke(main, words, input=json.dumps({"value": value}))
        return REFUSED if result.exit_code == 2 else json.loads(result.stdout)["id"]

    ways = {
        "python": lambda value: engine.start("Echo", {"value": value}).id,
        "job": lambda value: engine.enqueue(echo, value).id,
        "schedule": lambda value: engine.schedule(next(_names), task=task, input={"value": value}).name,
        "message": lambda value: engine.messages.send("Taker", "take", value).instance,
        "command line": on_the_command_line,
        "rest": lambda value: posted("/api/instances", {"process": "Echo", "input": {"value": value}}, "id"),
        "rest message": lambda value: posted("/api/processes/Taker/messages/take", value, "instance"),
        "form": typed,
    }

    def send_by(way, value):
        try:
            started = ways[way](value)
        except InvalidInput:
            return REFUSED
        timeline.settle()
        return started if started is REFUSED else admin.ask("GET", f"/api/instances/{started}").json["output"]

    return send_by


@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=15)
@given(value=VALUES)
@example(value={"": [2**64 - 1, -(2**63), 2**53 + 1, -0.0, 1e308, 5e-324, 1.0, "\0\r\n\N{SNOWMAN} "]})
@example(value=["${env:HOME}", "{{ 1 }}", {"${env:HOME}": "${env:}"}])
@example(value=2**64)
@example(value={"a": float("nan")})
def test_a_value_comes_back_equal_or_is_refused(send, way, value):
    value = json.loads(json.dumps([value]))  # two halves of a surrogate pair become one character, as in any JSON
    if way == "schedule" and "${env:" in str(value):
        return  # what an admin writes may hold references
    back = send(way, value)
    assert repr(back) == repr(value) if can_be_kept(value) else back is REFUSED


@pytest.mark.slow
@pytest.mark.parametrize("way", [way for way in WAYS if way != "schedule"])
def test_a_value_of_nearly_8_mib_passes_whole_and_a_larger_one_is_refused(send, way):
    value = ["é" * (MAX_VALUE_BYTES // 2 - 200)]
    is_whole = send(way, value) == value
    assert is_whole
    assert send(way, ["x" * MAX_VALUE_BYTES]) is REFUSED
