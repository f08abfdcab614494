"""`kickoff call`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, BinaryIO

import click

from kickoff.cli.common import command, emit, facts, json_option, pairs, table, with_engine
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields, Json, loads

if TYPE_CHECKING:
    from kickoff.engine import Engine


@command()
@click.argument("operation", metavar="SERVICE.OPERATION")
@click.argument("words", metavar="[NAME=VALUE]...", nargs=-1)
@click.option("--input", type=click.File("rb"), help="A JSON file, or -, with the parameters or a list of them.")
@click.option("--timeout", default="PT5M", show_default=True, help="Roll back if it takes longer.")
@json_option
@with_engine()
def call(
    engine: "Engine", operation: str, words: Sequence[str], input: BinaryIO | None, timeout: str, as_json: bool
) -> None:
    """Call an operation of a data service.

    A value is text, or has its parameter's type. NAME:=VALUE gives JSON, such as null, and a repeated name a list.
    """
    if input and words:
        raise InvalidInput("give the parameters in a file or as arguments, not both", "input")
    parameters = loads(input.read()) if input else _parameters(words)
    result = engine.data_services.call(operation, parameters, timeout=timeout)
    text = _as_text(result) if not as_json else None
    emit(text is None, result, text or "")


def _parameters(words: Sequence[str]) -> Fields:
    values: dict[str, list[Json]] = {}
    for word in words:
        ((name, value),) = pairs([word]).items()
        values.setdefault(name, []).append(value)
    return {name: given if len(given) > 1 else given[0] for name, given in values.items()}


def _as_text(result: Json) -> str | None:
    """A table, for a result that is flat enough."""
    while (
        isinstance(result, dict) and len(result) == 1 and isinstance(inner := next(iter(result.values())), dict | list)
    ):
        result = inner
    if result == []:
        return "No rows."
    rows = result if isinstance(result, list) else [result]
    if not all(isinstance(row, dict) and not any(isinstance(v, dict | list) for v in row.values()) for row in rows):
        return None
    columns = [*{name: None for row in rows for name in row}]
    return facts(result) if isinstance(result, dict) else table(columns, ([*map(row.get, columns)] for row in rows))
