"""Child processes, long loops and compensation, on a real node."""

import pytest

from kickoff.model.errors import Fault, InvalidInput
from kickoff.runtime.node.effects import MAX_DEPTH
from tests.support.stage import body_of
from tests.support.tasks import TASK

CHILD = f"""
    inputs: {{n: integer}}
    sequence:
      - wait: {{for: PT10S}}
      - invoke: {{task: {TASK}}}
    output: "{{{{ n * 2 }}}}"
    """


def family(timeline, options="", input="{n: 4}"):
    engine = timeline.engine
    engine.define("Child", body_of(CHILD))
    engine.define("Parent", body_of(f"{{invoke: {{process: Child, input: {input}, {options}}}, output: result}}"))
    engine.start("Parent", name="parent")
    timeline.settle()
    return engine


def outcomes(engine):
    return sorted((item.name or "child", item.outcome) for item in engine.history().items)


def test_a_child_gives_its_output_across_a_restart(each_timeline):
    engine = family(each_timeline)
    each_timeline.outage(until="2027-01-04T09:00:00Z")
    assert engine.instance("parent").output == 8


def test_a_child_that_faults_is_retried(timeline, calls):
    def fail_once(context):
        if len(calls) == 1:
            raise Fault("busy")

    calls.on("Child", fail_once)
    engine = family(timeline, "retries: 1, retryDelay: PT5S")
    timeline.advance("PT25S")
    assert outcomes(engine) == [("child", "completed"), ("child", "faulted"), ("parent", "completed")]


def test_a_child_that_is_out_of_time_is_aborted(each_timeline, calls):
    engine = family(each_timeline, "timeout: PT5S")
    each_timeline.advance("PT60S")
    assert (engine.instance("parent").fault.name, len(calls)) == ("timeout", 0)
    assert outcomes(engine) == [("child", "aborted"), ("parent", "faulted")]


@pytest.mark.parametrize("action", ["abort", "stop"])
@pytest.mark.parametrize("target", ["Parent", "Child"])
def test_ending_either_ends_both_and_nothing_is_retried(timeline, calls, action, target):
    engine = family(timeline, "retries: 3")
    getattr(engine, action)(engine.instances(process=target).items[0].id)
    timeline.advance("PT1H")
    assert (outcomes(engine), len(calls)) == ([("child", "aborted"), ("parent", "aborted")], 0)


@pytest.mark.parametrize("starter", ["schedule", "parent"])
def test_a_stop_undoes_the_saga_that_the_run_started(each_timeline, calls, starter):
    engine, call = each_timeline.engine, {"invoke": {"task": TASK}}
    engine.define("Saga", {"sequence": [{**call, "compensationHandler": call}, {"wait": {"for": "P1D"}}]})
    engine.define("Parent", {"invoke": {"process": "Saga"}})
    if starter == "schedule":
        engine.schedule("run", process="Saga", interval="P7D")
    else:
        engine.start("Parent", name="run")
    each_timeline.advance("PT1M")
    engine.stop("run")
    each_timeline.settle()
    assert (len(calls), [outcome for _, outcome in outcomes(engine)]) == (2, ["aborted"] * 2)


def test_input_that_the_child_refuses_is_the_callers_fault(timeline):
    fault = family(timeline, input="{n: many}").instance("parent").fault
    assert (fault.name, fault.message) == ("invalidRequest", "n: 'many' is not of the type integer")


def test_the_children_of_branches_that_are_cut_off_are_aborted(timeline):
    engine = timeline.engine
    engine.define("Child", body_of("{inputs: {n: integer}, wait: {for: 'PT{{ n }}S'}}"))
    branch = "{invoke: {process: Child, input: {n: '{{ n }}'}}}"
    engine.define(
        "Race", body_of(f"{{forEach: n, in: '{{{{ range(1, 31) }}}}', parallel: true, enough: 1, do: {branch}}}")
    )
    engine.start("Race", name="race")
    timeline.advance("PT1S")
    assert outcomes(engine) == 29 * [("child", "aborted")] + [("child", "completed"), ("race", "completed")]


def test_endless_recursion_is_a_fault(timeline):
    timeline.engine.define("Poll", body_of("invoke: {process: Poll}"))
    timeline.engine.start("Poll", name="again")
    timeline.settle()
    assert f"more than {MAX_DEPTH} deep" in timeline.engine.instance("again").fault.message


def test_an_endless_loop_starves_nobody_and_can_be_aborted(timeline, calls):
    engine = timeline.engine
    engine.define("Endless", body_of("{while: true, do: empty}"))
    engine.start("Endless", name="endless")
    timeline.node.turn()
    engine.schedule("other", task=TASK)
    while not engine.history("other").items:
        timeline.node.nudge()
        timeline.node.turn()
    engine.abort("endless")
    timeline.settle()
    assert (engine.instance("endless").status, len(calls)) == ("aborted", 1)


def test_a_saga_whose_node_dies_while_it_compensates_finishes_compensating(each_timeline, db, calls):
    def does(what):
        return f"{{task: {TASK}, input: {{does: {what}}}}}"

    def hang_once(context):
        if context.input["does"] == "unb" and context.attempt == 1:
            calls.block(context)

    steps = ", ".join(f"{{invoke: {does(it)}, compensationHandler: {{invoke: {does('un' + it)}}}}}" for it in "abc")
    calls.on("saga", hang_once)
    engine = each_timeline.engine
    engine.define("Saga", body_of(f"sequence: [{steps}, {{throw: declined}}]"))
    engine.start("Saga", name="saga")
    each_timeline.settle(until=lambda: len(calls) == 5)
    # The first node is never turned again, and the second takes its work once its lease is over.
    each_timeline.node = engine.make_node("second")
    for _ in range(20):
        each_timeline.advance("PT1S")
    assert [context.input["does"] for context in calls.contexts] == ["a", "b", "c", "unc", "unb", "unb", "una"]
    assert calls.contexts[4].idempotency_key == calls.contexts[5].idempotency_key
    assert engine.instance("saga").fault.name == "declined"


def test_an_abort_accounts_for_the_slots_before_and_after_an_edit_during_the_run(timeline, calls):
    engine = timeline.engine
    calls.on("job", lambda context: context.sleep(30))
    engine.schedule("job", start_date="2027-01-04T08:55:00Z", interval="PT10S", task=TASK)
    timeline.settle(until=lambda: len(calls))
    timeline.clock.advance("PT35S")
    engine.edit("job", interval="PT1M")
    timeline.clock.advance("PT70S")
    engine.abort("job")
    skipped = [(f"{item.slot:%M:%S}", item.slots) for item in engine.history("job", outcome="skipped").items]
    assert skipped == [("56:00", 1), ("55:10", 3)]


def test_a_number_that_is_typed_with_too_many_digits_is_refused(timeline):
    timeline.engine.define("Pay", {"inputs": {"total": "number"}, "empty": None})
    with pytest.raises(InvalidInput, match=r"total: the number '0\.1234567890123456789' would be rounded"):
        timeline.engine.start("Pay", {"total": "0.1234567890123456789"})
