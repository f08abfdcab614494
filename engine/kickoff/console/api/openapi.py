"""The OpenAPI document, made from the routes' declarations."""

import inspect
import re
from functools import cache
from importlib.metadata import version
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

from flask import request
from pydantic import RootModel, TypeAdapter
from pydantic.alias_generators import to_camel
from pydantic.json_schema import JsonSchemaMode

from kickoff.console.api.problems import MEDIA_TYPE, ProblemDocument
from kickoff.console.api.routes import ROUTES, Created, Route, alternatives, route
from kickoff.engine import Engine
from kickoff.model.job import MAX_KEY_LENGTH
from kickoff.model.values import Fields

_VARIABLE = re.compile(r"<(?:path:)?(\w+)>")
_ERRORS = {
    "400": "The input cannot be taken.",
    "401": "No token or password, or a wrong one.",
    "403": "The role does not allow this.",
    "404": "Nothing has that name or id.",
    "409": "The present state of things forbids it.",
    "413": "The request is too large.",
    "422": "The process answered with a fault.",
    "429": "Too many failed logins, or calls at once.",
    "503": "Kickoff's database cannot be used.",
}
_ERRORS_FOR_VIEWERS = ("400", "401", "403", "404", "413", "429", "503")

Key = tuple[Any, JsonSchemaMode]


class OpenApi(RootModel[Fields]):
    pass


@route("GET /openapi.json", "viewer")
def get_openapi(engine: Engine) -> OpenApi:
    """Describe this API."""
    return OpenApi({**_document(), "servers": [{"url": request.root_path or "/"}]})


@cache
def _document() -> Fields:
    keys: set[Key] = {(ProblemDocument, "serialization")}
    for it in ROUTES:
        keys |= {(model, "serialization") for model in _replies(it).values() if model is not NoneType}
        keys |= {(_body(it), "validation")} if "body" in it.hints else set()
    schemas, components = TypeAdapter.json_schemas(
        [(model, mode, TypeAdapter(model)) for model, mode in keys], ref_template="#/components/schemas/{model}"
    )
    paths: dict[str, Fields] = {}
    for it in ROUTES:
        paths.setdefault("/api" + _VARIABLE.sub(r"{\1}", it.path), {})[it.method.lower()] = _operation(it, schemas)
    problem = {MEDIA_TYPE: {"schema": schemas[ProblemDocument, "serialization"]}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Kickoff", "version": version("timer-kickoff")},
        "security": [{"bearer": []}, {"basic": []}],
        "paths": paths,
        "components": {
            "schemas": components["$defs"],
            "responses": {status: {"description": text, "content": problem} for status, text in _ERRORS.items()},
            "securitySchemes": {scheme: {"type": "http", "scheme": scheme} for scheme in ("bearer", "basic")},
        },
    }


_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A request with the same key is not carried out again. If it differs, that is a conflict.",
    "schema": {"type": "string", "minLength": 1, "maxLength": MAX_KEY_LENGTH},
}


def _operation(it: Route, schemas: dict[Key, Fields]) -> Fields:
    summary, _, more = (inspect.getdoc(it.function) or "").partition(". ")
    responses: Fields = {
        status: {"description": "Done."}
        | ({} if model is NoneType else {"content": {"application/json": {"schema": schemas[model, "serialization"]}}})
        for status, model in _replies(it).items()
    }
    for status in _ERRORS_FOR_VIEWERS if it.role == "viewer" else _ERRORS:
        responses[status] = {"$ref": f"#/components/responses/{status}"}
    operation = {
        "operationId": to_camel(it.name),
        "tags": [it.function.__module__.rpartition(".")[2].replace("_", " ")],
        "summary": summary.rstrip("."),
        "description": f"{more} Needs the role {it.role}.".strip(),
        "x-role": it.role,
        "parameters": _parameters(it),
        "responses": responses,
    }
    if "body" in it.hints and it.method != "GET":
        content = {"application/json": {"schema": schemas[_body(it), "validation"]}}
        operation["requestBody"] = {"required": it.needs_body, "content": content}
    return operation


def _parameters(it: Route) -> list[Fields]:
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
        for name in _VARIABLE.findall(it.path)
    ]
    query = TypeAdapter(it.hints.get("query", Fields)).json_schema()
    in_query = [
        {
            "name": name,
            "in": "query",
            "required": name in query.get("required", ()),
            "description": schema.pop("description", ""),
            # A query cannot say null; it leaves the parameter out.
            "schema": schema.get("anyOf", [schema])[0],
        }
        for name, schema in query.get("properties", {}).items()
    ]
    return in_path + in_query + [_KEY] * ("key" in it.hints)


def _body(it: Route) -> Any:
    hint = alternatives(it.hints["body"])[0]
    return get_args(hint)[1] if get_origin(hint) is Annotated else hint


def _replies(it: Route) -> dict[str, Any]:
    """The model that goes with each status of success."""
    replies = {}
    for hint in alternatives(it.hints["return"]):
        if get_origin(hint) is Created:
            replies["201"] = get_args(hint)[0]
        else:
            replies["204" if hint is NoneType else "200"] = hint
    return replies
