"""A local mail server."""

import email.policy

import pytest
from aiosmtpd.controller import Controller

from tests.support.web import free_port


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients = envelope.rcpt_tos
        self.append(message)
        return "250 OK"


@pytest.fixture
def smtp(monkeypatch):
    """A function that starts a mail server with these options, points Kickoff at it, and gives its mailbox."""
    servers = []

    def start(url="smtp://127.0.0.1:{}?from=kickoff@example.com", **options):
        mailbox = Mailbox()
        servers.append(Controller(mailbox, "127.0.0.1", free_port(), server_hostname="test", **options))
        servers[-1].start()
        monkeypatch.setenv("KICKOFF_SMTP_URL", url.format(servers[-1].port))
        return mailbox

    yield start
    for server in servers:
        server.stop()
