import pytest
from playwright.sync_api import expect

from kickoff.console.pages import repairs
from tests.support.orders import TASK, Shop, call, order


@pytest.fixture
def shop(timeline, engine):
    with Shop(timeline) as shop:
        yield shop


def test_a_failed_order_is_repaired_from_its_page(open_console, site, shop):
    id = shop.start()
    page = open_console(site)
    page.goto(f"{site}/instances/{id}")
    expect(page.locator("#fault")).to_contain_text("away: ship is away")
    expect(page.locator("#failure h2")).to_have_text("Failed at the step “ship”")
    expect(page.locator("#request")).to_contain_text("Rom")
    for choice in ("Resume", "Retry from the start", "Dismiss"):
        expect(page.get_by_role("button", name=choice, exact=True)).to_be_visible()
    page.get_by_role("link", name="Change variables, or skip the step").click()
    page.get_by_label("Variables to change").fill("city: Roma")
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("status")).to_have_text(f"Resumed {id}.")
    shop.away.clear()
    shop.timeline.settle()
    expect(page.locator("#output")).to_contain_text("mail ship Roma")
    assert shop.steps == ["charge", "ship", "ship", "mail"]


def test_a_repair_in_bulk_is_counted_first_and_then_goes_on_by_itself(open_console, site, shop, monkeypatch):
    monkeypatch.setattr(repairs, "_AT_A_TIME", 2)
    for _ in range(5):
        shop.start()
    page = open_console(site)
    page.goto(f"{site}/instances?process=Order")
    page.get_by_role("link", name="Repair in bulk").click()
    page.get_by_role("button", name="Count them").click()
    page.get_by_role("button", name="Resume 5 instances").click()
    expect(page.get_by_role("status")).to_have_text("5 of 5 done.")
    assert shop.engine.instances(status="faulted").items == []


def test_a_selection_that_was_changed_is_counted_again(admin, shop):
    shop.start()
    page = admin.open("/bulk").press("Count them", process="Order").press("Resume 1 instance", action="retry")
    assert page.form("Retry 1 instance") is not None
    assert shop.engine.repairs.in_bulk("retry", process="Order", dry_run=True).count == 1


def test_after_a_rollback_the_page_says_why_and_offers_only_a_retry(admin, shop):
    id = shop.start(order(more=f", faultHandlers: {{away: [{call('refund')}, rethrow]}}"))
    page = admin.open(f"/instances/{id}")
    assert "may have undone earlier steps: refund" in page.text("//*[@id='failure']")
    assert page.text("//*[@id='failure']//*[self::button or self::a]") == "Retry from the start Dismiss"
    again = page.press("Retry from the start").path.rpartition("/")[2]
    assert f"It has been retried as {again}." in admin.open(f"/instances/{id}").text()


def test_a_blocked_step_is_skipped_with_a_result(admin, shop):
    id = shop.start(order(", onFault: block"))
    assert "away: ship is away" in admin.open(f"/instances/{id}").text("//*[@id='failure']")
    page = admin.open(f"/instances/{id}/mend").press("Resume", set="town: Roma", skip="true", result='"by hand"')
    assert "set.town: there is no such variable" in page.text("//*[@role='alert']")
    page.press("Resume", set="")
    shop.timeline.settle()
    assert shop.engine.instance(id).output == "mail by hand"


def test_a_schedules_run_shows_the_step_of_its_process(admin, shop):
    shop.define()
    shop.engine.schedule("orders", interval="P1D", process="Order")
    shop.timeline.settle()
    page = admin.open(admin.open("/schedules/orders").tree.xpath("//*[@id='unrepaired']//td//a/@href")[0])
    assert page.text("//*[@id='failure']/header") == f"Failed at the step “ship” in its child {shop.only('faulted')}"
    shop.away.clear()
    page.press("Resume")
    shop.timeline.settle()
    assert admin.open("/schedules/orders").text("//*[@id='unrepaired']") == ""


def test_instances_are_moved_after_a_look_at_what_would_happen(admin, shop):
    id = shop.start("{name: rest, wait: {for: P1D}}")
    shop.define(f"sequence: [{{name: rest, wait: {{for: P1D}}}}, {call('mail')}]")
    page = admin.open("/migrate/Order")
    assert (page.text("//*[@role='status']"), shop.engine.instance(id).version) == ("1 instance would move.", 1)
    assert (page.press("Move them").text("//*[@role='status']"), shop.engine.instance(id).version) == (
        "1 instance moved.",
        2,
    )


def test_a_backfill_is_read_and_shown_in_one_zone_and_takes_the_last_slot_as_it_is_shown(admin, shop):
    fields = {"interval": "PT1H", "timezone": "Asia/Tokyo", "task": TASK, "input": {"step": "mail"}}
    shop.engine.schedule("job", startDate="2027-01-04T09:00:00.25", **fields)
    page = admin.open("/schedules/job/backfill")
    page = page.press("Count the slots", {"from": "2027-01-04 09:00", "to": "2027-01-04 11:00:00"})
    assert page.text("//*[@role='status']").endswith("from 2027-01-04 09:00:00 JST to 2027-01-04 11:00:00 JST.")
    page = page.press("Run 3 slots")
    assert "0 of 3 ended" in page.text()
    page.press("Cancel the backfill")
    assert shop.engine.repairs.backfills("job")[0].aborted == 3


def test_a_kept_message_is_dropped_and_a_schedule_deleted(admin, shop):
    shop.define("receive: go")
    shop.engine.messages.send("Order", "go", {"n": 7})
    shop.engine.schedule("job", interval="PT1H")
    page = admin.open("/messages")
    assert "Order.go" in page.text()
    assert "No message is kept." in page.press("Drop").text()
    assert "Deleted job." in admin.open("/schedules/job").press("Delete").text()
    assert shop.engine.schedules().items == []


def test_faulted_instances_are_on_home_until_each_is_dealt_with(chromium, shop):
    resumed, retried, dismissed = (shop.start() for _ in range(3))
    shop.define("{invoke: {process: Order}, faultHandlers: {catchAll: empty}}", "Careful")
    shop.engine.start("Careful")
    shop.timeline.settle()
    home = chromium.open("/")
    assert "faulted Order 3 are unrepaired; the newest: away: ship is away" in home.text("//*[@id='attention']")
    assert dismissed in chromium.open(home.tree.xpath("//*[@id='attention']//a/@href")[0]).text()
    shop.engine.resume(resumed)
    shop.engine.retry(retried)
    chromium.open(f"/instances/{dismissed}").press("Dismiss")
    assert "all is well" in home.reload().text("//*[@id='attention']")


def test_a_repair_in_bulk_needs_a_filter_and_reads_times_in_the_viewers_zone(admin, shop):
    shop.start()
    page = admin.open("/bulk").press("Count them")
    assert (page.text("//main//button"), "1 instance matches" in page.text()) == ("Count them", True)
    admin.client.set_cookie("kickoff_zone", "Asia/Tokyo")
    for since, count in {"2027-01-04 17:54": 1, "2027-01-04 17:56": 0, "PT1M": 1}.items():
        assert page.press("Count them", since=since).text("//*[@role='status']").startswith(f"{count} instance")
