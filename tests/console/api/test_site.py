"""The Host check, headers, proxies, and mounting in another application."""

import pytest
from flask import Flask, session
from flask_login import LoginManager, UserMixin, current_user, login_user

from kickoff import InvalidInput
from kickoff.console import create_app, mount
from tests.support.api import PASSWORD, csrf_token, log_in, refusal, with_token


@pytest.mark.parametrize(
    ("bound_to", "allowed", "answered", "refused"),
    [
        ("127.0.0.1", "", "localhost:80 127.0.0.1:8080 [::1]:8080 app.localhost LOCALHOST.", "a.test jobs 192.0.2.1"),
        ("127.0.0.1", "", "localhost", "localhost.a.test 127.0.0.1.a.test notlocalhost [bad"),
        ("0.0.0.0", "", "localhost 192.0.2.1:8080 [2001:db8::1] kickoff:8080", "a.test 192.0.2.1.a.test"),
        ("jobs.a.test", "", "jobs.a.test:8080", "a.test"),
        ("::1", "Jobs.a.test:443, *.b.test https://c.test/", "jobs.a.test x.b.test b.test c.test", "a.test xb.test"),
        ("127.0.0.1", "*", "a.test", ""),
    ],
)
def test_the_host_check(engine, monkeypatch, bound_to, allowed, answered, refused):
    monkeypatch.setenv("KICKOFF_ALLOWED_HOSTS", allowed)
    api = with_token(create_app(engine, pages=False, host=bound_to), "viewer")

    def get(path, host):
        return api.get(path, environ_overrides={"HTTP_HOST": host})

    assert [host for host in answered.split() if get("/api/counts", host).status_code != 200] == []
    for host in refused.split():
        message = f"this server does not answer for {host!r}; add that name to KICKOFF_ALLOWED_HOSTS"
        assert refusal(get("/api/counts", host)) == (400, message)
        assert get("/healthz", host).status_code == 200


@pytest.mark.parametrize(
    ("name", "value"), [("PUBLIC_URL", "a.test/kickoff"), ("PUBLIC_URL", "https://"), ("PROXIES", "yes")]
)
def test_a_bad_setting_is_named(engine, monkeypatch, name, value):
    monkeypatch.setenv(f"KICKOFF_{name}", value)
    with pytest.raises(InvalidInput, match=f"^KICKOFF_{name}: "):
        create_app(engine)


@pytest.mark.parametrize("path", ["/login", "/missing", "/api/schedules", "/healthz"])
def test_every_reply_forbids_inline_code_framing_and_caching(app, path):
    headers = app.test_client().get(path).headers
    policy = dict(rule.split(" ", 1) for rule in headers["Content-Security-Policy"].split("; "))
    assert (policy["script-src"], policy["style-src"], policy["frame-ancestors"]) == ("'self'", "'self'", "'none'")
    assert (headers["X-Content-Type-Options"], headers["Cache-Control"]) == ("nosniff", "no-store")


def test_forwarded_headers_count_for_nothing_by_default(app):
    forwarded = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "a.test", "X-Forwarded-Prefix": "/x"}
    reply = app.test_client().get("/", headers=forwarded)
    assert reply.location.startswith("/login")
    assert "Strict-Transport-Security" not in reply.headers


@pytest.mark.parametrize(("prefix", "insists"), [("", True), ("/kickoff", False)])
def test_it_insists_on_tls_only_for_a_host_of_its_own(engine, monkeypatch, prefix, insists):
    monkeypatch.setenv("KICKOFF_PUBLIC_URL", f"https://a.test{prefix}")
    headers = create_app(engine, pages=False).test_client().get("/healthz").headers
    assert ("Strict-Transport-Security" in headers) == insists


@pytest.mark.parametrize("kept", ["", "/kickoff"], ids=["prefix taken off", "prefix kept"])
@pytest.mark.parametrize("host", ["127.0.0.1:8080", "jobs.a.test"])
def test_behind_a_tls_proxy_under_a_prefix(engine, monkeypatch, kept, host):
    monkeypatch.setenv("KICKOFF_PUBLIC_URL", "https://jobs.a.test/kickoff/")
    engine.access.add_user("ops", PASSWORD)
    app = create_app(engine)
    console = app.wsgi_app

    def proxy(environ, start_response):
        path = kept + environ["PATH_INFO"].removeprefix("/kickoff")
        return console({**environ, "wsgi.url_scheme": "http", "HTTP_HOST": host, "PATH_INFO": path}, start_response)

    app.wsgi_app = proxy
    browser = app.test_client()
    outside = {"base_url": "https://jobs.a.test", "headers": {"Referer": "https://jobs.a.test/kickoff/login"}}

    assert browser.get("/kickoff/schedules?a=1", **outside).location == "/kickoff/login?next=/kickoff/schedules?a%3D1"
    logged_in = log_in(browser, "ops", prefix="/kickoff", **outside)
    assert logged_in.location == "/kickoff/"
    cookies = [set(cookie.split("; ")) for cookie in logged_in.headers.getlist("Set-Cookie")]
    assert [cookie >= {"Secure", "HttpOnly", "Path=/kickoff"} for cookie in cookies] == [True, True]
    assert browser.get("/kickoff/", **outside).status_code == 200
    assert browser.get("/kickoff/api/openapi.json", **outside).json["servers"] == [{"url": "/kickoff"}]


def test_mounted_it_shares_no_login_with_its_host(engine):
    class Customer(UserMixin):
        id = "ops"

    shop = Flask("shop")
    shop.secret_key = "the shop's own"
    LoginManager(shop).user_loader(lambda id: Customer())
    shop.add_url_rule("/enter", "enter", lambda: str(login_user(Customer(), remember=True)))
    shop.add_url_rule("/me", "me", lambda: {"in": current_user.is_authenticated, "csrf": "csrf_token" in session})
    mount(shop, engine, "/jobs")
    engine.access.add_user("ops", PASSWORD)
    browser = shop.test_client()

    browser.get("/enter")
    assert browser.get("/jobs/").location.startswith("/jobs/login")
    log_in(browser, "ops", prefix="/jobs")
    browser.post("/jobs/logout", data={"csrf_token": csrf_token(browser.get("/jobs/"))})
    assert browser.get("/jobs/").status_code == 302

    own_page = browser.get("/me")
    assert own_page.json == {"in": True, "csrf": False}
    assert browser.get_cookie("remember_token") is not None
    assert "Content-Security-Policy" not in own_page.headers
