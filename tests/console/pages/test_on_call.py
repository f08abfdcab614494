"""The console tells whoever is on call the truth."""

import re

import pytest
from playwright.sync_api import expect

from kickoff.model.errors import Conflict
from kickoff.store import listings
from tests.support.needs import ROOT
from tests.support.server import PASSWORD
from tests.support.tasks import TASK, fail

HOURLY = {"interval": "PT1H", "startDate": "2027-01-04T09:00:00Z"}


def buttons(page):
    return page.tree.xpath("//main//button/text()")


def rows(page, where="//main"):
    return [" ".join(row.text_content().split()) for row in page.tree.xpath(f"{where}//tbody/tr")]


def test_runs_and_changes_are_one_time_line(chromium, engine, timeline):
    engine.schedule("job", **HOURLY)
    timeline.advance("PT10M")
    chromium.open("/schedules/job/edit").press("Save", description="for the bank")
    timeline.advance("PT1M")
    chromium.open("/schedules/job").press("Pause")
    timeline.advance("PT3H")
    page = chromium.open("/schedules/job").press("Resume")
    expected = [
        "skipped paused Backfill these 3 slots: paused",
        "resume by admin status paused → waiting",
        "pause by admin status waiting → paused",
        "edit by admin description for the bank",
        "completed",
        r"schedule by \S+ \(Python\) ",
    ]
    for shown in (rows(page, "//*[@id='trend']"), rows(chromium.open("/history?name=job"))):
        assert [bool(re.search(*pair)) for pair in zip(expected, shown, strict=True)] == [True] * 6, shown

    [link] = page.tree.xpath("//a[. = 'Backfill these']/@href")
    chromium.open(link).press("Count the slots").press("Run 3 slots")
    assert [run.slot.hour for run in engine.pending_runs("job").items] == [10, 11, 12]


def test_the_audit_log_is_searched_and_has_only_what_changed(chromium, engine, timeline):
    engine.schedule_all({"job": HOURLY, "other": HOURLY})
    timeline.advance("P1D")
    for _ in range(2):
        chromium.open("/schedules").press("Pause", name=["job", "other"])
    assert rows(chromium.open("/audit?who=ADM&target=job")) == [
        "5 Jan 08:55:00 admin pause job status waiting → paused"
    ]
    assert len(rows(chromium.open("/audit?target=job&until=2027-01-04"))) == 1
    assert chromium.open("/audit?since=2027-01-05").text("//*[contains(@class, 'total')]") == "2 entries"


def test_a_bulk_action_tells_what_changed_and_keeps_reasons(chromium, engine):
    engine.schedule_all(dict.fromkeys("abcd", HOURLY))
    engine.pause("a", "the bank is closed")
    engine.abort("d")
    told = chromium.open("/schedules").press("Pause", name=[*"abcd"]).text("//p[contains(@class, 'notice')]")
    assert told.startswith("Paused 2 schedules. Not changed (paused already): a. 1 of 4 refused: 'd' is aborted")
    assert engine.get_schedule("a").reason == "the bank is closed"


def test_home_counts_the_failing_schedules_that_it_does_not_name(chromium, engine, timeline, calls):
    for number in range(23):
        calls.on(f"job-{number}", fail)
    engine.schedule_all({name: {"interval": "PT1H", "task": TASK} for name in calls.behaviours})
    timeline.settle()
    home = chromium.open("/")
    assert home.text("//*[@id='all-failing']") == "This names only 20 of 23 failing schedules."
    assert len(rows(chromium.open(home.tree.xpath("//*[@id='all-failing']/a/@href")[0]))) == 23


def test_aborting_a_failed_one_off_clears_home(chromium, engine, timeline, calls):
    calls.on("once", fail)
    engine.schedule("once", task=TASK)
    timeline.settle()
    assert "Aborted once." in chromium.open("/schedules/once").press("Abort this schedule").text()
    assert engine.insight.attention() == []


def test_an_ended_instance_cannot_abort_a_later_one_of_its_name(chromium, engine, timeline):
    engine.define("Nap", {"wait": {"for": "PT1M"}})
    first = engine.start("Nap", name="nap").id
    stale = chromium.open("/instances/nap")
    timeline.advance("PT2M")
    engine.start("Nap", name="nap")
    assert buttons(chromium.open(f"/instances/{first}")) == []
    assert "now belongs to a later instance" in stale.press("Abort").text()
    with pytest.raises(Conflict):
        engine.abort(first)
    assert engine.instance("nap").status == "waiting"


def test_nothing_idle_can_be_stopped(chromium, engine):
    engine.schedule_all({"waiting": HOURLY, "paused": HOURLY})
    engine.pause("paused")
    pages = [chromium.open(f"/{kind}/{name}") for kind in ("schedules", "instances") for name in ("waiting", "paused")]
    assert [label for page in pages for label in buttons(page) if "Stop" in label] == []


def test_a_message_goes_to_the_instance_shown_in_its_version_and_the_reply_comes_back(
    open_console, site, engine, timeline
):
    def define(operation):
        receive = {"receive": operation, "match": {"desk": "{{ desk }}"}, "output": "asked"}
        steps = [{**receive, "inputs": {"desk": "string", "amount": "integer"}}]
        steps += [{"reply": operation, "data": "{{ asked.amount * 2 }} for {{ who }}"}]
        engine.define("Quote", {"inputs": {"desk": "string", "who": "string"}, "sequence": steps})

    define("ask")
    first, second = (engine.start("Quote", {"desk": "fx", "who": who}).id for who in ("first", "second"))
    timeline.settle()
    define("renamed")
    page = open_console(f"{site}/instances/{second}")
    page.get_by_role("link", name="Send a message").click()
    expect(page.get_by_label("desk")).to_have_value("fx")
    page.get_by_label("amount").fill("21")
    page.keyboard.press("Enter")
    expect(page.locator("#reply")).to_contain_text("It has not come yet")
    timeline.settle()
    expect(page.locator("#reply pre")).to_have_text("42 for second")
    assert engine.instance(first).status == "waiting"


def test_each_tab_of_the_instances_holds_those_with_its_status(chromium, engine, timeline, calls):
    calls.on("faulted", fail)
    engine.schedule_all(
        {**dict.fromkeys(("waiting", "paused", "aborted"), HOURLY), "faulted": {"task": TASK}, "done": {}}
    )
    engine.define("Stuck", {"onFault": "block", "throw": "broken"})
    engine.start("Stuck")
    timeline.settle()
    engine.pause("paused")
    engine.abort("aborted")
    counts = {
        "waiting": 1,
        "running": 0,
        "paused": 1,
        "blocked": 1,
        "finished": 2,
        "aborted": 1,
        "completed": 1,
        "faulted": 1,
    }
    for status, count in counts.items():
        assert (
            chromium.open(f"/instances?status={status}").tree.xpath("//tbody//*[contains(@class, 'badge')]/text()")
            == [status] * count
        )


def test_a_bpel_kickoff_shows_when_it_ran_and_readable_xml(chromium, engine, timeline):
    engine.definitions.deploy(ROOT / "definitions/oracle")
    engine.start("BpelKickoff", HOURLY, name="kick")
    timeline.advance("PT2H")
    page = chromium.open("/instances/kick")
    assert [row[:14] for row in rows(page, "//*[@id='chain']")] == ["4 Jan 10:00:00", "4 Jan 09:00:00"]
    [variable] = page.tree.xpath("//*[@id='variables']//pre/text()")
    assert re.match(r'payload:\n  <\w+:TimerKickoffProcessRequest xmlns:\w+="urn:\S+">\n    <\w+:startDate>', variable)


def test_a_failed_branch_is_red_and_a_child_is_linked_both_ways(chromium, engine, timeline):
    engine.define(
        "Part",
        {"inputs": {"n": "integer"}, "if": "{{ n == 1 }}", "then": {"throw": "bad"}, "else": {"wait": {"for": "PT1M"}}},
    )
    call = {
        "name": "part",
        "invoke": {"process": "Part", "input": {"n": "{{ n }}"}},
        "faultHandlers": {"catchAll": "empty"},
    }
    engine.define("Whole", {"forEach": "n", "in": [1, 2], "do": call})
    id = engine.start("Whole").id
    timeline.settle()
    for _ in ("while the second child is live", "once all have ended"):
        page = chromium.open(f"/instances/{id}")
        children = [chromium.open(link) for link in page.tree.xpath("//*[@id='steps']//td[@class='name']//a/@href")]
        assert [child.text("//*[@id='parent']") for child in children] == [id, id]
        timeline.advance("PT2M")
    assert [it.text.split()[0] for it in page.tree.xpath("//*[@data-mark='faulted']")] == ["forEach", "part"]


def test_history_is_filtered_and_lists_are_counted_and_sorted(chromium, engine, timeline):
    engine.define("Greet", {"empty": None})
    engine.schedule_all(
        {"b": HOURLY, "c": {**HOURLY, "interval": "PT2H", "process": "Greet"}, "a": {**HOURLY, "interval": "PT9H"}}
    )
    timeline.advance("PT3H30M")
    queries = {
        "": 9,
        "process=Greet": 2,
        "name=b&since=2027-01-04 10:30&outcome=completed": 2,
        "until=2027-01-04 09:30": 4,
    }
    for query, count in queries.items():
        assert chromium.open(f"/history?{query}").text("//*[contains(@class, 'total')]") == f"{count} records"
    assert chromium.open("/schedules?sort=name").text("//td[@class='name']") == "a b c"
    assert chromium.open("/schedules?sort=nextSlot").text("//td[@class='name']") == "b c a"


@pytest.mark.parametrize("sort", ["newest", "oldest", "name", "nextSlot"])
def test_pages_in_any_order_hold_each_match_once(each_timeline, monkeypatch, sort):
    monkeypatch.setattr(listings, "SEARCHED_THROUGH", 3)
    engine, names = each_timeline.engine, ["ab-1", "x-ab", "Ab-2", "ab_é", "ab-3", "a%b", "y-AB", "zz"]
    for name in names:
        engine.schedule(name, **HOURLY)
    for search, expected in {"ab": ["ab-1", "ab-3", "ab_é", "y-AB"], "ab_": ["ab_é"], None: sorted(names)}.items():
        pages = [engine.schedules(search=search, sort=sort, limit=2)]
        while pages[-1].next:
            pages.append(engine.schedules(search=search, sort=sort, limit=2, cursor=pages[-1].next))
        found = [it.name for page in pages for it in page.items]
        assert (found if sort == "name" else sorted(found)) == expected


def test_every_link_that_a_groups_operator_is_offered_works(visit, engine, timeline, calls):
    calls.on("job", fail)
    engine.define("Shared", {"receive": "go"})
    engine.define("Own", {"group": "billing", "flow": [{"receive": "go"}, {"invoke": {"process": "Shared"}}]})
    engine.pool("vendor", concurrency=1)
    engine.schedule("job", interval="PT1H", task=TASK, group="billing", pool="vendor")
    engine.start("Own")
    timeline.settle()
    engine.access.add_user("erin", PASSWORD, "operator", ["billing"])
    erin = visit()
    erin.log_in("erin")
    assert [page.url for page in erin.crawl() if page.status != 200] == []


def test_a_long_instance_shows_its_latest_steps_and_a_long_log_its_end(admin, engine, timeline, calls):
    calls.on("Long", lambda context: print("line\n" * 20 + f"call {len(calls)}"))
    loop = {"forEach": "n", "in": [*range(60)], "do": {"invoke": {"task": TASK}}}
    engine.define("Long", {"sequence": [loop, {"name": "approval", "receive": "go"}]})
    id = engine.start("Long").id
    timeline.settle()
    page = admin.open(f"/instances/{id}")
    assert (page.text("//*[@id='steps']//h2"), rows(page, "//*[@id='steps']")[-1][:8]) == ("Steps 21 to 61", "approval")
    [earlier] = page.tree.xpath("//a[. = 'Earlier']/@href")
    assert admin.open(earlier).text("//*[@id='steps']//h2") == "Steps 1 to 50"
    [end] = admin.open(f"/instances/{id}/logs").tree.xpath("//a[. = 'The end']/@href")
    assert admin.open(end).text("//pre").endswith("call 60")
