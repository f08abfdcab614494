"""What viewers, operators and logs are shown of what an admin wrote: only what is known to be no secret.

That is names, hosts, timing, and references such as `${env:NAME}`. Whatever is not listed here is masked.
"""

import logging
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from urllib.parse import unquote

from kickoff.model.errors import MASK
from kickoff.model.schedule import Timing
from kickoff.model.values import Fields, Json, map_text, parts_of, texts_in

_SAFE_FIELDS = {
    *(field.alias for field in Timing.model_fields.values()),
    *("name", "description", "group", "status", "reason", "role", "groups", "version", "source"),
    *("task", "isolate", "operation", "process", "celery", "queue", "workflow", "method", "shell", "cwd", "user"),
    *("timeout", "retries", "retryDelay", "noRetry", "onCrash", "onFault", "deadline", "dueBy", "after"),
    *("allowConcurrent", "maxConcurrent", "pinnedServers", "pool", "poolKey", "priority"),
    # Of changes
    *("kind", "id", "instance", "instances", "outcome", "runs", "firstSlot", "lastSlot", "sentAt", "step", "skip"),
}
_SAFE_HEADERS = {"accept", "content-type", "content-length", "date", "server", "user-agent"}
# As at the top of a crontab. A command's errors are full of these.
_SAFE_VARIABLES = {"HOME", "PATH", "SHELL", "MAILTO", "LANG", "TZ"}
# A shorter text would turn up everywhere by chance.
_SHORTEST_CREDENTIAL = 8

_REFERENCE = r"\$\{env:\w+\}|\{\{ *[\w.]+ *\}\}"
_REFERENCES = re.compile(f"({_REFERENCE})")
_SCHEME_OF_A_LOGIN = re.compile(r"(?:Bearer|Basic|Token|ApiKey) ")
_PROGRAM = re.compile(r"[\w./~+-]+(?=\s|$)")
_HOST = rf"(?:{_REFERENCE}|[\w.-]|\[[\da-fA-F:.]+\]|:(?=\d+(?![^/?#;,])|[${{])|,)*+"
_URL = re.compile(rf"(?P<scheme>[a-zA-Z][\w+:]*://)(?P<login>[^/?#]*@)?(?P<host>{_HOST})(?P<rest>.*)", re.DOTALL)
# Braces and xmlns mark an XML namespace, which only looks like a URL.
_URL_IN_TEXT = re.compile(
    r"""(xmlns(?::[\w.-]+)?=\\?["'][^"']*|\{\w+://[^\s{}]*\})|\b[a-zA-Z][\w+]{0,30}://[^\s"'<>]*[^\s"'<>.,:;)\\]"""
)


def safe_fields(fields: Fields) -> Fields:
    """Of a schedule, or of an invoke."""
    return {
        name: safe_data(value) if name in _SAFE_FIELDS else _RULES.get(name, _names_only)(value)
        for name, value in fields.items()
    }


def safe_data(value: Json) -> Json:
    """What runs take and give is shown, but for the URLs, headers and environments in it."""
    if isinstance(value, list):
        return [*map(safe_data, value)]
    if isinstance(value, dict):
        return {
            key: _RULES[key](item) if key in ("headers", "env") and isinstance(item, dict) else safe_data(item)
            for key, item in value.items()
        }
    return safe_text(value) if isinstance(value, str) else value


def safe_text(text: str) -> str:
    """A message or a line of a log, with each URL in it cut down."""
    return _URL_IN_TEXT.sub(lambda found: found[1] or safe_url(found[0]), text) if "://" in text else text


def without_quotations(message: str) -> str:
    """An error in a file quotes what is written there."""
    return re.sub(r"""(?<!\w)(['"]).*\1(?!\w)""", MASK, message)


def safe_url(url: str) -> str:
    """The scheme and the host. A webhook's secret is its path; a database's path is only its name."""
    if not (parts := _URL.fullmatch(url)):
        return url if url.startswith("mailto:") else _references_only(url)
    if "@" in parts["rest"] and not parts["login"] and ":" in url.partition("://")[2].partition("/")[0]:
        return parts["scheme"] + MASK  # what looks like a port may begin a password with a slash in it
    start = parts["scheme"] + (f"{_references_only(parts['login'][:-1])}@" if parts["login"] else "") + parts["host"]
    is_web = parts["scheme"].lower().startswith(("http", "ws"))
    path = "/?" if is_web else r"[\w./-]*(?![^?;#])"
    shown = found[0] if "@" not in parts["rest"] and (found := re.match(path, parts["rest"])) else ""
    return start + shown + _references_only(parts["rest"].removeprefix(shown))


def requests_in(steps: Json) -> Iterator[Fields]:
    return (part for path, part in parts_of(steps) if path[-1:] == ("invoke",) and isinstance(part, dict))


def credentials_in(fields: Fields) -> Iterator[str]:
    """The masked texts of a request that its receiver or its errors might repeat."""
    headers = fields.get("headers")
    if isinstance(headers, dict):
        headers = [value for name, value in headers.items() if name.lower() not in _SAFE_HEADERS]
    env = fields.get("env")
    if isinstance(env, dict):
        env = [value for name, value in env.items() if name not in _SAFE_VARIABLES]
    texts = [*texts_in([headers, env, *map(fields.get, ("input", "body", "args", "stdin"))])]
    texts += _option_values(fields.get("command"))
    urls = fields.get("alert")
    for url in (fields.get("url"), *(urls if isinstance(urls, list) else ())):
        if parts := _URL.fullmatch(str(url)):
            path, _, query = parts["rest"].partition("?")
            values = [pair.rpartition("=")[2] for pair in query.split("&")]
            texts += map(unquote, (path, *values, (parts["login"] or "").partition(":")[2].removesuffix("@")))
    for text in texts:
        for written in _REFERENCES.split(text)[::2]:
            forms = (written, _SCHEME_OF_A_LOGIN.sub("", written), written.partition("=")[2])
            yield from (form for form in forms if len(form.strip()) >= _SHORTEST_CREDENTIAL)


def _option_values(command: Json) -> Iterator[str]:
    """As in `--key VALUE`, `--key=VALUE` and `-pVALUE`. A command's other words are often what it is to print."""
    words = [*texts_in(command)] if isinstance(command, list) else str(command or "").split()
    for before, word in pairwise(words):
        if word.startswith("-"):
            yield word.partition("=")[2] if word.startswith("--") else word[2:]
        elif before.startswith("-") and " " not in word:
            yield word.strip("'\"")


def _references_only(text: str) -> str:
    pieces = _REFERENCES.split(text)
    pieces[::2] = [
        piece if len(pieces) > 1 and not re.search(r"\w", piece) else piece and MASK for piece in pieces[::2]
    ]
    return "".join(pieces)


def _names_only(value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _names_only(item) for name, item in value.items()}
    if isinstance(value, list):
        return [*map(_names_only, value)]
    return value if isinstance(value, bool | None) else _references_only(str(value))


def _keeping(start: re.Pattern[str], text: Json) -> Json:
    found = start.match(text) if isinstance(text, str) else None
    if found is None:
        return _names_only(text)
    rest = text[found.end() :]
    return found[0] + " " * rest[:1].isspace() + _references_only(rest.strip())


def _headers(headers: Json) -> Json:
    if not isinstance(headers, dict):
        return _names_only(headers)
    return {
        name: value if name.lower() in _SAFE_HEADERS else _keeping(_SCHEME_OF_A_LOGIN, value)
        for name, value in headers.items()
    }


def _command(command: Json) -> Json:
    if isinstance(command, list):
        return [*map(_command, command[:1]), *_names_only(command[1:])]
    return _keeping(_PROGRAM, command)


def _mail(mail: Json) -> Json:
    if not isinstance(mail, dict):
        return _names_only(mail)
    return {name: safe_data(value) if name in ("to", "subject") else _names_only(value) for name, value in mail.items()}


def _urls(urls: Json) -> Json:
    return map_text(urls, safe_url)


_RULES: dict[str, Callable[[Json], Json]] = {
    "url": _urls,
    "alert": _urls,
    "headers": _headers,
    "env": _names_only,
    "command": _command,
    "mail": _mail,
}


def redact_log_record(record: logging.LogRecord) -> bool:
    """A filter for Kickoff's logger. Errors repeat URLs, and more people read logs than may edit schedules."""
    if "://" in (message := record.getMessage()):
        record.msg, record.args = safe_text(message), None
    if record.exc_info and not record.exc_text:
        record.exc_text = safe_text(logging.Formatter().formatException(record.exc_info))
    return True
