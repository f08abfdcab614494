"""From stored data services and sources to their views."""

from kickoff.dataservices.database_url import dialect_of
from kickoff.dataservices.model import DataService, DataSource, Endpoint
from kickoff.dataservices.sql import Script, parse_query
from kickoff.dataservices.views import OperationView, ServiceView, SourceView
from kickoff.model.definition import Document
from kickoff.model.errors import InvalidInput


def source_view(name: str, source: DataSource, file: str | None) -> SourceView:
    places = {"environment": source.password, "file": source.password_file, "encrypted": source.sealed_password}
    place = next((place for place, value in places.items() if value), "none")
    return SourceView(name=name, url=source.url, user=source.user, password=place, file=file)


def service_view(document: Document) -> ServiceView:
    service = DataService(**document.body)
    own_sources = {f"{document.name}.{name}": source for name, source in service.sources.items() if not source.named}
    return ServiceView(
        name=document.name,
        description=service.description,
        active=service.active,
        file=document.source,
        sources=[source_view(name, source, document.source) for name, source in own_sources.items()],
        operations=[_operation_view(document.name, service, *each) for each in service.operations.items()],
        resources=[_operation_view(document.name, service, *each) for each in service.resources.items()],
    )


def _operation_view(service_name: str, service: DataService, name: str, endpoint: Endpoint) -> OperationView:
    query = service.queries[endpoint.query]
    source = service.sources[query.source]
    try:
        script = parse_query(query, dialect_of(source.url))
    except InvalidInput:
        script = Script([], query.parameters)
    arguments = {endpoint.argument_for(parameter): parameter for parameter in script.parameters}
    placeholders = (each for statement in script.statements for each in statement.placeholders)
    in_lists = {it.parameter.name for it in placeholders if it.is_in_list and not it.parameter.type}
    return OperationView(
        name=name,
        description=endpoint.description,
        sql=query.sql,
        source=source.named or f"{service_name}.{query.source}",
        parameters=[
            parameter.model_copy(update={"name": name, "is_list": parameter.is_list or parameter.name in in_lists})
            for name, parameter in arguments.items()
            if name
        ],
        writes=not all(statement.reads for statement in script.statements),
        events=query.events,
        refusal=next(filter(None, (each.refusal for each in service.reachable_from(endpoint.query).values())), None),
    )
