import pytest

from kickoff.console import create_app
from tests.support.history import story
from tests.support.tasks import TASK, fail

EVERY_QUARTER = {"start_date": "2027-01-04T09:00:00Z", "interval": "PT15M", "task": TASK}


def deeds(engine):
    made = [it for it in reversed(engine.access.audit_log().items) if it.actor == "admin"]
    return [f"{it.action} {it.target}" for it in made if it.action != "log in"]


def names(page):
    return page.tree.xpath("//tbody//td[@class='name']/a[1]/text()")


def marks(page):
    return [" ".join(box.text_content().split()) for box in page.tree.xpath("//*[@data-mark]")]


def test_home_puts_trouble_before_what_runs_next(admin, engine, timeline, calls):
    assert "all is well" in admin.open("/").text()
    calls.on("bad", fail)
    engine.schedule("bad", **EVERY_QUARTER)
    engine.schedule("good", **EVERY_QUARTER | {"interval": "PT10M"})
    timeline.advance_to("2027-01-04T09:01:00Z")
    page = admin.open("/")
    assert "the disk is on fire" in page.text("//*[@id='attention']")
    assert names(page) == ["bad", "good", "bad"]
    assert "09:00: 1 completed, 1 faulted" in page.tree.xpath("//svg//title/text()")


def test_schedules_are_searched_filtered_and_paged(admin, engine):
    engine.schedule_all({f"job-{n:02}": {"manual": True, "group": "odd" if n % 2 else "even"} for n in range(60)})
    engine.pause("job-13")
    assert names(admin.open("/schedules?search=JOB-5&group=odd")) == ["job-59", "job-57", "job-55", "job-53", "job-51"]
    assert names(admin.open("/schedules?status=paused")) == ["job-13"]
    first = admin.open("/schedules?search=job")
    second = admin.open(first.tree.xpath("//a[@rel='next']/@href")[0])
    assert sorted(names(first) + names(second)) == [f"job-{n:02}" for n in range(60)]


def test_the_count_of_failing_schedules_leads_to_their_list(admin, engine, timeline, calls):
    calls.on("bad", fail)
    engine.schedule_all({"bad": EVERY_QUARTER, "good": EVERY_QUARTER})
    timeline.advance_to("2027-01-04T09:01:00Z")
    [link] = admin.open("/").tree.xpath("//nav[@class='tiles']/a[contains(., 'Failing')]/@href")
    assert names(admin.open(link)) == ["bad"]


def test_runs_by_hand_show_on_their_schedules_page_until_they_end(admin, engine, timeline):
    engine.schedule("job", **EVERY_QUARTER)
    ids = [engine.run("job").id for _ in range(2)]
    assert admin.open("/schedules/job").tree.xpath("//*[@id='pending']//a/text()") == ids
    timeline.settle()
    assert admin.open("/schedules/job").text("//*[@id='pending']") == ""


def test_a_bulk_action_does_what_it_can_and_tells_the_rest(admin, engine):
    engine.schedule_all(dict.fromkeys("abcd", EVERY_QUARTER))
    engine.abort("c")
    page = admin.open("/schedules?search=+").press("Pause", name=["a", "b", "c"])
    assert "Paused 2 schedules. 1 of 3 refused: 'c' is aborted" in page.text()
    assert [engine.get_schedule(name).status for name in "abcd"] == ["paused", "paused", "aborted", "waiting"]
    assert deeds(engine) == ["pause a", "pause b"]
    assert "Tick some schedules" in page.press("Abort").text()


def test_stopping_a_run_leaves_the_schedule_and_aborting_ends_it(admin, engine, timeline, calls):
    calls.on("job", lambda context: context.sleep(600))
    engine.schedule("job", **EVERY_QUARTER | {"start_date": "now"})
    timeline.settle(until=lambda: len(calls))
    page = admin.open("/schedules/job").press("Stop this run")
    timeline.settle()
    assert "'job' is not running" in page.press("Stop this run").text()
    assert "Stop this run" not in admin.open("/schedules/job").text()
    assert page.press("Abort this schedule").text("//h1") == "job aborted"
    assert deeds(engine) == ["stop job", "abort job"]


def test_a_failed_run_shows_its_attempts_and_can_be_retried(admin, engine, timeline, calls):
    calls.on("job", fail)
    id = engine.schedule("job", **EVERY_QUARTER, retries=1).instance
    assert marks(admin.open(f"/instances/{id}")) == ["wait for the slot waiting"]
    timeline.advance_to("2027-01-04T09:01:00Z")
    page = admin.open(f"/instances/{id}")
    assert "Traceback" in page.text("//*[@id='fault']")
    assert page.tree.xpath("//tr[td = 'run the activity']/td[position() > 4]/text()") == ["2", "test"]
    assert marks(page) == [
        "wait for the slot completed",
        "run the activity invoke · faulted",
        "reinstantiate completed",
    ]
    calls.on("job", lambda context: "mended")
    retried = page.press("Retry")
    timeline.settle()
    assert "mended" in admin.open(retried.url).text("//tr[@class='note']")
    assert story(engine, "job") == ["09:00:00 faulted", "09:00:00 completed (retry)"]


def test_the_successor_is_the_next_slots_instance_and_not_a_run_by_hand(admin, engine, timeline):
    first = engine.schedule("job", **EVERY_QUARTER).instance
    by_hand = engine.run("job").id
    timeline.advance_to("2027-01-04T09:16:00Z")
    slots, url = [], f"/instances/{first}"
    while url:
        slots.append(f"{engine.instance(url.rpartition('/')[2]).slot:%H:%M}")
        url = admin.open(url).tree.xpath("string(//*[@id='successor']/@href)")
    assert slots == ["09:00", "09:15", "09:30"]
    assert not admin.open(f"/instances/{by_hand}").tree.xpath("//*[@id='successor']")


def test_abort_reaches_the_chain_from_an_instance_that_has_been_replaced(admin, engine, timeline):
    page = admin.open(f"/instances/{engine.schedule('job', **EVERY_QUARTER).instance}")
    timeline.advance("PT1H")
    page.press("Abort this schedule")
    assert engine.get_schedule("job").status == "aborted"


def test_a_backfill_runs_only_a_range_that_has_been_counted(admin, engine, timeline, calls):
    engine.schedule("job", cron="0 * * * *", timezone="UTC", task=TASK)
    page = admin.open("/schedules/job/backfill").press("Count the slots", {"from": "2027-01-04 06:00"})
    page = page.press("Run 3 slots", {"from": "2027-01-04 07:00"})
    timeline.settle()
    assert calls.slots() == []
    timeline.advance_to("2027-01-04T09:01:00Z")
    assert "Queued 2 runs of job." in page.press("Run 2 slots").text()
    timeline.settle()
    assert (calls.slots(), deeds(engine)) == (["09:00:00", "07:00:00", "08:00:00"], ["backfill job"])


def test_the_page_explains_a_slot_that_did_not_run(admin, engine, timeline):
    engine.schedule("job", **EVERY_QUARTER)
    timeline.outage(until="2027-01-04T11:00:00Z")
    page = admin.open("/schedules/job?why=09:30")
    assert page.text("//*[@id='why']//*[@role='status']") == engine.insight.why("job", "09:30").answer
    assert "8 slots: outage" in page.text("//*[@id='trend']")
    assert "is not a time of day" in admin.open("/schedules/job?why=25:00").text("//*[@role='alert']")


@pytest.mark.parametrize(("zone", "shown"), [("Asia/Kolkata", "4 Jan 14:30:00"), ("Nowhere", "4 Jan 09:00:00")])
def test_times_are_in_the_viewers_zone_with_utc_at_hand(admin, engine, zone, shown):
    engine.schedule("job", **EVERY_QUARTER)
    admin.client.set_cookie("kickoff_zone", zone)
    time, relative = admin.open("/schedules").tree.xpath("//time")
    assert (time.text, relative.text) == (shown, "in 5 min")
    assert time.get("title").endswith("2027-01-04 09:00:00 UTC")


def test_a_message_reaches_a_waiting_instance(admin, engine, timeline):
    engine.define("Approval", {"sequence": [{"assign": {"asked": True}}, {"receive": "approve", "output": "answer"}]})
    id = engine.start("Approval").id
    timeline.settle()
    [link] = admin.open(f"/instances/{id}").tree.xpath("//*[@id='send']/@href")
    assert "has gone to this instance" in admin.open(link).press("Send", message='{"ok": true}').text()
    timeline.settle()
    assert (engine.instance(id).status, engine.instance(id).variables["answer"]) == ("completed", {"ok": True})


def test_definitions_show_their_versions_and_load_errors(admin, engine, timeline, tmp_path):
    for length in ("PT1M", "PT2M"):
        engine.define("Nap", {"sequence": [{"wait": {"for": length}}]})
    assert "PT2M" in admin.open("/definitions/process/Nap").text("//pre")
    assert "PT1M" in admin.open("/definitions/process/Nap?version=1").text("//pre")
    (tmp_path / "broken.yaml").write_text("schedules:\n  job:\n    interval: PT0S\n")
    engine.definitions.serve(tmp_path, timeline.node)
    assert "broken.yaml:3" in admin.open("/definitions").text("//*[@id='problems']")
    assert "broken.yaml" in admin.open("/").text("//*[@id='attention']")


def test_every_link_and_form_keeps_a_path_prefix(engine, visit, monkeypatch):
    monkeypatch.setenv("KICKOFF_PUBLIC_URL", "http://localhost/ops/kickoff")
    engine.schedule("job", **EVERY_QUARTER)
    visitor = visit(create_app(engine))
    page = visitor.log_in("admin", at="/ops/kickoff/schedules/job").press("Pause")
    assert (page.url, page.text("//h1")) == ("http://localhost/ops/kickoff/schedules/job", "job paused")
    pages = visitor.crawl("/ops/kickoff/")
    assert len(pages) > 15
    links = {link for page in pages for link in page.tree.xpath("//@href | //@src | //@action")}
    assert [link for link in links if not link.startswith(("/ops/kickoff/", "#"))] == []
