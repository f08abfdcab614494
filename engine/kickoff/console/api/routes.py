"""A route is declared once. Its validation, role, audit entry and OpenAPI entry all follow from that.

Its function takes the engine and the path's variables. It may also take `query`, annotated with an `Input`, and
`body`, annotated with an `Input` or, where the engine does the validation, with `Annotated[Fields, ItsModel]`.
It returns a model, a model in `Created`, or None. Its docstring describes it.
"""

import codecs
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import UnionType
from typing import Any, Generic, TypeVar, get_args, get_type_hints

from flask import Response, request
from pydantic import BaseModel, Field

from kickoff.console import security
from kickoff.model.access import Role
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.inputs import Input
from kickoff.model.values import loads
from kickoff.model.views import Page
from kickoff.operations import queries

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
        start = queries._window(self.limit, self.cursor)[0] or 0
        end = start + self.limit
        return Page(items=[*items[start:end]], next=str(end) if end < len(items) else None)


@dataclass
class Route:
    method: str
    path: str
    role: Role
    action: str | None
    """What the audit log calls it."""
    target: Callable[[Any], str] | None
    """Finds the audit entry's target in what was returned. Without it, the path's variables are the target."""
    function: Callable[..., Any]

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @cached_property
    def needs_body(self) -> bool:
        """An empty body stands for {} only where that is harmless, which the function says by a default."""
        body = inspect.signature(self.function).parameters.get("body")
        return body is not None and body.default is body.empty

    def answer(self, **variables: str) -> Response:
        arguments: dict[str, Any] = {**variables}
        query = _parse_query(self.hints.get("query", Input))
        if "query" in self.hints:
            arguments["query"] = query
        if (text := request.get_data().removeprefix(codecs.BOM_UTF8).rstrip()) or self.needs_body:
            body = _parse_body(self.hints.get("body", Input), text)
            if "body" in self.hints:
                arguments["body"] = body
        result = self.function(security.current_engine(), **arguments)
        value = result.value if isinstance(result, Created) else result
        if self.action:
            security.audit(self.action, self.target(value) if self.target else ".".join(variables.values()))
        return _respond(result)


ROUTES: list[Route] = []


def route(
    method_and_path: str, role: Role, *, audit: str | None = None, target: Callable[[Any], str] | None = None
) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        method, path = method_and_path.split()
        ROUTES.append(Route(method, path, role, audit, target, function))
        return function

    return declare


def _parse_query(model: type[Input]) -> Input:
    for name, values in request.args.lists():
        if len(values) > 1:
            raise InvalidInput("is given more than once", name)
    return model.parse({name: value for name, value in request.args.items() if value or name not in model.model_fields})


def _parse_body(hint: Any, text: bytes) -> Any:
    if not text:
        raise InvalidInput("the request has no body; send a JSON object")
    body = loads(text)
    model = get_args(hint)[0] if isinstance(hint, UnionType) else hint
    if isinstance(model, type) and issubclass(model, Input):
        return model.parse(body)
    if not isinstance(body, dict):
        raise InvalidInput(f"expected a mapping of names to values, not {quoted(body)}")
    return body


def _respond(result: BaseModel | Created[BaseModel] | None) -> Response:
    if result is None:
        return Response(status=204, mimetype="application/json")
    if not isinstance(result, Created):
        return Response(result.model_dump_json() + "\n", mimetype="application/json")
    response = _respond(result.value)
    response.status_code, response.location = 201, result.location
    return response
