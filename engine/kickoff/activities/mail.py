"""The activity `mail`, through the server that KICKOFF_SMTP_URL names."""

import os
import smtplib
import socket
import ssl
from base64 import b64encode
from contextlib import closing, suppress
from dataclasses import dataclass
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from kickoff.activities import Performer
from kickoff.model.action import split_addresses
from kickoff.model.context import Context
from kickoff.model.errors import Fault, quoted
from kickoff.model.values import Fields, Json, clean

VARIABLE = "KICKOFF_SMTP_URL"
TIMEOUT_SECONDS = 30

_LOGGED_IN = 235
_PORTS = {"smtp": 25, "smtps": 465}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SEVEN_BIT = SMTP.clone(cte_type="7bit")


@dataclass
class _Server:
    is_tls: bool
    host: str
    port: int
    user: str
    password: str
    sender: str
    starttls: str
    """`true`, `false`, or empty for: if the server offers it."""

    @classmethod
    def from_environment(cls) -> Self:
        if not os.environ.get(VARIABLE, "").strip():
            raise Fault("mailNotSent", f"{VARIABLE} is not set on this node; it names the mail server: smtp://host:25")
        with suppress(ValueError):
            url = urlsplit(os.environ[VARIABLE].strip())
            options = dict(parse_qsl(url.query.replace("+", "%2B")))
            user, password = unquote(url.username or ""), unquote(url.password or "")
            sender = options.pop("from", user if "@" in user else f"kickoff@{socket.gethostname()}")
            starttls = options.pop("starttls", "").lower()
            if url.scheme in _PORTS and url.hostname and not options and starttls in ("", "true", "false"):
                port = url.port or _PORTS[url.scheme]
                return cls(url.scheme == "smtps", url.hostname, port, user, password, sender, starttls)
        form = "smtp[s]://user:password@host:port?from=ADDRESS&starttls=true"
        raise Fault("mailNotSent", f"{VARIABLE} should be like {form}")

    def connect(self) -> smtplib.SMTP:
        name = socket.gethostname()  # left to itself, smtplib would wait for the DNS
        if self.is_tls:
            context = ssl.create_default_context()
            return smtplib.SMTP_SSL(self.host, self.port, name, timeout=TIMEOUT_SECONDS, context=context)
        return smtplib.SMTP(self.host, self.port, name, timeout=TIMEOUT_SECONDS)

    def log_in(self, connection: smtplib.SMTP) -> None:
        connection.ehlo_or_helo_if_needed()
        # A password crosses no network in the clear. A relay on this machine seldom has a certificate that is valid.
        is_offered, has_login = connection.has_extn("starttls"), bool(self.user)
        by_default = (is_offered and has_login) if self.host in _LOOPBACK else (is_offered or has_login)
        if not self.is_tls and (self.starttls == "true" if self.starttls else by_default):
            connection.starttls(context=ssl.create_default_context())
        login = f"\0{self.user}\0{self.password}"
        if not login.isascii():  # smtplib logs in with ASCII alone
            connection.ehlo_or_helo_if_needed()
            code, reply = connection.docmd("AUTH PLAIN", b64encode(login.encode()).decode())
            if code != _LOGGED_IN:
                raise smtplib.SMTPAuthenticationError(code, reply)
        elif self.user:
            connection.login(self.user, self.password)


class Mail(Performer):
    def perform(self, request: Fields, context: Context) -> Json:
        server = _Server.from_environment()
        message = _compose(request["mail"], server.sender, request.get("key", context.idempotency_key))
        try:
            with closing(server.connect()) as connection, context.watching(lambda: _cut(connection)):
                server.log_in(connection)
                # A server that is slow to accept still delivers, so giving up early would have a retry send it twice.
                _set_patience(connection, None)
                refused = connection.send_message(message)
                _set_patience(connection, TIMEOUT_SECONDS)
                with suppress(OSError):  # the mail is sent, however the farewell goes
                    connection.quit()
        except (OSError, UnicodeError) as error:
            context.raise_if_cancelled()
            context.secrets.remember(server.password)
            raise Fault("mailNotSent", f"the mail server {server.host}:{server.port}: {error}") from None
        # Those who did get it would get it again if a refusal of others were a fault.
        return {"messageId": str(message["Message-ID"]).strip(), **({"refused": [*refused]} if refused else {})}


def _compose(mail: Fields, sender: str, key: str) -> EmailMessage:
    message = EmailMessage(_SEVEN_BIT)
    message["From"] = _address(sender)
    message["To"] = [_address(one) for entry in mail["to"] for one in split_addresses(entry)]
    # The library would decode an encoded word in the text, line breaks and all.
    message["Subject"] = " ".join(clean(mail.get("subject", "")).split()).replace("=?", "=\N{ZERO WIDTH SPACE}?")
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = f"<{key}@kickoff.invalid>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(clean(mail.get("body", "")))
    return message


def _address(text: str) -> Address:
    name, address = parseaddr(text.removeprefix("mailto:"))
    user, _, domain = address.rpartition("@")
    with suppress(ValueError, MessageError):
        if user and domain and text.isprintable() and "=?" not in text:
            return Address(name, user, domain.encode("idna").decode())
    raise Fault("mailNotSent", f"{quoted(text)} is not a mail address")


def _set_patience(connection: smtplib.SMTP, seconds: float | None) -> None:
    if connection.sock:
        connection.sock.settimeout(seconds)


def _cut(connection: smtplib.SMTP) -> None:
    with suppress(OSError):
        if connection.sock:
            connection.sock.shutdown(socket.SHUT_RDWR)
