"""A schedule's failed slots, its backfills, and deleting it."""

import pytest

from kickoff.model.errors import Conflict, NotFound

HOURLY = {"cron": "0 * * * *", "timezone": "UTC", "task": "tests.support.orders:perform", "input": {"step": "ship"}}


def fail_three_slots(shop):
    shop.engine.schedule("job", **HOURLY)
    shop.timeline.advance_to("2027-01-04T11:30:00Z")


def unrepaired(shop):
    shop.timeline.settle()
    return [f"{it.slot:%H}" for it in shop.engine.repairs.unrepaired("job").items]


def test_a_slot_is_unrepaired_until_a_retry_or_a_resume_of_it_succeeds(each_shop):
    shop, engine = each_shop, each_shop.engine
    fail_three_slots(shop)
    engine.retry("job")
    assert unrepaired(shop) == ["11", "10", "09"]
    shop.away.clear()
    assert [f"{engine.retry('job').slot:%H}" for _ in range(2)] == ["11", "10"]
    assert unrepaired(shop) == ["09"]
    engine.resume(engine.repairs.unrepaired("job").items[0].instance)
    assert (unrepaired(shop), engine.get_schedule("job").failing_since) == ([], None)
    with pytest.raises(Conflict, match="no faulted run to retry"):
        engine.retry("job")


def test_all_unrepaired_slots_are_retried_in_order(shop):
    fail_three_slots(shop)
    shop.away.clear()
    assert shop.engine.repairs.in_bulk("retry", name="job").done == 3
    assert unrepaired(shop) == []
    assert [f"{context.slot:%H}" for context in shop.contexts("ship")[3:]] == ["09", "10", "11"]


def test_a_schedule_whose_failures_are_dismissed_stops_counting_as_failing(each_shop):
    shop, engine = each_shop, each_shop.engine
    fail_three_slots(shop)
    engine.repairs.dismiss(engine.repairs.unrepaired("job", limit=1).items[0].instance)
    assert (unrepaired(shop), bool(engine.get_schedule("job").failing_since)) == (["10", "09"], True)
    assert (engine.repairs.dismiss("job"), engine.get_schedule("job").failing_since) == (2, None)


def test_to_dismiss_a_schedules_process_is_to_dismiss_its_slot(shop):
    shop.define()
    shop.engine.schedule("job", interval="P1D", process="Order")
    assert len(unrepaired(shop)) == 1
    shop.engine.repairs.dismiss(shop.only("faulted"))
    assert (unrepaired(shop), shop.engine.repairs.diagnose(shop.only("faulted")).is_dismissed) == ([], True)


def test_why_tells_the_whole_story_of_a_slot(shop):
    engine = shop.engine
    fail_three_slots(shop)
    eleven, ten, nine = (it.instance for it in engine.repairs.unrepaired("job").items)
    engine.retry(nine)
    shop.timeline.settle()
    shop.resume(ten)
    engine.retry(engine.repairs.unrepaired("job").items[0].instance)
    shop.timeline.settle()

    def why(hour):
        return engine.insight.why("job", f"2027-01-04 {hour}:00").answer

    assert why("09").count("faulted with away") == 2
    assert why("09").endswith("which completed.")
    assert "It had failed with away: ship is away, and was resumed by" in why("10")
    assert why("11").endswith("faulted with away: ship is away.")
    engine.repairs.dismiss(eleven)
    assert "The failure was dismissed" in why("11")


def test_a_backfill_can_be_watched_and_cancelled(each_shop):
    shop, engine = each_shop, each_shop.engine
    shop.slow.add("ship")
    engine.schedule("job", **HOURLY)
    ids = engine.backfill("job", "2027-01-04 01:00", "2027-01-04 05:00")
    shop.timeline.settle(until=lambda: shop.calls)
    [backfill] = engine.repairs.backfills("job")
    assert (backfill.id, backfill.status, backfill.runs, backfill.pending) == (ids[0], "running", 5, 5)
    engine.repairs.cancel_backfill("job", backfill.id)
    shop.released.set()
    shop.timeline.settle()
    [backfill] = engine.repairs.backfills("job")
    assert (backfill.status, backfill.pending, backfill.faulted, backfill.aborted) == ("cancelled", 0, 1, 4)


def test_deleting_a_schedule_frees_its_name_and_keeps_its_history(each_shop):
    shop, engine = each_shop, each_shop.engine
    fail_three_slots(shop)
    last = engine.history("job").items[0].instance
    engine.delete_schedule("job")
    shop.timeline.advance("PT2H")
    with pytest.raises(NotFound):
        engine.get_schedule("job")
    assert (len(shop.calls), engine.instance(last).status) == (3, "faulted")
    for act in (engine.resume, engine.retry):
        with pytest.raises(Conflict, match="deleted"):
            act(last)
    assert (engine.schedule("job", **HOURLY).runs, engine.history("job").items) == (0, [])


def test_a_schedule_is_deleted_while_its_run_is_under_way(shop):
    shop.slow.add("ship")
    shop.engine.schedule("job", **{**HOURLY, "cron": None, "interval": "PT1H"})
    shop.timeline.settle(until=lambda: shop.calls)
    shop.engine.delete_schedule("job")
    shop.timeline.settle(until=lambda: shop.contexts("ship")[0].cancelled)
    shop.released.set()
    shop.timeline.advance("PT2H")
    assert (len(shop.calls), shop.engine.instances().items) == (1, [])
