"""What Kickoff raises."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, Self

Path = tuple[str | int, ...]

MASK = "***"
_LOGIN = re.compile(
    r"""(://[^\s:/?"'<>]{0,200}:)(?!\$\{env:|(?<=env:)|\d+[/?])[^\s"'<>]{1,200}(?=@)"""
    r"""|(Authorization(?:[\s"':,=\\]|&#\d+;|&quot;){1,20}(?:Bearer|Basic|Token) )[\w.~+/=-]+""",
    re.IGNORECASE,
)


class KickoffError(Exception):
    """The root of every error that Kickoff raises to its caller."""


class InvalidInput(KickoffError):
    """Input that cannot be taken. `path` leads to the field at fault."""

    def __init__(self, cause: str, *path: str | int, file: str | None = None, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.path: Path = path
        self.file = file
        self.line = line

    @property
    def field(self) -> str:
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path).removeprefix(".")

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return ": ".join(part for part in (place, self.field, self.cause) if part)


class NotFound(KickoffError):
    """Nothing has that name or id."""


class Forbidden(KickoffError):
    """Whoever asks may not do this."""


class Conflict(KickoffError):
    """The request is sound, but the present state of things forbids it."""


class StoreError(KickoffError):
    """Kickoff's own database cannot be used."""


class Fault(Exception):
    """A named failure inside a process, which a fault handler can catch. A task may raise one."""

    def __init__(
        self,
        name: str,
        message: str = "",
        data: Any = None,
        trace: str | None = None,
        exception: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(name, message, data, trace)
        self.name = name
        self.message = message
        self.data = data
        self.trace = trace
        self.exception = exception
        """If Python code raised it: the `class`, its and its bases' `names`, and the `args` and `attributes`."""

    def __str__(self) -> str:
        return f"{self.name}: {self.message}" if self.message else self.name

    def dump(self) -> dict[str, Any]:
        stored = {"name": self.name, "message": self.message, "data": self.data, "trace": self.trace}
        return {**stored, "exception": self.exception} if self.exception else stored

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        return cls(**stored)


@contextmanager
def within(*path: str | int) -> Iterator[None]:
    """Say where an `InvalidInput` raised in the block belongs."""
    try:
        yield
    except InvalidInput as error:
        error.path = (*path, *error.path)
        raise


def without_logins(text: str) -> str:
    """Masks the passwords that were written out in URLs and in Authorization headers."""
    return _LOGIN.sub(rf"\1\2{MASK}", text)


def quoted(value: object) -> str:
    """A value as a message shows it: in quotes, short, and with no password."""
    text = without_logins(str(value)[:500])
    return repr(text if len(text) <= 80 else f"{text[:77]}...")


def suggestion(word: object, known: Iterable[str]) -> str:
    """The end of a message that offers the known word nearest to a mistyped one, if any is near."""
    by_lower = {name.lower(): name for name in known}
    nearest = get_close_matches(str(word)[:200].lower(), by_lower, n=1)
    return f"; did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
