from concurrent.futures import ThreadPoolExecutor

import pytest

from kickoff.management.changes import acting_as
from kickoff.model.access import Actor
from kickoff.model.errors import Conflict, Forbidden, InvalidInput, NotFound
from tests.support.orders import call, order

CALLS_ORDER = "{sequence: [" + call("first") + ", {invoke: {process: Order}, output: o}], output: '{{ o }}'}"


def test_a_faulted_instance_goes_on_at_its_failed_step_under_the_same_id_and_key(each_shop):
    shop, id = each_shop, each_shop.start()
    resumed = shop.resume(id)
    assert (resumed.id, resumed.status, resumed.output) == (id, "completed", "mail ship Rom")
    assert shop.steps == ["charge", "ship", "ship", "mail"]
    assert len({context.idempotency_key for context in shop.contexts("ship")}) == 1
    steps = [(step.name, step.status) for step in shop.engine.steps(id).items]
    assert steps == [("charge", "completed"), ("ship", "faulted"), ("ship", "completed"), ("mail", "completed")]
    assert [item.outcome for item in shop.engine.history(id).items] == ["completed"]


def test_a_mended_input_gets_a_new_key_and_is_recorded(shop):
    id = shop.start()
    assert shop.resume(id, set={"city": "Roma"}).output == "mail ship Roma"
    assert len({context.idempotency_key for context in shop.contexts("ship")}) == 2
    change = shop.engine.changes(id).items[0]
    assert (change.action, change.before["reason"]) == ("resume", "away: ship is away")
    assert (change.before["variables"], change.after["variables"]) == ({"city": "Rom"}, {"city": "Roma"})


def test_a_skipped_step_is_listed_with_the_given_result(shop):
    id = shop.start()
    assert shop.resume(id, skip=True, result="by hand").output == "mail by hand"
    assert [(it.status, it.result) for it in shop.engine.steps(id).items[2:3]] == [("skipped", "by hand")]


def test_newest_keeps_the_names_of_finished_steps_and_large_values(each_shop):
    shop, city = each_shop, "x" * 100_000
    id = shop.start(input={"city": city})
    shop.define(order().replace("sequence: [", f"sequence: [{call('audit')}, ").replace('step: "ship"', 'step: "send"'))
    resumed = shop.resume(id, newest=True)
    assert (resumed.version, resumed.output) == (2, f"mail send {city}")
    assert [step.name for step in shop.engine.steps(id).items] == ["charge", "ship", "ship", "mail"]
    assert [entry.label for entry in resumed.trail] == ["ship", "mail"]


def test_a_named_instance_is_resumed_by_its_name(each_shop):
    each_shop.start(name="order-7")
    assert each_shop.resume("order-7").status == "completed"
    assert each_shop.engine.start("Order", name="order-7").id.endswith(".2")


def test_a_repair_that_makes_no_sense_changes_nothing(shop):
    id, engine = shop.start(), shop.engine
    with pytest.raises(InvalidInput, match="no such variable"):
        engine.resume(id, set={"town": "Roma"})
    with pytest.raises(InvalidInput, match="result: has a meaning only beside skip"):
        engine.resume(id, result=1)
    with pytest.raises(NotFound):
        engine.resume("99.1")
    assert (engine.instance(id).status, [it.action for it in engine.changes(id).items]) == ("faulted", ["start"])
    engine.resume(id)
    with pytest.raises(Conflict, match="has not failed, or has been resumed already"):
        engine.resume(id)
    shop.away.clear()
    shop.timeline.settle()
    for act in (engine.resume, engine.retry):
        with pytest.raises(Conflict, match="completed"):
            act(id)


@pytest.mark.parametrize("action", ["resume", "retry"])
def test_people_who_press_together_cause_one_run(each_shop, action):
    id = each_shop.start()
    with ThreadPoolExecutor(4) as pool:
        errors = [it.exception() for it in [pool.submit(getattr(each_shop.engine, action), id) for _ in range(4)]]
    each_shop.timeline.settle()
    assert sorted(type(error).__name__ for error in errors) == ["Conflict"] * 3 + ["NoneType"]
    assert each_shop.steps.count("ship") == 2


def test_after_a_rollback_it_is_refused_and_retry_starts_anew(shop):
    undone = order().replace("output: charge", f"output: charge, compensationHandler: {call('refund')}")
    id = shop.start(undone, input={"city": "Oslo"})
    with pytest.raises(Conflict, match="undone earlier steps: refund; retry starts it anew"):
        shop.resume(id)
    again = shop.engine.retry(id).id
    shop.timeline.settle()
    assert shop.engine.instance(again).output == "mail ship Oslo"
    assert len({context.idempotency_key for context in shop.contexts("charge")}) == 2


def test_an_instance_that_has_been_retried_is_not_resumed_too(shop):
    id = shop.start()
    again = shop.engine.retry(id).id
    with pytest.raises(Conflict, match=f"has been retried as {again}"):
        shop.engine.resume(id)


@pytest.mark.parametrize("process", ["Parent", "Order"])
def test_a_child_is_resumed_in_place_whichever_is_asked_for(each_shop, process):
    shop = each_shop
    shop.define()
    parent = shop.start(CALLS_ORDER, "Parent")
    child = shop.only("faulted")
    shop.resume(shop.only("faulted", process))
    assert (shop.engine.instance(parent).output, shop.only("completed")) == ("mail ship Rom", child)
    assert shop.steps == ["first", "charge", "ship", "ship", "mail"]


def test_a_child_whose_caller_has_gone_on_is_not_resumed(shop):
    shop.define()
    shop.start("{invoke: {process: Order}, faultHandlers: {away: empty}}", "Parent")
    with pytest.raises(Conflict, match="has gone on without it"):
        shop.resume(shop.only("faulted"))


def test_a_child_that_a_sibling_cut_off_goes_on_where_it_was(shop):
    shop.define(f"sequence: [{call('charge')}, {{wait: {{for: PT1H}}}}, {call('mail')}]")
    id = shop.start(f"flow: [{{invoke: {{process: Order}}}}, [{{wait: {{for: PT1M}}}}, {call('ship')}]]", "Parent")
    shop.timeline.advance("PT30M")
    assert shop.resume(id).status == "waiting"
    shop.timeline.advance("PT30M")
    assert (shop.engine.instance(id).status, shop.steps) == ("completed", ["charge", "ship", "ship", "mail"])


def test_it_is_refused_while_a_call_still_runs_and_then_keeps_that_result(each_shop):
    shop, engine, timeline = each_shop, each_shop.engine, each_shop.timeline
    shop.slow.add("book")
    shop.define(f"{{flow: [{call('book')}, [{{receive: go}}, {call('ship')}]], output: '{{{{ book }}}}'}}")
    id = engine.start("Order").id
    timeline.settle(until=lambda: shop.calls)
    engine.messages.send("Order", "go")
    timeline.settle(until=lambda: engine.instance(id).status == "faulted")
    with pytest.raises(Conflict, match="'book' is still running"):
        engine.resume(id)
    shop.released.set()
    timeline.settle(until=lambda: not engine.repairs.diagnose(id).obstacle)
    assert (shop.resume(id).output, shop.steps) == ("book", ["book", "ship", "ship"])


def test_a_resumed_instance_waits_for_its_messages_again(each_shop):
    shop = each_shop
    id = shop.start(f"{{flow: [{{receive: go, output: m}}, {call('ship')}], output: '{{{{ m }}}}'}}")
    assert shop.engine.messages.send("Order", "go", 7).outcome == "kept"
    assert shop.resume(id).output == 7


def test_a_message_that_came_before_its_deadline_counts_though_the_resume_comes_after(shop):
    pick = f"{{pick: [{{receive: go, then: {call('mail')}}}, {{wait: {{for: PT1H}}, then: {call('escalate')}}}]}}"
    id = shop.start(f"flow: [{pick}, {call('ship')}]")
    shop.engine.messages.send("Order", "go")
    shop.timeline.advance("PT2H")
    assert (shop.resume(id).status, sorted(shop.steps)) == ("completed", ["mail", "ship", "ship"])


@pytest.mark.parametrize("process", ["TimerKickoff", "Order"])
def test_a_schedules_run_keeps_its_slot_and_waits_its_turn(each_shop, process):
    shop, engine, timeline = each_shop, each_shop.engine, each_shop.timeline
    shop.define(order().replace("sequence: [", "sequence: [{wait: {for: PT10M}}, "))
    engine.schedule("orders", cron="0 * * * *", timezone="UTC", process="Order")
    timeline.advance_to("2027-01-04T10:05:00Z")
    failed = shop.only("faulted", process)
    assert shop.resume(failed, set={"city": "Oslo"}).status == "waiting"
    assert shop.steps == ["charge", "ship"]
    timeline.advance("PT10M")
    assert [f"{context.slot:%H:%M}" for context in shop.contexts("mail")] == ["10:00", "09:00"]
    assert [(item.outcome, item.slots) for item in timeline.history("orders")] == [("completed", 1)] * 2
    schedule = engine.get_schedule("orders")
    assert (schedule.failing_since, schedule.runs, f"{schedule.next_slot:%H:%M}") == (None, 2, "11:00")
    assert engine.history("orders").items[0].output == "mail ship Oslo"


def test_newest_gives_a_schedules_run_the_edited_activity(shop):
    shop.engine.schedule("job", interval="P1D", task="tests.support.orders:perform", input={"step": "ship"})
    shop.timeline.settle()
    shop.engine.edit("job", input={"step": "send"})
    assert shop.resume(shop.only("faulted", "TimerKickoff"), newest=True).output == "send"


def test_an_instance_that_has_blocked_its_chain_takes_it_on_again(each_shop):
    shop = each_shop
    id = shop.start(f"sequence: [{{wait: {{for: PT1H}}}}, {call('charge')}, {call('ship')}, reinstantiate]", name="c")
    shop.timeline.advance("PT1H")
    assert (shop.resume(id).status, shop.engine.instance("c").status) == ("completed", "waiting")
    shop.timeline.advance("PT1H")
    assert shop.steps == ["charge", "ship", "ship", "charge", "ship"]


BLOCKING = order(", onFault: block").replace("output: charge", f"output: charge, compensationHandler: {call('refund')}")


def test_block_parks_the_instance_and_raises_an_alert(each_shop, web):
    shop, engine = each_shop, each_shop.engine
    shop.define(BLOCKING)
    engine.schedule("orders", interval="P1D", process="Order", alert=web.url)
    shop.timeline.settle()
    blocked = engine.instance(shop.only("blocked"))
    assert (blocked.reason, shop.steps) == ("away: ship is away (at the step 'ship')", ["charge", "ship"])
    assert [b"is blocked: away" in request.body for request in web.requests] == [True]
    shop.resume("orders")
    assert (engine.instance(blocked.id).status, shop.steps[2:]) == ("completed", ["ship", "mail"])


@pytest.mark.parametrize("process", ["Parent", "Order"])
def test_a_stop_rolls_a_blocked_instance_back(shop, process):
    shop.define(BLOCKING)
    parent = shop.start(CALLS_ORDER, "Parent")
    shop.engine.stop(parent if process == "Parent" else shop.only("blocked"))
    shop.timeline.settle()
    assert (shop.engine.instance(parent).status, shop.steps[-1]) == ("aborted", "refund")


def test_a_blocked_instance_holds_up_no_pool_and_takes_its_turn_again(each_shop):
    shop = each_shop
    shop.engine.pool("one", concurrency=1)
    shop.engine.pools.pause("one")
    id = shop.start(f"{{onFault: block, flow: [{call('mail', ', pool: one')}, {call('ship')}]}}")
    shop.engine.pools.resume("one")
    shop.start(f"sequence: [{call('other', ', pool: one')}]", "Other")
    shop.timeline.advance("PT5S")
    assert shop.steps == ["ship", "other"]
    shop.resume(id)
    shop.timeline.advance("PT5S")
    assert (shop.engine.instance(id).status, sorted(shop.steps[2:])) == ("completed", ["mail", "ship"])


def test_a_child_in_a_pool_is_resumed_in_place(shop):
    shop.engine.pool("one", concurrency=1)
    shop.define()
    id = shop.start("invoke: {process: Order, pool: one}", "Parent")
    assert (shop.resume(id).status, shop.steps) == ("completed", ["charge", "ship", "ship", "mail"])


def test_only_an_admin_may_set_what_decides_a_url(shop):
    steps = "[%s, {assign: {target: '{{ host }}/{{ ship }}'}}, {if: false, then: {invoke: {url: '{{ target }}'}}}]"
    id = shop.start(f"{{inputs: {{host: {{default: a}}, note: {{default: b}}}}, sequence: {steps % call('ship')}}}")
    with acting_as(Actor("olga", "operator")):
        for mends in ({"set": {"host": "b"}}, {"skip": True, "result": "b"}):
            with pytest.raises(Forbidden, match="only an admin may set it"):
                shop.engine.resume(id, **mends)
        assert shop.resume(id, set={"note": "c"}).status == "completed"


def test_a_failure_goes_with_its_history(shop):
    id = shop.start()
    shop.timeline.advance("P29D")
    shop.timeline.do_chores()
    assert shop.engine.repairs.diagnose(id).obstacle is None
    shop.timeline.advance("P3D")
    shop.timeline.do_chores()
    assert shop.engine.repairs.in_bulk("resume", dry_run=True).count == 0
