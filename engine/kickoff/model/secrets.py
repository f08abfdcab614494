"""`${env:NAME}` references: resolved when used, masked in whatever is kept."""

import os
import re
from urllib.parse import quote, quote_plus

from kickoff.model.errors import MASK, Fault
from kickoff.model.values import Json, map_text

OPENING = "${env:"
REFERENCE = re.compile(r"\$\{env:(\w*)\}")


def literal(value: Json) -> Json:
    """Protect data from outside, so that resolving gives it back unchanged. `${env:}` stands for the opening itself."""
    return map_text(value, lambda text: text.replace(OPENING, OPENING + "}"))


class Secrets:
    """Resolves references, and remembers the values in order to mask them."""

    def __init__(self) -> None:
        self._values: set[str] = set()

    def resolve(self, value: Json) -> Json:
        return map_text(value, lambda text: REFERENCE.sub(self._look_up, text))

    def remember(self, secret: str) -> None:
        if secret:
            self._values.update((secret, quote(secret), quote(secret, safe=""), quote_plus(secret), repr(secret)[1:-1]))

    def mask(self, value: Json) -> Json:
        if not self._values:
            return value
        longest_first = re.compile("|".join(map(re.escape, sorted(self._values, key=len, reverse=True))))
        return map_text(value, lambda text: longest_first.sub(MASK, text))

    def _look_up(self, reference: re.Match[str]) -> str:
        name = reference[1]
        if not name:
            return OPENING
        if name not in os.environ:
            raise Fault("missingSecret", f"the environment variable {name} is not set on this node")
        self.remember(os.environ[name])
        return os.environ[name]
