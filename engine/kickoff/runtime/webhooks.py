"""An alert in the form that its webhook takes. Its text may hold an outsider's words, which must mention nobody."""

import html
from contextlib import suppress
from urllib.parse import urlsplit

from kickoff.model.errors import Fault
from kickoff.model.secrets import Secrets
from kickoff.model.values import Fields, shorten

# Discord takes 2,000 characters, and may count one as two.
_DISCORD_LENGTH = 999


def body_for(target: str, event: Fields) -> Fields:
    """`target` may hold `${env:NAME}` references."""
    host = path = ""
    with suppress(Fault, ValueError):  # the call itself will say what is wrong
        url = urlsplit(Secrets().resolve(target).strip())
        host, path = f".{url.hostname}", url.path
    text = event["text"]
    if host == ".chat.googleapis.com":  # it refuses a field that it does not know, and has no escapes
        return {"text": text.replace("<", "<\N{ZERO WIDTH SPACE}")}
    if host.endswith((".discord.com", ".discordapp.com")) and not path.endswith("/slack"):
        return {"content": shorten(text, _DISCORD_LENGTH), "allowed_mentions": {"parse": []}}
    if host in (".hooks.slack.com", ".hooks.slack-gov.com") and path.startswith("/services/"):
        return {"text": html.escape(text, quote=False)}
    if host.endswith((".logic.azure.com", ".powerplatform.com")):  # it says 202 to anything, but posts only a card
        return {**event, "type": "message", "attachments": [_teams_card(text)]}
    return event


def _teams_card(text: str) -> Fields:
    plain = {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}  # a TextBlock reads Markdown
    card = {"type": "AdaptiveCard", "version": "1.2", "body": [plain]}
    return {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
