"""The activity `mail`, through the server that KICKOFF_SMTP_URL names."""

import os
import smtplib
import socket
import ssl
from base64 import b64encode
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr
from typing import Self, cast
from urllib.parse import parse_qsl, unquote, urlsplit

from kickoff.activities import Performer
from kickoff.model.action import split_addresses
from kickoff.model.clock import MINUTE
from kickoff.model.context import Context, Poll
from kickoff.model.errors import Fault, quoted
from kickoff.model.secrets import literal
from kickoff.model.values import Fields, Json, clean
from kickoff.timing.durations import parse_duration

VARIABLE = "KICKOFF_SMTP_URL"
TIMEOUT_SECONDS = 30
# For recipients whom the server defers.
DEFAULT_TRYING = "PT1H"
FIRST_DELAY = MINUTE
LONGEST_DELAY = 15 * MINUTE

Refusals = dict[str, tuple[int, bytes]]
"""The server's code and words, by recipient."""

_LOGGED_IN = 235
_TRY_LATER = 451
_TEMPORARY = range(400, 500)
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
    own_name: str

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
            own_name = options.pop("ehlo", "")
            is_sound = not options and starttls in ("", "true", "false") and own_name.isprintable()
            if url.scheme in _PORTS and url.hostname and is_sound:
                port = url.port or _PORTS[url.scheme]
                return cls(url.scheme == "smtps", url.hostname, port, user, password, sender, starttls, own_name)
        form = "smtp[s]://user:password@host:port?from=ADDRESS&starttls=true"
        raise Fault("mailNotSent", f"{VARIABLE} should be like {form}")

    def fault(self, cause: object) -> Fault:
        return Fault("mailNotSent", f"the mail server {self.host}:{self.port}: {cause}")

    def connect(self) -> smtplib.SMTP:
        name = self.own_name or socket.gethostname()  # left to itself, smtplib would wait for the DNS
        connection: smtplib.SMTP
        if self.is_tls:
            context = ssl.create_default_context()
            connection = smtplib.SMTP_SSL(self.host, self.port, name, timeout=TIMEOUT_SECONDS, context=context)
        else:
            connection = smtplib.SMTP(self.host, self.port, name, timeout=TIMEOUT_SECONDS)
        if not self.own_name and "." not in name and connection.sock:
            # RFC 5321 asks for a full name, or else an address. Strict servers refuse a bare name.
            address = connection.sock.getsockname()[0].partition("%")[0]
            connection.local_hostname = f"[IPv6:{address}]" if ":" in address else f"[{address}]"
        return connection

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
    """While some recipients are deferred, the request is polled, with its `progress`."""

    def before_secrets(self, request: Fields) -> Fields:
        return {**request, "unresolved": literal(request["mail"])}  # which a poll may store

    def perform(self, request: Fields, context: Context) -> Json | Poll:
        server = _Server.from_environment()
        key = request.get("key", context.idempotency_key)
        message = _compose(request["mail"], server.sender, key)
        everyone = [*dict.fromkeys(address.addr_spec for address in message["To"].addresses)]
        before = request.get("progress")
        progress = _Progress(**before) if before else _Progress(deferred=[*range(len(everyone))])
        recipients = [everyone[number] for number in progress.deferred]
        try:
            refusals = _send(server, message, recipients, context)
        except (OSError, UnicodeError) as error:
            context.raise_if_cancelled()
            context.secrets.remember(server.password)
            if not before:
                raise server.fault(error) from None
            # Others may have it by now, and a retry after a fault would send it to them again.
            refusals = dict.fromkeys(recipients, (_TRY_LATER, str(error).encode()))
        progress.note({everyone.index(address): code for address, (code, _) in refusals.items()})

        limit = request.get("limit") or request.get("timeout", DEFAULT_TRYING)
        if progress.deferred and (left := parse_duration(limit).length - progress.waited) > 0:
            progress.waited += (delay := min(max(progress.waited, FIRST_DELAY), LONGEST_DELAY, left))
            mail = request.get("unresolved", request["mail"])
            return Poll({"mail": mail, "key": key, "limit": limit, "progress": asdict(progress)}, delay)
        missed = [everyone[number] for number in sorted(progress.refused + progress.deferred)]
        if missed == everyone:
            raise server.fault(
                "; ".join(f"{to}: {code} {why.decode(errors='replace')}" for to, (code, why) in refusals.items())
            )
        # Those who did get it would get it again if a refusal of others were a fault.
        return {"messageId": str(message["Message-ID"]).strip(), **({"refused": missed} if missed else {})}


@dataclass
class _Progress:
    """Recipients go by their numbers, since an address may be a secret."""

    deferred: list[int]
    refused: list[int] = field(default_factory=list)
    waited: int = 0

    def note(self, codes: dict[int, int]) -> None:
        self.deferred = [number for number, code in codes.items() if code in _TEMPORARY]
        self.refused = self.refused + [number for number, code in codes.items() if code not in _TEMPORARY]


def _send(server: _Server, message: EmailMessage, recipients: list[str], context: Context) -> Refusals:
    with closing(server.connect()) as connection, context.watching(lambda: _cut(connection)):
        server.log_in(connection)
        # A server that is slow to accept still delivers, so giving up early would have a retry send it twice.
        _set_patience(connection, None)
        try:
            refusals = connection.send_message(message, to_addrs=recipients)
        except smtplib.SMTPRecipientsRefused as error:
            # A server that hangs up part way has given the mail to nobody, whatever it said before.
            refusals = {**dict.fromkeys(recipients, (_TRY_LATER, b"it hung up")), **error.recipients}
        except smtplib.SMTPDataError as error:
            refusals = dict.fromkeys(recipients, (error.smtp_code, cast(bytes, error.smtp_error)))
        _set_patience(connection, TIMEOUT_SECONDS)
        with suppress(OSError):  # the mail is sent, however the farewell goes
            connection.quit()
    return refusals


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
