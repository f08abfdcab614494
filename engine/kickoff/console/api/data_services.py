"""Data services and data sources."""

from typing import Annotated

from flask import request
from pydantic import RootModel

from kickoff.console.api.routes import Paging, route
from kickoff.console.long_requests import data_call
from kickoff.dataservices.views import ServiceView, SourceTest, SourceView
from kickoff.dataservices.yaml_reader import OperationInput, SourceInput
from kickoff.engine import Engine
from kickoff.management.data_services import DEFAULT_TIMEOUT
from kickoff.model.errors import InvalidInput
from kickoff.model.inputs import Input
from kickoff.model.values import Fields, Json
from kickoff.model.views import Page


class Result(RootModel[Json]):
    """Whatever the operation gives."""


class Deadline(Input):
    timeout: str = DEFAULT_TIMEOUT
    """Roll back if it takes longer."""


@route("GET /data-services", "viewer")
def list_data_services(engine: Engine, query: Paging) -> Page[ServiceView]:
    """List data services, by name."""
    return query.of(engine.data_services.list())


@route("GET /data-services/<service>", "viewer")
def get_data_service(engine: Engine, service: str) -> ServiceView:
    """Show a data service, with its operations and resources."""
    return engine.data_services.get(service)


@route("DELETE /data-services/<service>", "admin")
def remove_data_service(engine: Engine, service: str) -> None:
    """Remove a data service that comes from no file."""
    engine.data_services.remove_service(service)


@route("POST /data-services/<service>/operations/<operation>", "operator")
def call_operation(engine: Engine, service: str, operation: str, query: Deadline, body: Json = None) -> Result:
    """Call an operation. The body holds its parameters, or a list of such sets to run in one transaction."""
    with data_call():
        return Result(engine.data_services.call(f"{service}.{operation}", body, timeout=query.timeout))


@route("GET POST PUT PATCH DELETE /data-services/<service>/resources/<path:path>", "operator")
def call_resource(engine: Engine, service: str, path: str, query: Fields, body: Json = None) -> Result:
    """Call the resource that this method and path match. Its other parameters are in the query or in the body."""
    if query and body is not None:
        raise InvalidInput("give the parameters in the query or in the body, not both")
    with data_call():
        return Result(engine.data_services.call_resource(service, request.method, path, query or body))


@route("PUT /data-services/<service>/operations/<operation>", "admin")
def save_operation(
    engine: Engine, service: str, operation: str, body: Annotated[Fields, OperationInput]
) -> ServiceView:
    """Create or replace an operation. The service is created if need be."""
    return engine.data_services.save_operation(service, operation, body)


@route("DELETE /data-services/<service>/operations/<operation>", "admin")
def remove_operation(engine: Engine, service: str, operation: str) -> None:
    """Remove an operation. A service goes with its last one."""
    engine.data_services.remove_operation(service, operation)


@route("GET /data-sources", "viewer")
def list_data_sources(engine: Engine, query: Paging) -> Page[SourceView]:
    """List the data sources that are defined on their own, by name."""
    return query.of(engine.data_services.sources())


@route("PUT /data-sources/<name>", "admin")
def save_data_source(engine: Engine, name: str, body: Annotated[Fields, SourceInput]) -> SourceView:
    """Create or replace a data source. Its password is stored encrypted."""
    return engine.data_services.save_source(name, body)


@route("DELETE /data-sources/<name>", "admin")
def remove_data_source(engine: Engine, name: str) -> None:
    """Remove a data source that no service uses."""
    engine.data_services.remove_source(name)


@route("POST /data-sources/<name>/test", "admin")
def try_data_source(engine: Engine, name: str, body: Annotated[Fields, SourceInput] | None = None) -> SourceTest:
    """Connect to a data source. With a body, connect as that would, and store nothing."""
    with data_call():
        return engine.data_services.test_source(body, name=name)
