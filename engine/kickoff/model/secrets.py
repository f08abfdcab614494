"""`${env:NAME}` references: resolved when used, and masked in whatever is shown."""

import html
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from os.path import commonprefix
from urllib.parse import quote, quote_plus, unquote

from kickoff.model.errors import MASK, Fault
from kickoff.model.values import Json, map_text

OPENING = "${env:"
REFERENCE = re.compile(r"\$\{env:(\w*)\}")
NOT_FOR_A_PROCESS = "a process's input is stored, so it cannot hold ${env:NAME}; write that in the step that needs it"

# A shorter part of a secret could be chance, unless an ellipsis shows that something was cut off there.
_TELLING_LENGTH = 8
_TELLING_LENGTH_AT_A_CUT = 3
_TELLING_DIGITS = 4
_ELLIPSES = ("...", "\N{HORIZONTAL ELLIPSIS}")
_SCHEME = re.compile(r"[\w+]{1,30}(?:://|%3A//|%3A%2F%2F)|")


def literal(value: Json) -> Json:
    """Protect data from outside, so that resolving gives it back unchanged. `${env:}` stands for the opening itself."""
    return map_text(value, lambda text: text.replace(OPENING, OPENING + "}"))


def masked(value: Json, texts: Collection[str]) -> Json:
    """A copy of `value` to show. `Secrets.found_in` gave `texts`, which later steps may have escaped or cut short."""
    return Secrets(texts).mask(value) if texts else value


def _with_masks(value: Json, texts: Collection[str]) -> Json:
    if not texts:
        return value
    longest_first = re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))

    def mask(part: Json) -> Json:
        if isinstance(part, str):
            return longest_first.sub(MASK, part)
        if isinstance(part, list):
            return [mask(item) for item in part]
        if isinstance(part, dict):
            shown: dict[str, Json] = {}
            for key, item in part.items():
                name = mask(key)
                shown[f"{name} ({len(shown) + 1})" if name in shown else name] = mask(item)
            return shown
        return MASK if _is_long_number(part) and str(part) in texts else part

    return mask(value)


def default_alert_targets(group: str | None = None) -> list[str]:
    """Those in KICKOFF_ALERT for the group, or else for none. A reference stands for a URL, which is a secret."""
    by_group: dict[str | None, list[str]] = {}
    for name, (its_group, target) in _alert_targets().items():
        by_group.setdefault(its_group, []).append(target if target.startswith("mailto:") else f"{OPENING}{name}}}")
    return by_group.get(group) or by_group.get(None, [])


def _alert_targets() -> dict[str, tuple[str | None, str]]:
    """By the name of its reference: the group and the target of each TARGET or GROUP=TARGET."""
    targets = {}
    for place, entry in enumerate(os.environ.get("KICKOFF_ALERT", "").replace(",", " ").split(), 1):
        group, _, target = entry.partition("=") if re.match(r"[^:=]+=", entry) else ("", "", entry)
        target = REFERENCE.sub(lambda found: os.environ.get(found[1], found[0]), target)
        targets[f"KICKOFF_ALERT_{place}"] = (unquote(group) or None, target)
    return targets


class Secrets:
    """Resolves references, and remembers the values in order to find them again."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._forms: set[str] = set()
        self.remember(*known)

    def resolve(self, value: Json) -> Json:
        return map_text(value, lambda text: REFERENCE.sub(self._look_up, text))

    def remember(self, *secrets: str) -> None:
        for secret in filter(str.strip, secrets):
            lines = [line for line in map(str.strip, secret.splitlines()) if len(line) >= _TELLING_LENGTH]
            self._forms.update(_forms(secret), _forms(secret.strip()), lines)

    def take_over(self, other: "Secrets") -> None:
        self._forms |= other._forms

    def found_in(self, value: Json) -> list[str]:
        """The texts in `value`, keys included, that give a secret away: whole, escaped or cut short."""
        if not self._forms:
            return []
        text = "\0".join(_texts(value))
        backwards = text[::-1]
        found: set[str] = set()
        for form in self._forms:
            found.update(_beginnings(form, text))
            found.update(ending[::-1] for ending in _beginnings(form[::-1], backwards))
        return sorted(found)

    def mask(self, value: Json) -> Json:
        return _with_masks(value, self.found_in(value))

    def _look_up(self, reference: re.Match[str]) -> str:
        name = reference[1]
        if not name:
            return OPENING
        if (value := os.environ.get(name, _alert_targets().get(name, (None, None))[1])) is None:
            raise Fault("missingSecret", f"the environment variable {name} is not set on this node")
        self.remember(value)
        return value


def _forms(secret: str) -> set[str]:
    """How it reads in a URL, a traceback, JSON or XML."""
    raw = secret.encode(errors="surrogateescape")
    as_json = json.dumps(secret)[1:-1]
    return {
        secret,
        *(quote(raw), quote(raw, safe=""), quote_plus(raw)),
        *(repr(secret)[1:-1], repr(raw)[2:-1]),
        *(as_json, as_json.replace("/", "\\/"), json.dumps(secret, ensure_ascii=False)[1:-1]),
        *(json.dumps(as_json)[1:-1], repr(as_json)[1:-1]),
        *(html.escape(secret), html.escape(secret, quote=False)),
    }


def _beginnings(secret: str, text: str) -> Iterator[str]:
    """`secret` wherever it stands in `text`, and those of its beginnings there that are too long to be chance."""
    scheme = len(_SCHEME.findall(secret)[0])
    head = secret[: scheme + _TELLING_LENGTH_AT_A_CUT]
    if head == secret:  # it may stand there a million times
        yield from [secret] if secret in text else []
        return
    start = -1
    while (start := text.find(head, start + 1)) >= 0:
        part = commonprefix([secret, text[start : start + len(secret)]])  # noqa: RUF071
        is_cut = text.startswith(_ELLIPSES, start + len(part.rstrip(".")))
        if part == secret or is_cut or len(part) >= scheme + _TELLING_LENGTH:
            yield part


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str) or _is_long_number(value):
        yield str(value)


def _is_long_number(value: Json) -> bool:
    """A PIN or an account's number may come back as a JSON number."""
    return type(value) is int and len(str(value)) >= _TELLING_DIGITS
