"""Users, tokens and the audit log, in Python, over REST and on the command line."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from kickoff import Conflict, InvalidInput
from kickoff.cli import main
from kickoff.management import access as access_module
from tests.support.api import PASSWORD, refusal


def test_the_first_admin_gets_a_generated_password_once(each_timeline):
    access = each_timeline.engine.access
    with ThreadPoolExecutor(4) as nodes:
        [password] = filter(None, nodes.map(lambda _: access.ensure_admin(), range(4)))
    assert access.by_password("admin", password) == ("admin", "admin", ())
    assert access.ensure_admin() is None


def test_the_environment_sets_the_admins_password_and_a_restart_keeps_sessions(engine, monkeypatch):
    access = engine.access
    generated = access.ensure_admin()
    old_session = access.open_session("admin", generated)
    monkeypatch.setenv("KICKOFF_ADMIN_PASSWORD", "from a file\n")
    assert access.ensure_admin() is None
    assert (access.by_password("admin", generated), access.by_session(old_session)) == (None, None)

    session = access.open_session("admin", "from a file")
    access.ensure_admin()
    assert access.by_session(session).name == "admin"


def test_the_environments_token_is_an_admins_while_it_is_set(engine, monkeypatch):
    monkeypatch.setenv("KICKOFF_API_TOKEN", "0123456789abcdef")
    assert engine.access.by_token("0123456789abcdef").role == "admin"
    monkeypatch.setenv("KICKOFF_API_TOKEN", "")
    assert (engine.access.by_token("0123456789abcdef"), engine.access.by_token("")) == (None, None)


def test_what_ends_a_session(each_timeline):
    access = each_timeline.engine.access
    access.add_user("ops", PASSWORD)
    for end in (
        access.close_session,
        lambda _: access.set_password("ops", PASSWORD),
        lambda _: access.set_role("ops", "operator"),
        lambda _: each_timeline.outage(until="2027-01-11T08:55:00Z"),
        lambda _: (access.remove_user("ops"), access.add_user("ops", PASSWORD)),
    ):
        session = access.open_session("ops", PASSWORD)
        assert access.by_session(session).name == "ops"
        end(session)
        assert access.by_session(session) is None


def test_names_and_passwords_are_exact_but_for_the_way_accents_are_composed(each_timeline):
    access = each_timeline.engine.access
    access.add_user("ops", "caf\u00e9 au lait")
    assert access.by_password("ops", "cafe\u0301 au lait").role == "viewer"
    for name, password in [("Ops", "caf\u00e9 au lait"), ("ops", "cafe au lait"), ("ops", ""), ("o\0\ud800", "\ud800")]:
        assert access.by_password(name, password) is None


@pytest.mark.parametrize("password", ["hunter2", "hunter2\nhunter2", "hunter2" * 200, ["hunter2"]], ids=len)
def test_a_refused_password_is_not_quoted(engine, password):
    with pytest.raises(InvalidInput, match=r"^password: ") as raised:
        engine.access.add_user("ops", password)
    assert "hunter2" not in str(raised.value)


def test_the_last_admin_stays_even_if_two_leave_at_once(each_timeline):
    access = each_timeline.engine.access
    for name in ("a", "b"):
        access.add_user(name, PASSWORD, "admin")
    with ThreadPoolExecutor(2) as threads:
        leaving = [threads.submit(access.remove_user, "a"), threads.submit(access.set_role, "b", "viewer")]
    assert {type(it.exception()) for it in leaving} == {Conflict, type(None)}
    assert [user.role for user in access.users()].count("admin") == 1


def test_a_token_works_until_it_is_revoked_or_expires(each_timeline):
    access = each_timeline.engine.access
    revoked, brief, lasting = (access.create_token(*it).token for it in [("a",), ("b", "admin", 1), ("c", "operator")])
    access.revoke_token("a")
    assert (access.by_token(revoked), access.by_token(brief)) == (None, ("token:b", "admin", ()))
    each_timeline.outage(until="2027-01-05T08:55:00Z")
    assert (access.by_token(brief), access.by_token(lasting)) == (None, ("token:c", "operator", ()))


def test_the_audit_log_is_pruned_by_number_and_by_age(each_timeline, monkeypatch):
    monkeypatch.setattr(access_module, "MAX_AUDIT_ITEMS", 3)
    monkeypatch.setattr(access_module, "_PRUNING_BATCH", 2)
    access = each_timeline.engine.access
    for target in "abcdefgh":
        access.record("ops", "pause", target)
    each_timeline.do_chores()
    first = access.audit_log(2)
    assert [it.target for it in first.items + access.audit_log(2, first.next).items] == ["h", "g", "f"]

    each_timeline.outage(until="2028-01-05T00:00:00Z")
    access.record("ops", "pause", "new")
    each_timeline.do_chores()
    assert [it.target for it in access.audit_log().items] == ["new"]


def test_over_rest_with_an_audit_entry_for_each_change(api):
    user = {"name": "ops", "password": PASSWORD}
    assert api.post("/api/users", json=user).json["role"] == "viewer"
    assert refusal(api.post("/api/users", json=user)) == (409, "name: there is a user 'ops' already")
    assert api.put("/api/users/ops/role", json={"role": "operator"}).json["role"] == "operator"
    assert api.put("/api/users/ops/password", json={"password": "another one"}).status_code == 200
    api.put("/api/schedules/job", json={"interval": "PT1H"})
    assert api.post("/api/schedules/job/pause", auth=("ops", PASSWORD)).status_code == 401
    assert api.post("/api/schedules/job/pause", auth=("ops", "another one")).status_code == 200
    assert api.delete("/api/users/ops").status_code == 204
    assert refusal(api.delete("/api/users/ops")) == (404, "there is no user 'ops'")

    bearer = {"Authorization": f"Bearer {api.post('/api/tokens', json={'name': 'ci'}).json['token']}"}
    assert api.get("/api/tokens").json["items"][0].keys() == {"name", "role", "groups", "createdAt", "expiresAt"}
    assert api.get("/api/schedules", headers=bearer).status_code == 200
    assert api.delete("/api/tokens/ci").status_code == 204
    assert api.get("/api/schedules", headers=bearer).status_code == 401

    assert [(it["actor"], it["action"], it["target"]) for it in reversed(api.get("/api/audit").json["items"])][1:] == [
        ("token:admin-0", "add user", "ops as viewer"),
        ("token:admin-0", "set role", "ops as operator"),
        ("token:admin-0", "set password", "ops"),
        ("token:admin-0", "schedule", "job"),
        ("nobody", "fail to log in", "ops from 127.0.0.1"),
        ("ops", "pause", "job"),
        ("token:admin-0", "remove user", "ops"),
        ("token:admin-0", "create token", "ci as viewer"),
        ("token:admin-0", "revoke token", "ci"),
    ]


def test_on_the_command_line(api, engine, sqlite_db):
    def kickoff(line, stdin=None, status=0):
        result = CliRunner().invoke(main, [*line.split(), "--db", sqlite_db], input=stdin)
        assert result.exit_code == status, result.output
        return result.output.strip()

    assert kickoff("user add ops", "short\n", 2) == "Error: password: should have between 8 and 1,000 characters"
    kickoff("user add ops", f"{PASSWORD}\r\n")
    assert engine.access.by_password("ops", PASSWORD) == ("ops", "viewer", ())
    kickoff("user role ops operator")
    kickoff("user password ops", "another one")
    assert engine.access.by_password("ops", "another one") == ("ops", "operator", ())
    assert engine.access.by_token(kickoff("token create ci --role operator --days 30")) == ("token:ci", "operator", ())
    for command, path in {"user list": "users", "token list": "tokens", "audit": "audit"}.items():
        assert json.loads(kickoff(f"{command} --json")) == api.get(f"/api/{path}").json
    assert kickoff("token revoke cj", status=2) == "Error: there is no token 'cj'"
    kickoff("token revoke ci")
    kickoff("user remove ops")
    assert kickoff("user list") == "There are none."
    assert kickoff("audit --limit 1").splitlines()[1].endswith("(command line)  remove user  ops")
