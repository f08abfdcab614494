"""Sessions, basic authentication and throttling."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from kickoff.console import create_app
from kickoff.console.throttle import FAILURES_PER_NAME, FAILURES_PER_SOURCE
from tests.support.api import PASSWORD, csrf_token, log_in, refusal, with_token


@pytest.fixture(autouse=True)
def _ops(engine):
    engine.access.add_user("ops", PASSWORD, "operator")
    engine.schedule("job", interval="PT1H")


def basic(app, password, name="ops", address="192.0.2.1", **options):
    client = app.test_client()
    return client.get("/api/counts", auth=(name, password), environ_base={"REMOTE_ADDR": address}, **options)


def copy_of(browser, app):
    """Another browser, with the same session cookie."""
    cookie = browser.get_cookie(app.config["SESSION_COOKIE_NAME"])
    other = app.test_client()
    other.set_cookie(cookie.key, cookie.value)
    return other


def test_a_login_works_on_another_node_and_logging_out_ends_it_there_too(app, engine):
    browser = app.test_client()
    log_in(browser, "ops")
    elsewhere = copy_of(browser, create_app(engine))
    assert elsewhere.get("/").status_code == 200

    browser.post("/logout", data={"csrf_token": csrf_token(browser.get("/"))})
    assert elsewhere.get("/").status_code == 302
    assert [it.action for it in engine.access.audit_log().items if "Python" not in it.actor] == ["log out", "log in"]


def test_another_site_cannot_act_through_a_browser(app, engine):
    browser = app.test_client()
    assert browser.post("/login", data={"username": "ops", "password": PASSWORD}).status_code == 400
    log_in(browser, "ops")
    assert browser.post("/logout").status_code == 400
    assert browser.get("/api/schedules/job").status_code == 200
    assert browser.post("/api/schedules/job/abort").status_code == 401
    assert browser.get("/api/data-services/Staff/resources/reset").status_code == 401
    for sign in ({"Origin": "http://localhost:3000"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}):
        reply = browser.post("/api/schedules/job/abort", auth=("ops", PASSWORD), headers=sign)
        assert reply.status_code == 403
    assert engine.get_schedule("job").status != "aborted"


@pytest.mark.parametrize(
    "header", ["Bearer", "Bearer a=b", "Bearer \xff", "Basic", "Basic !", "Basic b3Bz", "Digest a"]
)
def test_a_malformed_authorization_is_refused(app, header):
    assert refusal(app.test_client().get("/api/counts", headers={"Authorization": header}))[0] == 401


def test_guesses_are_cut_off_even_when_sent_together_and_are_forgiven_in_time(app, timeline):
    with ThreadPoolExecutor(10) as threads:
        statuses = [*threads.map(lambda n: basic(app, f"guess {n}").status_code, range(10))]
    assert sorted(statuses) == [401] * FAILURES_PER_NAME + [429] * 5
    right = basic(app, PASSWORD)
    assert refusal(right) == (429, "too many failed logins; try again in 60 seconds")
    assert right.headers["Retry-After"] == "60"

    timeline.advance("PT1M")
    assert basic(app, PASSWORD).status_code == 200


def test_one_address_cannot_try_name_after_name(app):
    addresses = [f"2001:db8::{n + 1}" for n in range(FAILURES_PER_SOURCE + 1)]
    statuses = [basic(app, "guess", f"name {n}", address).status_code for n, address in enumerate(addresses)]
    assert statuses == [401] * FAILURES_PER_SOURCE + [429]


def test_a_stranger_cannot_shut_a_user_out_even_from_the_same_address(app):
    known, stranger = app.test_client(), app.test_client()
    log_in(known, "ops")
    known.post("/logout", data={"csrf_token": csrf_token(known.get("/"))})
    for _ in range(FAILURES_PER_NAME):
        assert "the name or the password is wrong" in log_in(stranger, "ops", "guess").text.lower()
    assert "too many failed logins" in log_in(stranger, "ops").text.lower()

    assert log_in(known, "ops").location == "/"
    assert basic(app, PASSWORD, address="192.0.2.2").status_code == 200
    assert with_token(app, "viewer").get("/api/counts").status_code == 200


@pytest.mark.parametrize(("proxies", "status"), [("", 429), ("1", 200)])
def test_the_forwarded_address_counts_only_behind_a_declared_proxy(engine, monkeypatch, proxies, status):
    monkeypatch.setenv("KICKOFF_PROXIES", proxies)
    app = create_app(engine, pages=False)
    for n in range(FAILURES_PER_NAME):
        basic(app, "guess", headers={"X-Forwarded-For": f"203.0.113.{n}, 198.51.100.1"})
    assert basic(app, PASSWORD, headers={"X-Forwarded-For": "198.51.100.1"}).status_code == 429
    assert basic(app, PASSWORD, headers={"X-Forwarded-For": "198.51.100.2"}).status_code == status


def test_failed_logins_are_audited_without_what_was_typed_and_only_up_to_the_limit(app, engine):
    basic(app, "wrong", name=PASSWORD)
    for _ in range(FAILURES_PER_NAME + 3):
        basic(app, "wrong")
    assert [(it.actor, it.action, it.target) for it in engine.access.audit_log().items if "Python" not in it.actor] == [
        *[("nobody", "fail to log in", "ops from 192.0.2.1")] * FAILURES_PER_NAME,
        ("nobody", "fail to log in", "an unknown name from 192.0.2.1"),
    ]
