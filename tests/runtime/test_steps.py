"""Steps and large values are stored as themselves, and a save writes what has changed."""

from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from kickoff import InvalidInput
from kickoff.model.values import MAX_VALUE_BYTES
from tests.support.databases import sql
from tests.support.tasks import TASK, fail


def call(name, output=None, **input):
    return {"name": name, "invoke": {"task": TASK, "input": input}, **({"output": output} if output else {})}


def all_steps(engine, id, limit=100):
    pages = [engine.steps(id, limit=limit)]
    while pages[-1].next:
        pages.append(engine.steps(id, limit=limit, cursor=pages[-1].next))
    return [step for page in pages for step in page.items]


@contextmanager
def bytes_written(engine):
    sizes = []

    def note(connection, cursor, statement, parameters, *_):
        if statement.startswith(("INSERT", "UPDATE")):
            sizes.append(len(str(parameters)))

    sa.event.listen(engine.core.database.engine, "before_cursor_execute", note)
    yield sizes
    sa.event.remove(engine.core.database.engine, "before_cursor_execute", note)


def test_steps_are_listed_in_order_with_their_attempts_and_then_the_open_ones(each_timeline, calls):
    engine = each_timeline.engine
    calls.on("P", lambda context: fail(context) if context.input and context.attempt < 3 else context.attempt)
    flaky = {"name": "charge", "invoke": {"task": TASK, "input": {"flaky": True}, "retries": 5, "retryDelay": "PT1M"}}
    engine.define(
        "P", {"sequence": [call("reserve"), {"assign": {"x": 1}}, flaky, {"name": "rest", "wait": {"for": "PT1H"}}]}
    )
    id = engine.start("P").id
    each_timeline.settle()
    reserve, charge = engine.steps(id).items
    assert (reserve.name, reserve.status, reserve.result, reserve.node) == ("reserve", "completed", 1, "test")
    assert (charge.status, charge.attempts, charge.fault.message) == ("waiting", 1, "the disk is on fire")

    for length, rest in (("PT10M", "waiting"), ("PT2H", "completed")):
        each_timeline.advance(length)
        assert [(it.name, it.status, it.result, it.fault) for it in all_steps(engine, id, limit=1)] == [
            ("reserve", "completed", 1, None),
            ("charge", "completed", 3, None),
            ("rest", rest, None, None),
        ]
    assert engine.steps(id).items[1].attempts == 3


def test_every_step_of_a_long_instance_is_kept_until_its_record_is_pruned(each_timeline, db, calls):
    engine = each_timeline.engine
    calls.on("P", lambda context: [context.input["n"]] * (5000 if context.input["n"] == 7 else 1))
    engine.define("P", {"forEach": "n", "in": list(range(250)), "do": call("one", n="{{ n }}")})
    id = engine.start("P").id
    each_timeline.settle()
    assert [step.result for step in all_steps(engine, id)] == [[n] * (5000 if n == 7 else 1) for n in range(250)]
    each_timeline.advance("P31D")
    each_timeline.do_chores()
    assert [sql(db, f"SELECT count(*) FROM kickoff_{table}") for table in ("steps", "values")] == [[(0,)], [(0,)]]


def test_a_firing_writes_one_row_and_one_record_which_stands_for_its_step(timeline, calls):
    engine, statements = timeline.engine, []
    calls.on("job", lambda context: "done")
    engine.schedule("job", interval="PT1H", task=TASK)
    sa.event.listen(engine.core.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    timeline.settle()
    written = {
        " ".join(it.replace(" INTO", "").split()[:2]) for it in statements if it.startswith(("INSERT", "UPDATE"))
    }
    assert {it for it in written if "nodes" not in it} == {"UPDATE kickoff_instances", "INSERT kickoff_history"}
    assert [it for it in statements if "kickoff_schedules" in it] == []
    [run] = engine.history("job").items
    assert [(it.name, it.result) for it in engine.steps(run.instance).items][-1] == ("run the activity", "done")


@pytest.mark.parametrize("character", ["x", '"'])
def test_the_largest_value_passes_whole_through_steps_and_a_child(each_timeline, calls, character):
    engine, large = each_timeline.engine, character * ((MAX_VALUE_BYTES - 100) // (1 + (character == '"')))
    calls.on("Child", lambda context: large)
    calls.on("P", lambda context: context.input["text"] == large)
    engine.define("Child", {"sequence": [call("make", "text")], "output": "{{ text }}"})
    steps = [
        {"invoke": {"process": "Child"}, "output": "text"},
        {"wait": {"for": "PT1M"}},
        call("check", "same", text="{{ text }}"),
    ]
    engine.define("P", {"sequence": steps, "output": "{{ text }}"})
    id = engine.start("P").id
    each_timeline.advance("PT2M")
    ended = engine.instance(id)
    assert (ended.status, ended.variables["same"], ended.output == large) == ("completed", True, True)
    listed = engine.history().items[0]
    assert (listed.output, listed.output_left_out) == (None, True)


def test_a_large_variable_is_written_once_however_many_steps_follow(timeline, calls):
    engine = timeline.engine
    calls.on("P", lambda context: len(context.input["text"]) if context.input else "x" * 100_000)
    body = [call("use", text="{{ text }}", n="{{ n }}"), {"wait": {"for": "PT1S"}}]
    engine.define("P", {"sequence": [call("make", "text"), {"forEach": "n", "in": list(range(100)), "do": body}]})
    id = engine.start("P").id
    with bytes_written(engine) as sizes:
        timeline.advance("PT1H")
    assert engine.steps(id).items[1].result == 100_000
    assert (engine.instance(id).status, sum(size > 10_000 for size in sizes)) == ("completed", 1)


def test_a_value_that_is_replaced_leaves_the_database(timeline, sqlite_db):
    body = [{"assign": {"text": "{{ n | string * 10000 }}"}}, {"wait": {"for": "PT1M"}}]
    timeline.engine.define("P", {"variables": {"text": ""}, "forEach": "n", "in": [1, 2, 3], "do": body})
    id = timeline.engine.start("P").id
    timeline.advance("PT2M")
    assert timeline.engine.instance(id).variables["text"] == "3" * 10_000
    assert sql(sqlite_db, "SELECT count(*) FROM kickoff_values") == [(1,)]


def test_what_a_parallel_loop_writes_grows_no_faster_than_its_items(timeline, calls):
    engine, written = timeline.engine, []
    calls.on("P", lambda context: context.input["n"])
    undoable = {**call("one", "result", n="{{ n }}"), "compensationHandler": call("undo", n="{{ n }}")}
    loop = {
        "forEach": "n",
        "in": "{{ items }}",
        "parallel": 8,
        "do": undoable,
        "collect": "{{ result }}",
        "output": "all",
    }
    engine.define("P", {"inputs": {"items": "any"}, "sequence": [loop], "output": "{{ all }}"})
    for size in (200, 2000):
        id = engine.start("P", {"items": (items := [f"item {n}" for n in range(size)])}).id
        with bytes_written(engine) as sizes:
            timeline.settle()
        assert engine.instance(id).output == items
        # How many results share a save depends on timing, but not how large a typical save is.
        written.append(sorted(sizes)[len(sizes) * 9 // 10])
    assert written[1] < 1.2 * written[0]


def test_a_large_list_that_grows_survives_its_node(each_timeline, calls):
    engine, items = each_timeline.engine, [f"{n:0200}" for n in range(60)]
    calls.on("P", lambda context: context.input["n"])
    body = [call("one", "result", n="{{ n }}"), {"wait": {"for": "PT1M"}}]
    loop = {"forEach": "n", "in": items, "do": body, "collect": "{{ result }}", "output": "all"}
    engine.define("P", {"sequence": [loop], "output": "{{ all }}"})
    id = engine.start("P").id
    for _ in range(3):
        each_timeline.advance("PT20M")
        each_timeline.outage(until=engine.now())
    assert engine.instance(id).output == items


def test_a_result_that_cannot_be_kept_faults_a_step_that_uses_it_and_is_not_retried(each_timeline, calls):
    engine = each_timeline.engine
    for name in ("P", "job"):
        calls.on(name, lambda context: {"rows": [1, float("inf")]})
    engine.define("P", {"sequence": [{"invoke": {"task": TASK, "retries": 3}, "output": "rows"}]})
    id = engine.start("P").id
    engine.schedule("job", task=TASK)
    each_timeline.advance("PT1H")
    fault, [run] = engine.instance(id).fault, engine.history("job").items
    assert (fault.name, "rows[1]" in fault.message, len(calls)) == ("resultNotKept", True, 2)
    assert (run.outcome, run.output, "rows[1]" in run.output_not_kept) == ("completed", None, True)


def test_a_runs_whole_output_is_its_instances(each_timeline, calls):
    calls.on("job", lambda context: list(range(30_000)))
    each_timeline.engine.schedule("job", task=TASK)
    each_timeline.settle()
    assert each_timeline.engine.instance("job").output == list(range(30_000))


def test_steps_get_the_true_value_and_people_a_copy_that_says_it_is_masked(each_timeline, calls, monkeypatch, caplog):
    engine = each_timeline.engine
    monkeypatch.setenv("STAGE", "prod")
    calls.on("P", lambda context: "order-1017-product")
    calls.on("Child", lambda context: int(context.input["order"]))
    engine.define("Child", {"inputs": {"order": "string"}, "sequence": [call("use", order="{{ order }}")]})
    child = {"invoke": {"process": "Child", "input": {"order": "{{ order }}"}}}
    engine.define("P", {"sequence": [call("make", "order", stage="${env:STAGE}"), child]})
    id = engine.start("P").id
    each_timeline.settle()
    monkeypatch.delenv("STAGE")
    assert calls.contexts[1].input == {"order": "order-1017-product"}
    assert (engine.instance(id).variables["order"], engine.instance(id).masked) == ("order-1017-***uct", True)
    ids = [item.instance for item in engine.history().items]
    views = [
        *engine.history().items,
        *map(engine.instance, ids),
        *(step for id in ids for step in engine.steps(id).items),
    ]
    assert [view for view in views if "product" in view.model_dump_json()] == []
    assert "product" not in caplog.text


@pytest.mark.parametrize(
    "step",
    [
        {"invoke": {"command": ["echo", "{{ token }}"]}},
        {"invoke": {"process": "Child", "input": {"token": "{{ token }}"}}},
        {"assign": {"link": "/in?t={{ token | urlencode }}", "text": "{{ token | tojson }}"}},
        {"throw": "refused", "message": "{{ 'x' * 1970 }}{{ token }}"},
        {"wait": {"for": "{{ 'x' * 30 }}{{ token }}"}},
    ],
    ids=["printed", "logged by a child", "escaped", "cut short", "quoted"],
)
def test_a_secret_in_a_result_stays_masked_whatever_later_steps_do_with_it(timeline, calls, monkeypatch, step):
    engine = timeline.engine
    monkeypatch.setenv("TOKEN", 'a+"hunter2-0123456789-abcdefghijklmnopqrstuvwxyz-0123456789')
    calls.on("P", lambda context: context.input["token"])
    calls.on("Child", lambda context: print(context.input))
    engine.define("Child", {"inputs": {"token": "string"}, "sequence": [call("use", token="{{ token }}")]})
    engine.define("P", {"sequence": [call("get", "token", token="${env:TOKEN}"), step]})
    engine.start("P")
    timeline.settle()
    history = engine.history()
    views = [view(item.instance) for item in history.items for view in (engine.instance, engine.steps, engine.logs)]
    assert [view for view in (history, *views) if "hunter2" in view.model_dump_json()] == []


@pytest.mark.slow
def test_results_may_together_be_larger_than_a_statement(each_timeline, calls):
    engine = each_timeline.engine
    calls.on("P", lambda context: context.input["letter"] * 3_000_000)
    body = call("make", "text", letter="{{ letter }}")
    loop = {
        "forEach": "letter",
        "in": [*"äöüß"],
        "parallel": True,
        "do": body,
        "collect": "{{ text }}",
        "output": "all",
    }
    output = "{{ all | map('last') | join }} {{ all | map('length') | sum }}"
    engine.define("P", {"sequence": [loop, {"wait": {"for": "PT1M"}}], "output": output})
    id = engine.start("P").id
    each_timeline.settle()
    each_timeline.outage(until="2027-01-04T09:00:00Z")
    assert engine.instance(id).output == "äöüß 12000000"


def test_a_reference_in_the_input_of_a_process_is_refused_rather_than_passed_as_text(timeline):
    engine, child = timeline.engine, {"process": "Child", "input": {"token": "${env:TOKEN}"}}
    engine.define("Child", {"inputs": {"token": "string"}, "empty": None})
    with pytest.raises(InvalidInput, match=r"input: .* write that in the step that needs it"):
        engine.schedule("job", **child)
    engine.define("P", {"invoke": child})
    id = engine.start("P").id
    timeline.settle()
    assert engine.instance(id).fault.name == "invalidRequest"


@pytest.mark.parametrize("name", [None, "chain"])
def test_a_successor_takes_inputs_that_together_exceed_a_row(each_timeline, name):
    engine = each_timeline.engine
    engine.define(
        "Large",
        {
            "inputs": {input: {"default": ""} for input in "abc"},
            "if": "{{ not a }}",
            "then": {"reinstantiate": {input: f"{{{{ '{input}' * 6000000 }}}}" for input in "abc"}},
            "output": "{{ a[-1:] ~ b[-1:] ~ c | length }}",
        },
    )
    chain = engine.start("Large", name=name).id.partition(".")[0]
    each_timeline.settle()
    assert engine.instance(f"{chain}.2").output == "ab6000000"
