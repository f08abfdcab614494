"""Bad input gets one message, whichever way it comes in, and nothing is stored."""

import html

import pytest
from click.testing import CliRunner

from kickoff import KickoffError
from kickoff.cli import main
from kickoff.console import create_app
from tests.support.server import PASSWORD, TOKEN, csrf_token

CASES = [
    ({"interval": "PT0S"}, "interval: 'PT0S' is too short"),
    ({"interval": "-P1D"}, "interval: '-P1D' is negative"),
    ({"interval": "PT"}, "interval: 'PT' is not a duration"),
    ({"interval": "P0.5M"}, "interval: 'P0.5M' has a fraction of a month"),
    ({"interval": "30"}, "interval: '30' has no unit"),
    ({"startDate": "2027-02-30"}, "startDate: '2027-02-30' is not a date"),
    (
        {"timezone": "Europe/Berlim"},
        "timezone: 'Europe/Berlim' is not a known time zone; did you mean 'Europe/Berlin'?",
    ),
    ({"intervall": "PT1H"}, "intervall: unknown field; did you mean 'interval'?"),
    ({"input": '{"a": 1,}'}, "input: malformed JSON at line 1, column"),
    ({"name": "taken"}, "name: 'taken' is in use by a live instance"),
]


@pytest.mark.parametrize(("given", "beginning"), CASES)
def test_the_same_message_through_every_interface(timeline, sqlite_db, monkeypatch, given, beginning):
    monkeypatch.setenv("KICKOFF_API_TOKEN", TOKEN)
    monkeypatch.setenv("KICKOFF_ADMIN_PASSWORD", PASSWORD)
    engine, fields = timeline.engine, dict(given)
    engine.schedule("taken", manual=True)
    engine.access.ensure_admin()
    name = fields.pop("name", "job")
    client = create_app(engine).test_client()

    with pytest.raises(KickoffError) as refusal:
        engine.start("TimerKickoff", fields, name=name)
    message = str(refusal.value)
    assert message.startswith(beginning)

    words = ["start", "TimerKickoff", "--db", sqlite_db, "--name", name, *(f"{k}={v}" for k, v in fields.items())]
    command = CliRunner().invoke(main, words)
    assert (command.exit_code, command.stderr) == (2, f"Error: {message}\n")

    body = {"process": "TimerKickoff", "name": name, "input": fields}
    reply = client.post("/api/instances", json=body, headers={"Authorization": f"Bearer {TOKEN}"})
    assert (reply.status_code, reply.json["detail"]) == (409 if name == "taken" else 400, message)

    submit(client, "/login", {"username": "admin", "password": PASSWORD})
    page = html.unescape(submit(client, "/start/TimerKickoff", {"name": name, **fields}).text)
    assert message in page
    assert all(value in page.replace(message, "") for field, value in given.items() if field != "intervall")

    assert [schedule.name for schedule in engine.schedules().items] == ["taken"]


def submit(client, path, form):
    return client.post(path, data={"csrf_token": csrf_token(client.get(path).text), **form})
