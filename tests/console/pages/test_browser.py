from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from playwright.sync_api import expect

from tests.support.browser import fill, follow, press
from tests.support.databases import new_database, sql
from tests.support.server import Server


def test_timer_kickoff_is_started_seen_waiting_and_aborted(open_console, sqlite_db, tmp_path):
    start = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
    with Server(sqlite_db, tmp_path) as server:
        page = open_console(server.url)
        follow(page, "Start TimerKickoff")
        fill(page, name="transfer", startDate=start.isoformat(), interval="PT0S")
        expect(page.locator("#preview")).to_contain_text("interval: 'PT0S'")
        fill(page, interval="PT30M")
        expect(page.locator("#preview")).to_contain_text(f"{start + timedelta(minutes=30):%Y-%m-%d %H:%M:%S}")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("transfer waiting")
        follow(page, "Instances")
        follow(page, "transfer")
        expect(page.locator(".diagram [aria-current]")).to_contain_text("wait for the slot")
        press(page, "Abort this schedule")
        expect(page.locator("h1")).to_contain_text("aborted")
        assert server.api("GET", "/schedules/transfer").json()["status"] == "aborted"
        page.close()  # before its server goes


def test_a_web_task_is_made_edited_paused_resumed_run_and_aborted(open_console, site, timeline, web):
    page = open_console(site, viewport={"width": 375, "height": 700})
    follow(page, "Start TimerKickoff")
    fill(page, name="ping", cron="0 2 * * *", url=f"{web.url}/old", body="\nfirst\nsecond")
    page.get_by_text("Python", exact=True).click()
    expect(page.locator("[name=task]")).to_be_visible()
    expect(page.locator("[name=url]")).to_be_visible()
    expect(page.locator("[name=command]")).to_be_hidden()
    press(page, "Start")
    follow(page, "Edit")
    fill(page, url=f"{web.url}/new")
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Changed url.")
    for button, status in (("Pause", "paused"), ("Resume", "waiting")):
        press(page, button)
        expect(page.locator("h1")).to_have_text(f"ping {status}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.get_by_role("button", name="Run now").dblclick(delay=5)
    expect(page.get_by_role("status")).to_have_text("Started a run of ping.")
    timeline.settle()
    expect(page.locator("h1")).to_contain_text("completed")
    assert [(request.path, request.body) for request in web.requests] == [("/new", b"\nfirst\nsecond")]
    press(page, "Abort this schedule")
    expect(page.get_by_role("status")).to_contain_text("Aborted")
    assert timeline.engine.get_schedule("ping").status == "aborted"


def test_the_employees_tutorial(open_console, site, timeline, tmp_path):
    with new_database("mysql", tmp_path) as url:
        sql(url, "CREATE TABLE Employees (EmployeeNumber int NOT NULL, Email varchar(255))")
        sql(url, "INSERT INTO Employees VALUES (100, NULL), (101, 'alex@example.com'), (102, NULL)")
        database, page = sa.make_url(url), open_console(site)
        follow(page, "Data services")
        follow(page, "Add a data source")
        jdbc = f"jdbc:mysql://{database.host}:{database.port or 3306}/{database.database}"
        fill(page, name="Datasource", url=jdbc, user=database.username, password=database.password or "")
        press(page, "Test the connection")
        expect(page.locator("#preview .ok")).to_be_visible()
        press(page, "Save")
        follow(page, "Add an operation")
        fill(
            page,
            service="EmployeeDataService",
            name="Find",
            sql="select Email from Employees where EmployeeNumber = :n",
        )
        press(page, "Save")
        follow(page, "Try")
        fill(page, n="101")
        press(page, "Run it")
        expect(page.locator("#result")).to_contain_text("alex@example.com")
        follow(page, "EmployeeDataService")
        follow(page, "Add an operation")
        fill(
            page,
            name="UpdateEmployeeOp",
            sql="update Employees set Email = 'no-reply@example.com' where Email is NULL;",
        )
        press(page, "Save")
        page.locator("section", has_text="UpdateEmployeeOp").get_by_role("link", name="Schedule").click()
        page.get_by_text("Repeats and end").click()
        fill(page, name="UpdateEmailTask", interval="300ms", repeatCount="1")
        press(page, "Start")
        expect(page.locator("h1")).to_have_text("UpdateEmailTask waiting")
        timeline.advance("PT1S")
        page.reload()
        expect(page.locator("h1")).to_have_text("UpdateEmailTask finished")
        expect(page.locator("#trend .badge")).to_have_text(["completed", "completed"])
        emails = [email for (email,) in sql(url, "SELECT Email FROM Employees ORDER BY EmployeeNumber")]
        assert emails == ["no-reply@example.com", "alex@example.com", "no-reply@example.com"]


def test_a_live_page_keeps_focus_ticks_and_selection(open_console, site, engine):
    engine.schedule_all({name: {"startDate": "2027-01-04T09:00:00Z"} for name in ("first", "second", "third")})
    page = open_console(f"{site}/schedules?status=waiting", timezone_id="Asia/Tokyo")
    expect(page.locator("#schedule-first time").first).to_have_text("4 Jan 18:00:00")
    page.get_by_label("Tick second").check()
    page.get_by_label("Tick first").focus()
    engine.abort("third")
    engine.pause("second")
    engine.schedule("fourth", manual=True)
    page.evaluate("refresh()")
    assert sorted(page.locator("td.name a").all_inner_texts()) == ["first", "fourth", "second"]
    expect(page.get_by_label("Tick first")).to_be_focused()
    expect(page.get_by_label("Tick second")).to_be_checked()

    page.locator("#schedule-first time").first.select_text()
    engine.edit("first", start_date="2027-01-04T10:00:00Z")
    page.evaluate("refresh()")
    assert page.evaluate("getSelection().toString()") == "4 Jan 18:00:00"
    page.evaluate("getSelection().empty()")
    press(page, "Times in Asia/Tokyo")
    expect(page.locator("#schedule-first time").first).to_have_text("4 Jan 10:00:00")
