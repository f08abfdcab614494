"""Forms neither lose what people do, nor take what cannot work."""

import pytest
from playwright.sync_api import expect

from tests.support.databases import sql
from tests.support.server import PASSWORD
from tests.support.visitors import BrowserVisitor

START = "/start/TimerKickoff"


@pytest.fixture
def parts(engine, tmp_path):
    url = f"sqlite:///{tmp_path}/parts.db"
    sql(url, "CREATE TABLE parts (id integer)")
    sql(url, "INSERT INTO parts VALUES (1), (2), (3), (12)")
    engine.data_services.save_source("db", {"url": url})
    for name, text in {
        "find": "select id from parts where id in (:ids)",
        "add": "insert into parts values (:id)",
    }.items():
        engine.data_services.save_operation("Parts", name, {"source": "db", "sql": text})
    return url


def test_a_form_sent_after_the_session_has_ended_comes_back_filled_in(open_console, site, engine, timeline):
    page = open_console(site)
    page.get_by_role("link", name="Start TimerKickoff").click()
    page.fill("[name=name]", "nightly")
    page.fill("[name=cron]", "0 2 * * *")
    expect(page.locator("#preview")).to_contain_text("02:00")
    timeline.advance("P8D")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Your session had ended, so nothing was done")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator("[name=cron]")).to_have_value("0 2 * * *")
    assert engine.schedules().items == []
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator("h1")).to_have_text("nightly waiting")


def test_an_action_without_a_cookie_says_that_nothing_was_done(admin, engine, app):
    engine.schedule("job", interval="PT1H")
    page = admin.open("/schedules/job")
    admin.client.delete_cookie(app.config["SESSION_COOKIE_NAME"])
    login = page.press("Pause")
    assert "nothing was done" in login.text()
    assert login.press("Log in", username="admin", password=PASSWORD).text("//h1") == "job waiting"
    assert "The form was out of date, so nothing was done" in page.press("Pause").text()


def test_forms_in_other_tabs_outlive_a_login_and_a_new_password(new_context, site):
    visitor = BrowserVisitor(new_context(), site)
    for tab in [visitor.open("/"), visitor.open("/")]:
        assert tab.press("Log in", username="admin", password=PASSWORD).text("//h1") == "Home"
    tabs = [visitor.open("/account"), visitor.open("/account")]
    for tab, (old, new) in zip(tabs, [(PASSWORD, "second secret"), ("second secret", "third secret")], strict=True):
        assert "is changed" in tab.press("Change password", current=old, password=new, again=new).text()


def test_a_form_from_another_site_is_refused_even_with_its_token(admin, engine):
    engine.schedule("job", interval="PT1H")
    form = dict(admin.open("/schedules/job").form("Pause").fields)
    assert (
        admin.client.post("/schedules/job/pause", data=form, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    )


def test_a_new_password_from_an_old_form_undoes_no_demotion(chromium, engine):
    engine.access.add_user("ops", PASSWORD, "admin")
    form = chromium.open("/users/ops")
    engine.access.set_role("ops", "viewer")
    form.press("Save", password="another secret")
    assert engine.access.by_password("ops", "another secret").role == "viewer"


def test_a_schedule_that_could_not_run_is_refused_at_its_field(chromium, engine, parts):
    page = chromium.open(f"{START}?operation=Parts.find")
    for typed, message in [
        ({"operation": "Parts.fnd"}, "operation: there is no operation 'Parts.fnd'; did you mean 'Parts.find'?"),
        ({"operation": "Parts.find"}, "input.ids: is required"),
        ({"operation": "", "endDate": "2027-01-03"}, "endDate: '2027-01-03' has passed"),
    ]:
        page = page.press("Start", typed, interval="PT1H")
        assert page.text("//p[@class='error']").startswith(message)
    assert engine.schedules().items == []


def test_trying_an_operation_with_a_list_gives_the_rows_of_a_call(chromium, parts):
    page = chromium.open("/data/services/Parts/find/try")
    for typed in ("[1, 2]", "1,2", " 1, 2, "):
        page = page.press("Run it", ids=typed)
        assert page.tree.xpath("//*[@id='result']//td/text()") == ["1", "2"]


def test_reloading_a_trial_does_not_write_again(chromium, parts):
    page = chromium.open("/data/services/Parts/add/try").press("Run it", id="7")
    assert "not done a second time" in page.reload().text()
    assert sql(parts, "SELECT count(*) FROM parts WHERE id = 7") == [(1,)]
    page.press("Run it", id="7")
    assert sql(parts, "SELECT count(*) FROM parts WHERE id = 7") == [(2,)]


def test_editing_a_sources_url_keeps_its_password(chromium, engine, monkeypatch):
    monkeypatch.setenv("KICKOFF_SECRET_KEY", "a key")
    engine.data_services.save_source("main", {"url": "mysql://127.0.0.1:9/a", "user": "me", "password": "t0p-s3cret"})
    chromium.open("/data/source/main").press("Save", url="mysql://127.0.0.1:9/b")
    assert [(it.url, it.password) for it in engine.data_services.sources()] == [("mysql://127.0.0.1:9/b", "encrypted")]


def test_a_form_that_is_sent_twice_is_done_once(admin, engine):
    start = admin.open(START)
    first, second = (start.press("Start", interval="PT1H") for _ in range(2))
    assert (second.url, len(engine.schedules().items)) == (first.url, 1)
    assert "not done a second time" in second.text()


def test_a_form_that_was_refused_may_be_sent_again(admin, engine):
    engine.access.create_token("ci")
    form = admin.open("/tokens")
    assert form.press("Create token", name="ci").status == 409
    engine.access.revoke_token("ci")
    assert form.press("Create token", name="ci").text("//*[@id='token']").startswith("kickoff_")


def test_enter_pressed_twice_makes_one_token_and_shows_it(open_console, site, engine):
    page = open_console(f"{site}/tokens")
    page.fill("[name=name]", "ci")
    page.evaluate("const form = document.querySelector('form.card'); form.requestSubmit(); form.requestSubmit()")
    assert engine.access.by_token(page.inner_text("#token")).name == "token:ci"
