"""A route is declared once. Its validation, role and OpenAPI entry all follow from that.

Its function takes the engine and the path's variables, and its docstring describes it. It may also take:

- `query`: an `Input`, or `Fields` for any parameters.
- `body`: an `Input`; `Annotated[Fields, ItsModel]` where the engine does the validation; or `Json` for any value.
  With a default, the body may be left out.
- `key`: the header Idempotency-Key.

It returns a model, a model in `Created`, or None.
"""

import codecs
import inspect
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from types import UnionType
from typing import Annotated, Any, Generic, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from flask import Response, request
from pydantic import BaseModel, Field

from kickoff.console import security
from kickoff.management import queries
from kickoff.model.access import Role
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.inputs import Input
from kickoff.model.values import Fields, Json, loads
from kickoff.model.views import Page

# Reading a body takes some thirty times its size, and threads that do it together are no faster.
_LARGE_BODY, _ONE_LARGE_BODY = 2**20, threading.Lock()

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Created(Generic[T]):
    value: T
    location: str | None = None


class Paging(Input):
    limit: int = Field(queries.DEFAULT_LIMIT, json_schema_extra={"minimum": 1, "maximum": queries.MAX_LIMIT})
    """How many items at most."""
    cursor: str | None = None
    """The `next` of the page before."""

    def of(self, items: Sequence[T]) -> Page[T]:
        """A page of a list that is short enough to be read whole."""
        start = queries.page_window(self.limit, self.cursor)[0] or 0
        end = start + self.limit
        return Page(items=[*items[start:end]], next=str(end) if end < len(items) else None)


class Times(Input):
    since: str | None = None
    """In ISO 8601. Without an offset, it is read in the server's zone."""
    until: str | None = None
    """A date alone means that day's end."""


class ByAge(Paging):
    sort: Literal["newest", "oldest"] = "newest"


@dataclass
class Route:
    name: str
    method: str
    path: str
    role: Role
    function: Callable[..., Any]

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @cached_property
    def needs_body(self) -> bool:
        body = inspect.signature(self.function).parameters.get("body")
        return body is not None and body.default is body.empty

    def answer(self, **variables: str) -> Response:
        # A route with no query or no body checks them against the empty model, and so refuses what it would ignore.
        given: Fields = {"query": _parse_query(self.hints.get("query", Input))}
        text = request.get_data().removeprefix(codecs.BOM_UTF8).rstrip()
        with ExitStack() as turn:
            if len(text) > _LARGE_BODY:
                turn.enter_context(_ONE_LARGE_BODY)
            if text or self.needs_body:
                given["body"] = _parse_body(alternatives(self.hints.get("body", Input))[0], text)
            if self.role != "admin":
                turn.close()  # an operator's call may wait long, whereas an admin's goes on checking the body
            given["key"] = request.headers.get("Idempotency-Key")
            arguments = {name: value for name, value in given.items() if name in self.hints}
            return _respond(self.function(security.current_engine(), **variables, **arguments))


ROUTES: list[Route] = []


def route(methods_and_path: str, role: Role) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        *methods, path = methods_and_path.split()
        for method in methods:
            name = function.__name__ if len(methods) == 1 else f"{function.__name__}_by_{method.lower()}"
            ROUTES.append(Route(name, method, path, role, function))
        return function

    return declare


def alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _parse_query(hint: Any) -> Input | Fields:
    given = {name: values[0] if len(values) == 1 else values for name, values in request.args.lists()}
    if hint == Fields:
        return given
    for name, value in given.items():
        if isinstance(value, list):
            raise InvalidInput("is given more than once", name)
    model: type[Input] = hint
    return model.parse({name: value for name, value in given.items() if value or name not in model.model_fields})


def _parse_body(hint: Any, text: bytes) -> Json:
    if not text:
        raise InvalidInput("the request has no body; send a JSON object")
    body = loads(text)
    if get_origin(hint) is not Annotated:
        return body if hint is Json else hint.parse(body)
    if not isinstance(body, dict):
        raise InvalidInput(f"expected a mapping of names to values, not {quoted(body)}")
    return body


def _respond(result: BaseModel | Created[BaseModel] | None) -> Response:
    if result is None:
        return Response(status=204, mimetype="application/json")
    if not isinstance(result, Created):
        return Response(result.model_dump_json() + "\n", mimetype="application/json")
    response = _respond(result.value)
    response.status_code = 201
    if result.location:
        response.location = result.location
    return response
