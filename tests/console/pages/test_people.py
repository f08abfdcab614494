import pytest

from tests.support.server import PASSWORD
from tests.support.tasks import TASK


def test_a_wrong_password_is_refused_and_not_sent_back(visit):
    page = visit().open("/schedules").press("Log in", username="admin", password="not the password")
    assert page.text("//*[@role='alert']") == "the name or the password is wrong"
    assert "not the password" not in page.html
    assert page.press("Log in", password=PASSWORD).text("//h1") == "Schedules"


@pytest.mark.parametrize("elsewhere", ["//example.com", "https://example.com", "/%5Cexample.com", "/%09/example.com"])
def test_logging_in_leads_to_no_other_site(visit, elsewhere):
    assert visit().log_in("admin", at=f"/login?next={elsewhere}").url == "http://localhost/"


def test_logging_out_ends_the_session(admin):
    admin.open("/").press("Log out")
    assert admin.open("/schedules").text("//h1") == "Log in"


def test_one_changes_ones_own_password_by_giving_the_present_one(admin, engine):
    new = {"password": "a longer secret", "again": "a longer secret"}
    page = admin.open("/account")
    assert page.press("Change password", new, current="wrong").text("//*[@id='about-current']/p")
    assert page.press("Change password", new, current=PASSWORD, again="other").text("//*[@id='about-again']/p")
    assert engine.access.by_password("admin", PASSWORD)
    assert "Your password is changed" in page.press("Change password", new, current=PASSWORD).text()
    assert engine.access.by_password("admin", "a longer secret")


def test_an_admin_manages_users_and_tokens_and_the_log_tells_of_it(admin, engine):
    admin.open("/users").press("Add user", name="ops", password=PASSWORD)
    assert admin.open("/users/ops").press("Save", role="admin", password="short").status == 400
    admin.open("/users/ops").press("Save", role="operator")
    assert engine.access.by_password("ops", PASSWORD).role == "operator"
    admin.open("/users/ops").press("Remove user")
    assert "is the only admin" in admin.open("/users/admin").press("Remove user").text()
    token = admin.open("/tokens").press("Create token", name="ci").text("//*[@id='token']")
    assert engine.access.by_token(token).role == "viewer"
    assert token not in admin.open("/tokens").html
    admin.open("/tokens").press("Revoke")
    assert engine.access.by_token(token) is None
    logged = admin.open("/audit").tree.xpath("//tbody/tr/td[3]/text()")
    assert logged == ["revoke token", "create token", "remove user", "set role", "add user", "log in", "add user"]


@pytest.mark.parametrize(("role", "may_pause"), [("viewer", False), ("operator", True)])
def test_a_role_is_offered_only_what_it_may_do_and_only_an_admin_names_code(visit, engine, role, may_pause):
    engine.access.add_user("someone", PASSWORD, role)
    engine.schedule("job", interval="PT1H")
    visitor = visit()
    token = {"csrf_token": visitor.log_in("someone").form("Log out").fields["csrf_token"]}
    assert {page.status for page in visitor.crawl()} == {200}
    assert bool(visitor.open("/schedules/job").tree.xpath("//button[. = 'Pause']")) == may_pause
    visitor.client.post("/schedules/job/pause", data=token)
    for url in ("/start/TimerKickoff", "/schedules/job/edit"):
        assert visitor.client.post(url, data={**token, "task": TASK}).status_code == 403
    [job] = engine.schedules().items
    assert (job.fields, job.status) == ({"interval": "PT1H"}, "paused" if may_pause else "waiting")


def test_a_post_without_its_token_does_nothing(admin, engine):
    engine.schedule("job", interval="PT1H")
    page = admin.open("/schedules/job").press("Abort this schedule", csrf_token=None)
    assert (page.status, engine.get_schedule("job").status) == (400, "waiting")
    assert "The form is out of date" in page.text()


@pytest.mark.parametrize(
    ("url", "status", "message"),
    [
        ("/nowhere", 404, "There is no such page."),
        ("/schedules/gone", 404, "nothing is named 'gone'"),
        ("/instances/9.9", 404, "there is no instance 9.9"),
        ("/start/TimerKickof", 404, "did you mean 'TimerKickoff'?"),
        ("/schedules?status=pased", 400, "did you mean 'paused'?"),
        ("/history?cursor=x", 400, "cursor"),
    ],
)
def test_an_error_is_a_page_that_names_its_cause(admin, url, status, message):
    page = admin.open(url)
    assert page.status == status
    assert message in page.text("//*[@role='alert']")
