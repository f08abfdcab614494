from tests.support.tasks import TASK


def test_a_pool_is_made_paused_and_changed_on_its_page(admin, engine, timeline):
    admin.open("/pool").press("Save", name="vendor", concurrency="2")
    admin.open("/pools").press("Pause")
    engine.schedule("job", task=TASK, pool="vendor")
    timeline.settle()
    assert "0 running, 1 waiting" in admin.open("/pools").text()
    assert "it waits for the pool 'vendor', which is paused" in admin.open("/instances/job").text()
    assert 'kickoff_pool_waiting{pool="vendor"} 1.0' in admin.client.get("/metrics").text
    assert "2 at once and 5 per PT1S" in admin.open("/pool?name=vendor").press("Save", rate="5").text()
    admin.open("/pools").press("Resume")
    timeline.settle()
    assert "Nothing runs or waits" in admin.open("/pools").text()


def test_a_schedules_page_shows_what_it_waits_for_and_what_waits_for_it(admin, engine):
    engine.schedule("extract", cron="0 3 * * *")
    fields = {"name": "report", "cron": "0 2 * * *", "after": "extract", "calendar": "market=NYSE", "dueBy": "6:00"}
    page = admin.open("/start/TimerKickoff").press("Start", **fields)
    assert page.text("//dt[. = 'Waits for']/following::dd[1]") == "extract"
    assert "waits for yesterday's slot of extract" in page.text()
    assert admin.open("/schedules/extract").text("//dt[. = 'Waited for by']/following::dd[1]") == "report"
