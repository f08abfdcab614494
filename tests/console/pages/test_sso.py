"""Single sign-on against an OpenID Connect provider that runs on a local port."""

import sys

import pytest
import requests

from kickoff.console import create_app
from kickoff.model.errors import InvalidInput
from kickoff.model.role_rules import RoleRules
from tests.support import oidc_provider
from tests.support.brokers import running
from tests.support.server import PASSWORD
from tests.support.web import free_port

pytestmark = pytest.mark.slow

RULES = "platform=admin, billing-oncall=operator:billing+invoices, staff=viewer"


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    port = free_port()
    with running(
        [sys.executable, "-m", oidc_provider.__name__, str(port), str(tmp_path_factory.mktemp("provider"))], port
    ):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def app(engine, provider, compiled_templates, monkeypatch):
    client = {"CLIENT_ID": oidc_provider.CLIENT_ID, "CLIENT_SECRET": oidc_provider.CLIENT_SECRET}
    for name, value in {"ISSUER": f"{provider}/o", "ROLES": RULES, **client}.items():
        monkeypatch.setenv(f"KICKOFF_OIDC_{name}", value)
    app = create_app(engine)
    app.jinja_env.bytecode_cache = compiled_templates
    return app


@pytest.fixture
def authorize(provider):
    """A function that takes a visitor to the provider, and gives the address to which that sends them back."""

    def at_provider(visitor, subject, at="/", **claims):
        [link] = visitor.open(at).tree.xpath("//a[@id='sso']/@href")
        with requests.Session() as browser:
            browser.post(f"{provider}/sign-in/{subject}", json=claims, timeout=30).raise_for_status()
            return browser.get(visitor.client.get(link).location, allow_redirects=False, timeout=30).headers["Location"]

    return at_provider


def test_a_claim_gives_the_role_and_the_groups(visit, authorize, engine):
    engine.schedule_all({"invoices": {"interval": "PT1H", "group": "billing"}, "crawl": {"interval": "PT1H"}})
    dana = visit()
    page = dana.open(
        authorize(dana, "u1", at="/schedules", email="dana@example.com", groups=["staff", "billing-oncall"])
    )
    assert (page.path, page.text("//td[@class='name']/a[1]")) == ("/schedules", "invoices")
    user = engine.access.users()[0]
    assert (user.name, user.role, user.groups) == ("sso:dana@example.com", "operator", ["billing", "invoices"])


def test_someone_whom_no_rule_matches_gets_nothing_and_loses_what_they_had(visit, authorize, engine):
    before, after = visit(), visit()
    assert before.open(authorize(before, "u2", groups=["platform"])).text("//h1") == "Home"
    assert after.open(authorize(after, "u2", groups=["alumni"])).status == 403
    assert [visitor.open("/").text("//h1") for visitor in (before, after)] == ["Log in", "Log in"]
    assert [user.name for user in engine.access.users()] == ["admin"]


def test_a_name_at_the_provider_takes_over_no_account(visit, authorize, engine):
    for subject, team in (("u3", "platform"), ("u4", "staff")):
        visitor = visit()
        visitor.open(authorize(visitor, subject, preferred_username="admin", groups=[team]))
    assert [user.role for user in engine.access.users()] == ["viewer", "admin", "admin"]
    assert engine.access.by_password("sso:admin", PASSWORD) is None


def test_an_answer_counts_only_in_the_browser_that_asked_and_for_twelve_hours(visit, authorize, timeline):
    asker, other = visit(), visit()
    answer = authorize(asker, "u5", groups=["platform"])
    assert "Signing on failed" in other.open(answer).text()
    assert asker.open(answer).text("//h1") == "Home"
    timeline.advance("PT13H")
    assert asker.open("/").text("//h1") == "Log in"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("ISSUER", "http://login.example.com", "should begin with https://"),
        ("ROLES", "", "KICKOFF_OIDC_ROLES: is required"),
        ("ROLES", "staff=veiwer", "KICKOFF_OIDC_ROLES.staff.role: 'veiwer'"),
        ("ROLES", "staff=viewer:", "may not hold an empty name"),
        ("ROLES", "staff=admin:billing", "cannot limit an admin"),
    ],
)
def test_a_bad_setting_stops_the_start(app, engine, monkeypatch, name, value, message):
    monkeypatch.setenv(f"KICKOFF_OIDC_{name}", value)
    with pytest.raises(InvalidInput, match=message):
        create_app(engine)


def test_rules_add_up_only_within_the_highest_role():
    rules = RoleRules('{"CN=a,OU=x": "operator:a", "b": "operator:b", "c": "viewer:c", "all": "viewer"}')
    assert dict(rules.grant(["CN=a,OU=x", "b", "c", "all"])) == {"role": "operator", "groups": ["a", "b"]}
    assert dict(rules.grant(["c", "all"])) == {"role": "viewer", "groups": []}


@pytest.mark.parametrize("between", [", ", "\n", "\r\n", "\r"])
def test_rules_are_read_as_people_type_them(between):
    rules = RoleRules(f"oncall = Operator : a + b{between}staff=VIEWER{between}")
    assert dict(rules.grant(["oncall"])) == {"role": "operator", "groups": ["a", "b"]}
    assert rules.grant(["staff"]).role == "viewer"
