import pytest

from kickoff.model.errors import InvalidInput, NotFound
from tests.support.orders import call, order


def test_it_takes_those_of_a_process_fault_and_time(each_shop):
    shop, repairs = each_shop, each_shop.engine.repairs
    early = shop.start()
    shop.timeline.advance("PT2H")
    late, blocked = shop.start(), shop.start(order(", onFault: block"))
    other = shop.start("throw: away2", "Other")

    def matching(**selection):
        return repairs.in_bulk("resume", dry_run=True, **selection).ids

    assert matching(process="Order") == matching(fault="away") == matching(fault=" away ") == [early, late, blocked]
    assert matching(since="PT1H") == matching(since="1h") == [late, blocked, other]
    assert (matching(until="2027-01-04T09:00Z"), matching(fault="Away")) == ([early], [])
    shop.away.clear()
    first = repairs.in_bulk("resume", process="Order", limit=2)
    rest = repairs.in_bulk("resume", process="Order", cursor=first.next)
    shop.timeline.settle()
    assert (first.count, first.done, rest.done, rest.next) == (3, 2, 1, None)
    assert (shop.steps.count("charge"), shop.steps.count("mail"), matching(process="Order")) == (3, 3, [])


def test_those_that_cannot_be_resumed_are_left_and_can_be_retried_once(shop):
    resumable = shop.start()
    undone = shop.start(order(more=f", faultHandlers: {{away: [{call('tell')}, rethrow]}}"))
    shop.away.clear()
    result = shop.engine.repairs.in_bulk("resume", process="Order")
    assert (result.ids, result.done, [it.id for it in result.left]) == ([resumable, undone], 1, [undone])
    assert [shop.engine.repairs.in_bulk("retry", process="Order").done for _ in range(2)] == [1, 0]
    shop.timeline.settle()
    assert shop.steps.count("mail") == 2


def test_retrying_the_process_of_a_schedule_repairs_its_slots(shop):
    shop.define()
    shop.engine.schedule("orders", interval="PT1H", process="Order")
    shop.timeline.advance("PT1H")
    shop.away.clear()
    assert shop.engine.repairs.in_bulk("retry", process="Order").done == 2
    assert shop.engine.repairs.in_bulk("retry", process="Order").done == 0
    shop.timeline.settle()
    assert (shop.steps.count("mail"), shop.engine.repairs.unrepaired("orders").items) == (2, [])


def test_abort_takes_live_instances_and_never_a_schedule(each_shop):
    shop = each_shop
    id = shop.start("wait: {for: P1D}")
    shop.engine.schedule("job", cron="0 0 * * *", process="Order")
    assert shop.engine.repairs.in_bulk("abort", since="P1D").ids == [id]
    assert (shop.engine.instance(id).status, shop.engine.get_schedule("job").status) == ("aborted", "waiting")


def test_other_work_goes_first(shop):
    shop.define(f"sequence: [{call('ship')}]")
    for _ in range(100):
        shop.engine.start("Order")
    shop.timeline.settle()
    shop.calls.clear()
    shop.engine.repairs.in_bulk("resume", process="Order")
    shop.start(f"sequence: [{call('urgent')}]", "Urgent")
    assert (len(shop.calls), shop.steps.index("urgent") <= 32) == (101, True)


@pytest.mark.parametrize(
    ("action", "options", "error", "message"),
    [
        ("abort", {}, InvalidInput, "say which instances"),
        ("resume", {"process": "Nope"}, NotFound, "no process 'Nope'"),
        ("retry", {"fault": "away", "skip": True}, InvalidInput, "skip: has a meaning only for resume"),
        ("resume", {"since": "a while"}, InvalidInput, "since: "),
        ("resme", {"fault": "away"}, NotFound, "did you mean 'resume'"),
    ],
)
def test_mistakes_are_named(shop, action, options, error, message):
    with pytest.raises(error, match=message):
        shop.engine.repairs.in_bulk(action, **options)
