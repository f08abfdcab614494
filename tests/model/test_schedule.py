"""What a schedule's fields take, and what they refuse."""

import re
from contextlib import suppress
from datetime import UTC, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kickoff import InvalidInput, KickoffError
from kickoff.model.action import split_addresses
from kickoff.model.errors import without_logins
from kickoff.model.schedule import Schedule
from kickoff.model.values import storable
from kickoff.timing.resolve import resolve
from tests.support import tasks

URL = "http://127.0.0.1/"


@pytest.mark.parametrize(
    ("fields", "stored"),
    [
        ({"catch_up": "once", "retries": 0, "url": None}, {}),
        ({"task": tasks.perform}, {"task": tasks.TASK}),
        (
            {"url": f" {URL} ", "method": "post", "headers": {"X-Try": 1}},
            {"url": URL, "method": "POST", "headers": {"X-Try": "1"}},
        ),
        ({"url": "http://${env:HOST}:${env:PORT}/"}, {"url": "http://${env:HOST}:${env:PORT}/"}),
        ({"command": ["sleep", 5], "env": {"DEBUG": True}}, {"command": ["sleep", "5"], "env": {"DEBUG": "true"}}),
        ({"command": [Path("/bin/ls")], "cwd": Path("/srv")}, {"command": ["/bin/ls"], "cwd": "/srv"}),
        ({"command": "tar cf \\\n  all.tar 'a\\\nb'\n"}, {"command": "tar cf   all.tar 'a\\\nb'\n"}),
        ({"command": "dump \\\n all\nupload", "shell": True}, {"command": "dump \\\n all\nupload", "shell": True}),
        ({"timezone": UTC}, {"timezone": "UTC"}),
        ({"timezone": timezone(timedelta(hours=2))}, {"timezone": "+02:00"}),
        ({"command": True}, {"command": "true"}),
        ({"pinnedServers": "a, b c"}, {"pinnedServers": ["a", "b", "c"]}),
    ],
)
def test_what_is_stored(fields, stored):
    assert Schedule.parse(fields).declared() == stored


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"interval": "PT0S"}, "interval: 'PT0S' is too short"),
        ({"interval": "-P1D"}, "interval: '-P1D' is negative"),
        ({"interval": "PT"}, "interval: 'PT' is not a duration"),
        ({"interval": "P0.5M"}, "interval: 'P0.5M' has a fraction"),
        ({"interval": 30}, "interval: '30' has no unit"),
        ({"startDate": "2027-02-30"}, "startDate: '2027-02-30' is not a date and time"),
        ({"timezone": "Mars/Olympus"}, "timezone: 'Mars/Olympus' is not a known time zone"),
        ({"intervall": "PT1H"}, "intervall: unknown field; did you mean 'interval'?"),
        ({"interval": "PT1H", "cron": "@daily"}, "cron: cannot stand beside interval"),
        ({"interval": "PT1H", "count": 2, "repeatCount": 1}, "repeatCount: cannot stand beside count"),
        ({"interval": "PT1H", "count": 0}, "count: '0' should be greater than or equal to 1"),
        ({"interval": "PT1H", "jitter": "PT2H"}, "jitter: 'PT2H' is longer than the interval"),
        ({"count": 2}, "count: needs an interval or a cron"),
        ({"startDate": "2027-01-05", "endDate": "2027-01-04"}, "endDate: '2027-01-04' lies before the startDate"),
        ({"manual": True, "cron": "@daily"}, "manual: a manual job has no"),
        ({"maxConcurrent": 2}, "maxConcurrent: has a meaning only beside allowConcurrent"),
        ({"url": URL, "command": "true"}, "command: cannot stand beside url"),
        ({"body": "x"}, "body: has a meaning only beside url"),
        ({"body": 0}, "body: has a meaning only beside url"),
        ({"queue": "fast"}, "queue: has a meaning only beside celery"),
        ({"url": "example.com"}, "url: 'example.com' should begin with http://"),
        ({"url": "http://me:hu/sh@example.com"}, "url: its port should be a number from 1 to 65535; in a password"),
        ({"url": "htp://me:h:u/sh@example.com"}, "url: 'htp://me:***@example.com' should begin with http://"),
        ({"alert": "htp://me:hush@example.com"}, "alert: 'htp://me:***@example.com' should begin with mailto:"),
        ({"mail": {"to": "operations"}}, "mail.to[0]: 'operations' is not a mail address"),
        ({"command": "dump && upload"}, "command: only a shell understands '&&'"),
        ({"command": "dump >/tmp/all.sql"}, "command: only a shell understands '>'"),
        ({"command": "rm -rf $CACHE"}, "command: only a shell understands '$CACHE'"),
        ({"command": "rm old\ncp new old\n"}, "command: only a shell understands several lines"),
        ({"command": ["echo", {"a": "b"}]}, "command: \"{'a': 'b'}\" should be text"),
        ({"task": object()}, "should be module:function or module:Class"),
        ({"retries": True}, "retries: 'true' should be a valid integer"),
        ({"interval": "PT1H", "repeatCount": True}, "repeatCount: 'true' should be a valid integer"),
        ({"allowConcurrent": True, "maxConcurrent": True}, "maxConcurrent: 'true' should be a valid integer"),
        ({"interval": "1y6m"}, "interval: '1y6m' could be minutes or months"),
        ({"startDate": "2027010409"}, "startDate: '2027010409' is not a date and time"),
        ({"startDate": "2027-01-04 09:00 +01:75"}, "is not a date and time"),
        ({"timezone": "GMT+2"}, "is not a known time zone; write it like Europe/Berlin, UTC or +02:00"),
        ({"timezone": "EST"}, "timezone: 'EST' does not say which place's clock to follow"),
        ({"cron": "0 9 * * ? *"}, "lacks the second"),
        ({"url": "htp://me:hush@example.com"}, "url: 'htp://me:***@example.com' should begin with http://"),
        ({"url": URL, "headers": {"X": "a\nb"}}, "headers.X: may not hold a line break"),
        ({"task": "jobs.run"}, "task: 'jobs.run' should be module:function"),
        ({"task": lambda: None}, "could not be found again after a restart"),
        ({"operation": "Update"}, "operation: 'Update' should be Service.Operation"),
        ({"command": "echo 'a"}, "command: cannot be split into arguments: no closing quotation"),
        ({"command": "a \\\n" * 30_000}, "command: has 120,000 characters; the limit is 100,000"),
        ({"command": " ", "shell": True}, "command: is empty"),
        ({"command": ["echo", "a"], "shell": True}, "command: is one text"),
        ({"command": "true", "env": {"A=B": "c"}}, "'A=B' is not the name of a variable"),
    ],
)
def test_bad_input_is_named_and_nothing_is_stored(timeline, fields, message):
    with pytest.raises(InvalidInput, match=re.escape(message)):
        timeline.engine.schedule("job", **fields)
    assert not timeline.engine.schedules().items


SCALARS = st.sampled_from(
    [None, True, 0, -1, 2, 10**30, 1.5, float("nan"), b"x", "", "a:b", "1h", "@daily", URL, "http://[", "\ud800", "\0"]
)
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(SCALARS, SCALARS, max_size=2)


@settings(max_examples=500)
@given(st.dictionaries(st.sampled_from([*Schedule.model_fields, 1, "\ud800"]), VALUES, max_size=3) | VALUES)
def test_anything_is_stored_or_refused_clearly(fields):
    with suppress(KickoffError):
        settled = resolve(Schedule.parse(fields).declared(), 0)
        assert storable(settled) == settled


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see https://me:p@ss@example.com/a", "see https://me:***@example.com/a"),
        ('{"Authorization":"Bearer ab.c"}', '{"Authorization":"Bearer ***"}'),
        ("curl -H 'authorization: Basic YQ=='", "curl -H 'authorization: Basic ***'"),
        ("Authorization: Bearer ${env:TOKEN}", None),
        ("https://me:${env:PASSWORD}@example.com", None),
        ("https://${env:LOGIN}@example.com", None),
        ("https://example.com:8443/?to=a@example.com", None),
    ],
)
def test_logins_are_masked(text, shown):
    assert without_logins(text) == (shown or text)


def test_quoted_parts_of_addresses_stay_whole():
    addresses = [r'"O\"x, y" <a@example.com>', r'"z\\" <b@example.com>', '"c; d"@example.com', "e@example.com"]
    assert split_addresses("{}, {}; {} {}".format(*addresses)) == addresses


def test_a_value_leaves_the_state_room_to_nest_it(timeline):
    def nested(depth):
        return {"a": nested(depth - 1)} if depth else 1

    assert storable(nested(200)) == nested(200)
    for depth in (201, 252):
        with pytest.raises(InvalidInput, match="nested more than 200 deep"):
            timeline.engine.schedule("deep", task="a:b", input=nested(depth))
