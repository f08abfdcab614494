"""Mistakes that can be seen before a YAML process runs, and the JSON Schema."""

import jsonschema_rs
import pytest

from kickoff.languages.yaml.text import load_yaml
from kickoff.management.files.json_schema import json_schema
from kickoff.model.errors import InvalidInput
from tests.interpreter.test_durability import EVERYTHING
from tests.support.needs import ROOT
from tests.support.stage import body_of, compiled

# The schema knows of these too.
MALFORMED = [
    ("sequence: [{wiat: {for: PT1S}}]", "sequence[0].wiat: unknown field; did you mean 'wait'?"),
    ("{wait: {for: PT1S}, throw: x}", "throw: cannot stand beside wait"),
    ("sequence: []", "sequence: should be a list of one or more"),
    ("sequence: [wait]", "sequence[0].wait: is required"),
    ("wait: {for: PT1S, until: 2027-01-01}", "wait: needs either until or for"),
    ("{while: true}", "do: is required"),
    ("invoke: {ulr: 'http://x/'}", "invoke.ulr: unknown field; did you mean 'url'?"),
    ("{receive: a, start: maybe}", "start: 'maybe' should be true or false"),
    ("pick: [{receive: a, do: empty}]", "pick[0].do: unknown field"),
    ("{empty: , eventHandlers: [{wait: {every: PT1S}}]}", "eventHandlers[0].wait.every: unknown field; did you mean"),
]
SENSELESS = [
    ("wait: {for: 30}", "wait.for: "),
    ("{if: n > 1, then: empty}", "if: 'n > 1' should be one expression in quotes"),
    ("assign: {now: 1}", "assign.now: 'now' is built in"),
    ("{forEach: n, in: files, do: empty}", "in: 'files' should be a list"),
    ("{forEach: n, in: [1], do: empty, parallel: 0}", "parallel: '0' should be a whole number from 1"),
    ("{forEach: n, in: [1], do: empty, output: all}", "output: has a meaning only beside collect"),
    ("invoke: {command: 'echo {{ a }}', shell: true}", "invoke.command: data in a shell command would be run as code"),
    ("invoke: {command: ['{% if a %}b{% endif %}'], shell: '{{ 1 }}'}", "invoke.command: data in a shell command"),
    ("invoke: {command: 'rm {{ a }}'}", "invoke.command: data could add arguments"),
    ("invoke: {command: ['{{ a }}', b]}", "invoke.command: data may not name what runs"),
    ("invoke: {task: 'jobs:{{ a }}'}", "invoke.task: data may not name what runs"),
    ("invoke: {celery: '{{ a }}'}", "invoke.celery: data may not name what runs"),
    ("invoke: {command: [echo, '${env:{{ a }}}']}", "invoke.command[1]: '${env:{{ a }}}': write each"),
    ("rethrow:", "rethrow: may only stand inside a fault handler"),
    ("{empty: , faultHandlers: {a: {empty: , compensationHandler: rethrow}}}", "faultHandlers.a.compensationHandler."),
    ("compensate:", "compensate: may only stand inside"),
    (
        "{sequence: [{name: book, empty: , compensationHandler: empty}], faultHandlers: {a: {compensate: bok}}}",
        "faultHandlers.a.compensate: no step 'bok' directly inside this scope has anything to undo; did you mean",
    ),
    ("flow: [{name: load, empty: }, {after: laod, empty: }]", "flow[1].after: 'laod' names no step; did you mean"),
    ("flow: [{name: a, empty: }, {name: a, empty: }, {after: a, empty: }]", "flow[2].after: 'a' names several steps"),
    ("sequence: [{name: a, empty: }, {after: a, empty: }]", "sequence[1].after: 'a' is not in a flow with this step"),
    ("flow: [{name: a, after: a, empty: }]", "flow[0].after: steps wait for one another in a cycle, through a"),
    ("flow: [[{after: b, empty: }, {name: b, empty: }]]", "flow[0][0].after: steps wait for one another in a cycle"),
    ("flow: [{name: a, scope: {after: a, empty: }}]", "flow[0].scope.after: steps wait for one another in a cycle"),
    ("flow: [{while: true, do: {name: a, empty: }}, {after: a, empty: }]", "flow[1].after: 'a' cannot be waited for"),
    (
        "flow: [{name: a, empty: }, {empty: , faultHandlers: {x: {after: a, empty: }}}]",
        "flow[1].faultHandlers.x.after: 'a' cannot be waited for across the boundary of faultHandlers",
    ),
    (
        "flow: [{isolated: true, scope: [{name: a, empty: }, {after: b, empty: }]}, {name: b, after: a, empty: }]",
        "flow[1].after: steps wait for one another in a cycle",
    ),
    ("{empty: , join: any}", "join: has a meaning only beside after"),
    ("sequence: [{receive: order}, {reply: odrer}]", "sequence[1].reply: nothing receives 'odrer'; did you mean"),
    ("sequence: [empty, {receive: a, start: true}]", "sequence[1].start: no step may come before"),
    ("{inputs: {n: integer}, sequence: [{receive: a, start: true}]}", "inputs: belong on the receive"),
    ("sequence: [{receive: a, inputs: {n: }}, {receive: a, inputs: {m: }}]", "sequence[1].inputs: differ from"),
    ("pick: [{wait: {for: PT1S}}]", "pick: needs at least one receive"),
    ("{pick: [{receive: a}, {wait: {for: PT1S}}], start: true}", "start: a pick that starts an instance cannot"),
    ("{receive: a, match: {n: 1}, correlate: n}", "match: cannot stand beside correlate"),
    ("send: order", "send: 'order' should be Process.message"),
]


@pytest.fixture(scope="module")
def schema():
    return jsonschema_rs.validator_for(json_schema())


@pytest.mark.parametrize(("text", "message"), MALFORMED + SENSELESS)
def test_a_mistake_is_refused_with_its_path(text, message):
    with pytest.raises(InvalidInput) as caught:
        compiled(text)
    assert str(caught.value).startswith(message)


@pytest.mark.parametrize(("written", "width"), [('"2"', 2), ("2", 2), ("2.0", 2), ('"true"', None), ("false", 1)])
def test_a_number_of_branches_may_be_quoted(written, width):
    assert compiled(f"{{forEach: n, in: [1, 2], parallel: {written}, enough: '1', do: empty}}").root.width == width


def test_a_file_of_too_many_values_is_refused_before_it_is_read_to_its_end(monkeypatch):
    monkeypatch.setattr("kickoff.languages.yaml.text.MAX_NODES", 100)
    with pytest.raises(InvalidInput, match="more than 100 keys and values"):
        load_yaml(b"x: [" + b"1," * 200 + b"}")


def test_nesting_is_limited():
    with pytest.raises(InvalidInput, match="nested more than 50 deep"):
        compiled("{scope: " * 60 + "empty" + "}" * 60)


@pytest.mark.parametrize(("text", "message"), MALFORMED)
def test_the_schema_refuses_what_is_malformed(schema, text, message):
    assert not schema.is_valid({"processes": {"P": body_of(text)}})


def test_the_schema_takes_every_activity_and_every_example(schema):
    schema.validate({"processes": {"P": body_of(EVERYTHING)}})
    for path in [*(ROOT / "definitions").glob("*.yaml"), *(ROOT / "workflows").glob("*.yaml")]:
        schema.validate(load_yaml(path.read_bytes()))


def test_the_schema_knows_a_schedules_fields(schema):
    assert schema.is_valid({"schedules": {"a": {"interval": "PT1S", "count": 3, "headers": {"n": 1}}}})
    assert not schema.is_valid({"schedules": {"a": {"intervall": "PT1S"}}})
