"""What all commands share: options, the engine, and printing."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from functools import wraps
from typing import TYPE_CHECKING, Any

import click
from pydantic_core import to_json

from kickoff.model import tracing
from kickoff.model.errors import InvalidInput, quoted, within
from kickoff.model.values import Fields, Json, loads

if TYPE_CHECKING:
    from kickoff.engine import Engine

Handler = Callable[..., None]

command = click.command
db_option = click.option(
    "--db", envvar="KICKOFF_DB", default="sqlite:///kickoff.db", metavar="URL", show_default=True, show_envvar=True
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print what the REST API would return.")


def period_options(handler: Handler) -> Handler:
    since = click.option("--since", metavar="TIME", help="Only from this time on, or from so long ago, like PT2H.")
    return since(click.option("--until", metavar="TIME", help="Only up to this time, or to this date's end.")(handler))


def open_engine(db: str, *, create: bool = False) -> "Engine":
    """An engine that is closed when the command ends."""
    from kickoff.engine import Engine
    from kickoff.management.changes import acting_as, local_actor

    command = click.get_current_context()
    command.with_resource(acting_as(local_actor("command line")))
    command.with_resource(tracing.called_with(os.environ.get("TRACEPARENT")))
    return command.with_resource(Engine(db, create=create))


def with_engine(*, create: bool = False) -> Callable[[Handler], Handler]:
    """Adds `--db`, and passes the engine as the first argument. Only a command that stores something may `create`."""

    def decorate(handler: Handler) -> Handler:
        @db_option
        @wraps(handler)
        def run(db: str, **options: Any) -> None:
            handler(open_engine(db, create=create), **options)

        return run

    return decorate


def pairs(words: Iterable[str]) -> Fields:
    """From arguments that are NAME=TEXT or NAME:=JSON."""
    return merged(map(_pair, words))


def _pair(word: str) -> Fields:
    name, equals, value = word.partition("=")
    if not (name and equals):
        raise InvalidInput(f"{quoted(word)} should be NAME=VALUE")
    with within(name.removesuffix(":")):
        return {name.removesuffix(":"): json_argument(value) if name.endswith(":") else value}


def merged(mappings: Iterable[Fields]) -> Fields:
    whole: Fields = {}
    for mapping in mappings:
        if twice := whole.keys() & mapping.keys():
            raise InvalidInput("is given twice", min(twice))
        whole |= mapping
    return whole


def json_argument(text: str) -> Json:
    """JSON; or @FILE, or - for standard input, since systems limit the length of an argument."""
    if text != "-" and not text.startswith("@"):
        return loads(text)
    path = text.removeprefix("@")
    try:
        with click.open_file(path, "rb") as file:
            return loads(file.read())
    except OSError as error:
        raise InvalidInput(f"cannot read {quoted(path)}: {error.strerror}") from None


def emit(as_json: bool, data: object, text: Callable[[], str] | str) -> None:
    """Print `data` (models or JSON values) as JSON, or else `text`."""
    if as_json:
        click.echo(to_json(data, indent=2, by_alias=True))
    elif printed := text() if callable(text) else text:
        click.echo("\n".join(map(_harmless, printed.splitlines())))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, one line to a row."""
    cells = [[" ".join(_cell(value).split()) for value in row] for row in (headings, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def facts(entries: Mapping[str, object]) -> str:
    """A label and a value on each line. Empty values are left out."""
    return table((), [(f"{label}:", value) for label, value in entries.items() if value not in (None, "", {}, [])])


def when(moment: datetime | None, zone: tzinfo = UTC) -> str:
    if moment is None:
        return ""
    local = moment.astimezone(zone)
    return local.isoformat(" ", "milliseconds" if local.microsecond else "seconds").replace("+00:00", "Z")


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return when(value)
    return "" if value is None else to_json(value).decode() if isinstance(value, dict | list) else str(value)


def _harmless(line: str) -> str:
    """Output and errors come from outside, and must not steer the terminal."""
    return line if line.isprintable() else "".join(c if c.isprintable() or c == "\t" else repr(c)[1:-1] for c in line)
