"""Reading the fields of a YAML process, so that every error says where it belongs."""

from collections.abc import Callable, Collection
from typing import TypeVar

from kickoff.model.errors import InvalidInput, quoted, suggestion, within
from kickoff.model.values import Fields, Json, parts_of

T = TypeVar("T")


def mapping(written: Json) -> Fields:
    if not isinstance(written, dict):
        raise InvalidInput(f"expected a mapping of names to values, not {quoted(written)}")
    return written


def only(written: Json, known: Collection[str]) -> Fields:
    for key in mapping(written):
        if key not in known:
            raise InvalidInput(f"unknown field{suggestion(key, known)}", key)
    return mapping(written)


def optional(step: Fields, key: str, read: Callable[[Json], T]) -> T | None:
    return None if step.get(key) is None else required(step, key, read)


def required(step: Fields, key: str, read: Callable[[Json], T], may_be_null: bool = False) -> T:
    with within(key):
        if step.get(key) is None and not may_be_null:
            raise InvalidInput("is required")
        return read(step[key])


def each(written: Json, read: Callable[[Json], T]) -> list[T]:
    if not isinstance(written, list) or not written:
        raise InvalidInput("should be a list of one or more entries, each beginning with '- '")
    items = []
    for place, item in enumerate(written):
        with within(place):
            items.append(read(item))
    return items


def boolean(written: Json) -> bool:
    if not isinstance(written, bool):
        raise InvalidInput(f"{quoted(written)} should be true or false")
    return written


def word(written: Json) -> str:
    """A name that is fixed when the process is written."""
    if isinstance(written, dict | list) or not str(written).strip() or "{{" in str(written):
        raise InvalidInput(f"{quoted(written)} should be a plain name")
    return str(written).strip()


def error_at(step: Fields, body: Fields, cause: str, key: str) -> InvalidInput:
    """An error in a step that has been read already, with its path from the process's `body`."""
    return InvalidInput(cause, *next((path for path, part in parts_of(body) if part is step), ()), key)
