"""The URL of a data source, in JDBC's form or SQLAlchemy's."""

import re
from typing import Literal, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode

from kickoff.model.errors import MASK, InvalidInput
from kickoff.model.secrets import REFERENCE

DialectName = Literal["mysql", "postgresql", "sqlite"]

_DIALECTS: dict[str, DialectName] = {
    "mysql": "mysql",
    "mariadb": "mysql",
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "sqlite": "sqlite",
}
_SCHEME = re.compile(r"(jdbc:)?(\w+)(?:\+\w+)?:", re.IGNORECASE)
# The look-ahead tells a port, with an @ somewhere in the options, from a password.
_BEFORE_HOST = re.compile(r"(://(?:\$\{env:\w*\}|[^:/])*+):(?!\d+/[^@]*\?)(.*?)@(?=[^@?]*(?:\?[^@]*=.*)?$)", re.DOTALL)
_AS_OPTION = re.compile(r"(?<=[?&;])(?:password|passwd)=([^&]*)&?", re.IGNORECASE)

_ENCRYPT = {"ssl_check_hostname": "false"}
_VERIFY = {"ssl_verify_cert": "true", "ssl_verify_identity": "true"}
# JDBC's options, as `name` or `name=value` in lower case, and the driver's. `{}` stands for the value.
_OPTIONS: dict[str, dict[str, dict[str, str]]] = {
    "mysql": {
        "user": {"user": "{}"},
        **dict.fromkeys(("usessl=true", "requiressl=true", "sslmode=required", "sslmode=trust"), _ENCRYPT),
        **dict.fromkeys(("verifyservercertificate=true", "sslmode=verify_ca", "sslmode=verify-ca"), _VERIFY),
        **dict.fromkeys(("sslmode=verify_identity", "sslmode=verify-full"), _VERIFY),
        # What these ask for, or allow, is always so.
        **{name: {} for name in ("autoreconnect", "useunicode", "characterencoding", "allowmultiqueries")},
        **{name: {} for name in ("noaccesstoprocedurebodies", "allowpublickeyretrieval", "usessl", "requiressl")},
        **{name: {} for name in ("verifyservercertificate", "sslmode=disabled", "sslmode=preferred")},
    },
    "postgresql": {
        **{name: {name: "{}"} for name in ("user", "sslmode", "sslcert", "sslkey", "sslrootcert", "options")},
        "ssl=true": {"sslmode": "verify-full"},
        "ssl=false": {},
        "currentschema": {"options": "-csearch_path={}"},
        "applicationname": {"application_name": "{}"},
        "connecttimeout": {"connect_timeout": "{}"},
    },
    "sqlite": {},
}


class Address(NamedTuple):
    dialect: DialectName
    location: str
    """What follows the scheme's colon in a SQLAlchemy URL."""
    ignored: list[str]
    """The JDBC options that have no counterpart."""


def dialect_of(url: str | None) -> DialectName | None:
    scheme = _SCHEME.match(url or "")
    return _DIALECTS.get(scheme[2].lower()) if scheme else None


def scheme_of(url: str) -> str:
    """The part of any URL that is sure to hold no password."""
    scheme = _SCHEME.match(url)
    return scheme[0] if scheme else ""


def hosts_in(url: str) -> list[str]:
    """All that says to which machine a URL leads: its host and the options that overrule it, or else the whole URL."""
    address, _, query = url.partition("?")
    host = re.search(r"//(?:[^/]*@)?([^/]*?)(?::\d+)?(?:/|$)", address)
    options = [value for name, value in parse_qsl(query) if name in ("host", "hostaddr", "service", "unix_socket")]
    return [host[1].lower(), *options] if host else [url]


def split_password(url: str) -> tuple[str, str | None]:
    """The URL without its password, and the password."""
    if dialect_of(url) == "sqlite":
        return url, None
    options = _AS_OPTION.findall(url)
    url = _AS_OPTION.sub("", url).rstrip("?&")
    if url.lower().startswith("jdbc:"):  # those of Java's key stores, for which there is no use
        url = re.sub(r"(?i)([?&]\w+password\d?=)[^&]*", rf"\1{MASK}", url)
    if found := _BEFORE_HOST.search(url):
        return f"{url[: found.start()]}{found[1]}@{url[found.end() :]}", unquote(found[2]) or None
    return url, unquote(options[-1]) or None if options else None


def is_reference(text: str) -> bool:
    return REFERENCE.fullmatch(text) is not None


def parse_address(url: str) -> Address:
    scheme, dialect = _SCHEME.match(url), dialect_of(url)
    if scheme is None or dialect is None:
        known = "mysql://, postgresql://, sqlite:/// or their jdbc: forms"
        raise InvalidInput(f"should begin with {known}" + (f", not {scheme[0]}" if scheme else ""))
    location, _, query = url[scheme.end() :].partition("?")
    if scheme[1] and not location.startswith("//"):
        location = f"///{location.removeprefix('file:')}"
    elif scheme[1] and dialect == "sqlite":
        location = f"///{location[2:]}"
    if not location.startswith("//"):
        raise InvalidInput(f"should have // after {scheme[0]}")
    if not scheme[1]:
        return Address(dialect, url[scheme.end() :], [])
    options: dict[str, str] = {}
    ignored = []
    # In this order, `sslmode` overrules `ssl`.
    for name, value in sorted(parse_qsl(query)):
        counterparts = _OPTIONS[dialect].get(f"{name}={value}".lower(), _OPTIONS[dialect].get(name.lower()))
        if counterparts is None:
            ignored.append(name)
        options.update({option: form.format(value) for option, form in (counterparts or {}).items()})
    return Address(dialect, f"{location}?{urlencode(options)}" if options else location, ignored)
