"""The activity `mail`, against a real server on loopback."""

import pytest

from tests.support.databases import sql
from tests.support.mail import Mailbox

ANN, BOB, EVE = (f"{name}@example.com" for name in ("ann", "bob", "eve"))


@pytest.fixture
def answers(monkeypatch):
    """By recipient: the server's next answers, after which it accepts."""
    answers = {}

    async def answer(self, server, session, envelope, address, options):
        if answers.get(address):
            return answers[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    monkeypatch.setattr(Mailbox, "handle_RCPT", answer, raising=False)
    return answers


def sent(timeline, to, after="PT2H", **fields):
    timeline.engine.schedule("job", mail={"to": to}, **fields)
    timeline.advance(after)
    return timeline.engine.history("job").items[0]


def test_a_deferred_recipient_alone_is_tried_again(timeline, answers, smtp):
    answers |= {BOB: ["450 greylisted"] * 2, EVE: ["550 unknown"]}
    mailbox = smtp()
    item = sent(timeline, [ANN, BOB, EVE])
    assert [mail.recipients for mail in mailbox] == [[ANN], [BOB]]
    assert len({(mail["Message-ID"], mail["To"]) for mail in mailbox}) == 1
    assert (item.outcome, item.output["refused"], f"{item.ended_at:%T}") == ("completed", [EVE], "08:57:00")


def test_a_server_that_hangs_up_part_way_has_given_it_to_nobody(timeline, answers, smtp):
    answers[BOB] = ["421 closing"]
    mailbox = smtp()
    assert "refused" not in sent(timeline, [ANN, BOB, EVE]).output
    assert [mail.recipients for mail in mailbox] == [[ANN, BOB, EVE]]


@pytest.mark.parametrize(("fields", "end"), [({}, "09:55:00"), ({"timeout": "PT3M"}, "08:58:00")])
def test_a_mail_that_is_deferred_to_the_end_is_a_fault(timeline, answers, smtp, fields, end):
    answers[ANN] = ["450 mailbox busy"] * 99
    smtp()
    item = sent(timeline, [ANN], **fields)
    assert (item.reason.endswith(f"{ANN}: 450 mailbox busy"), f"{item.ended_at:%T}") == (True, end)


def test_the_wait_stores_no_secret(timeline, answers, smtp, sqlite_db, monkeypatch):
    monkeypatch.setenv("WORD", "hush-hush")
    answers[ANN] = ["450 greylisted"]
    mailbox = smtp()
    timeline.engine.schedule("job", mail={"to": ANN, "body": "${env:WORD} ${env:}WORD}"})
    timeline.advance("PT30S")
    tables = sql(sqlite_db, "SELECT name FROM sqlite_master WHERE type = 'table'")
    assert "hush" not in str([sql(sqlite_db, f"SELECT * FROM {table}") for (table,) in tables])
    timeline.advance("PT1M")
    assert mailbox[0].get_content().strip() == "hush-hush ${env:WORD}"


@pytest.mark.parametrize(
    ("host", "option", "greeting"),
    [
        ("web1", "", "[127.0.0.1]"),
        ("web1.example.com", "", "web1.example.com"),
        ("web1", "&ehlo=a.example", "a.example"),
    ],
)
def test_the_greeting_is_a_full_name_or_an_address(timeline, smtp, monkeypatch, host, option, greeting):
    async def note(self, server, session, envelope):
        self.append(session.host_name)
        return "250 OK"

    monkeypatch.setattr(Mailbox, "handle_DATA", note)
    monkeypatch.setattr("socket.gethostname", lambda: host)
    mailbox = smtp("smtp://127.0.0.1:{}?from=kickoff@example.com" + option)
    sent(timeline, [ANN], after="PT1S")
    assert mailbox == [greeting]
