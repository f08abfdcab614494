"""Definitions."""

from typing import Annotated, cast

from kickoff.console.api.routes import Paging, route
from kickoff.engine import Engine
from kickoff.model.definition import DefinitionKind
from kickoff.model.deployment import DefinitionDetail, DefinitionView, Problem
from kickoff.model.inputs import Input
from kickoff.model.values import Fields
from kickoff.model.views import Page


class DefinitionFilter(Paging):
    kind: DefinitionKind | None = None


class Version(Input):
    version: int | None = None
    """Without it, the newest."""


@route("GET /definitions", "viewer")
def list_definitions(engine: Engine, query: DefinitionFilter) -> Page[DefinitionView]:
    """List the deployed processes, data services and data sources, by name."""
    return query.of(engine.definitions.list(query.kind))


@route("GET /definitions/<kind>/<name>", "viewer")
def get_definition(engine: Engine, kind: str, name: str, query: Version) -> DefinitionDetail:
    """Show a definition's text and versions. Its kind is process, dataService or dataSource."""
    return engine.definitions.get(cast(DefinitionKind, kind), name, query.version)


@route("PUT /processes/<name>", "admin")
def define_process(engine: Engine, name: str, body: Annotated[Fields, Fields]) -> DefinitionDetail:
    """Deploy a process that is written as it would be in YAML."""
    engine.define(name, body)
    return engine.definitions.get("process", name)


@route("GET /problems", "viewer")
def list_problems(engine: Engine, query: Paging) -> Page[Problem]:
    """List why files in the folders that nodes serve have failed to load."""
    return query.of(engine.definitions.problems())
