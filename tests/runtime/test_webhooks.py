"""What each chat service is sent. Nothing here calls one."""

import pytest

from kickoff.runtime.webhooks import body_for

TEXT = "job is failing: <!channel> <users/all> @everyone & co"
EVENT = {"event": "failing", "schedule": "job", "text": TEXT, "time": "2027-01-04T09:00:00Z", "lastSuccess": None}


def test_google_chat_gets_the_text_alone_also_by_way_of_a_secret(monkeypatch):
    monkeypatch.setenv("HOOK", "https://chat.googleapis.com/v1/spaces/A/messages?key=k\n")
    body = body_for("${env:HOOK}", EVENT)
    assert (body.keys(), "<users/" in body["text"]) == ({"text"}, False)
    assert body["text"].replace("\N{ZERO WIDTH SPACE}", "") == TEXT


def test_slack_gets_its_control_characters_escaped():
    escaped = "job is failing: &lt;!channel&gt; &lt;users/all&gt; @everyone &amp; co"
    assert body_for("https://hooks.slack.com/services/T/B/x", EVENT) == {"text": escaped}


def test_discord_gets_content_that_fits_and_mentions_nobody():
    url = "https://discord.com/api/webhooks/1/x"
    assert body_for(url, EVENT) == {"content": TEXT, "allowed_mentions": {"parse": []}}
    assert len(body_for(url, {"text": "🔥" * 3000})["content"].encode("utf-16-le")) <= 2 * 2000


@pytest.mark.parametrize("host", ["prod-1.westeurope.logic.azure.com:443", "a.b.environment.api.powerplatform.com"])
def test_a_teams_workflow_gets_a_card_beside_the_usual_fields(host):
    body = body_for(f"https://{host}/workflows/1", EVENT)
    [attachment] = body.pop("attachments")
    assert body == {**EVENT, "type": "message"}
    assert attachment["content"]["body"][0]["inlines"] == [{"type": "TextRun", "text": TEXT}]


@pytest.mark.parametrize("target", ["https://notdiscord.com/api/webhooks/1/x", "${env:NOT_SET_ANYWHERE}", "http://["])
def test_any_other_gets_the_event(target):
    assert body_for(target, EVENT) == EVENT
