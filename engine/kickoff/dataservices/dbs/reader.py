"""WSO2's `.dbs` files. Whatever cannot be honoured is a warning, and a query that depends on it refuses to run."""

import re
from os import PathLike
from pathlib import Path

from lxml import etree

from kickoff.dataservices.database_url import dialect_of
from kickoff.dataservices.dbs.file import DbsFile, children, flag, text_of
from kickoff.dataservices.dbs.queries import read_query
from kickoff.dataservices.dbs.sources import read_config
from kickoff.dataservices.model import DEFAULT_SOURCE, WSO2_NAMESPACE, DataService, DataSource, Endpoint, Event, Query
from kickoff.dataservices.reading import FilePasswords, check_recipient
from kickoff.dataservices.sql import parse_query
from kickoff.model.contents import read_xml_bytes
from kickoff.model.definition import Reading
from kickoff.model.errors import InvalidInput, quoted, suggestion
from kickoff.model.inputs import check_name
from kickoff.model.xml import Element, local_name, parse_xml


def read_dbs(path: str | PathLike[str]) -> Reading:
    return _read(DbsFile(str(path)))


def passwords_in(path: str) -> FilePasswords:
    _read(file := DbsFile(path))
    return file.passwords


def _read(file: DbsFile) -> Reading:
    root = parse_xml(read_xml_bytes(Path(file.path)), file=file.path)
    if local_name(root) != "data":
        raise file.error(root, f"a data service begins with <data>, not <{local_name(root)}>")
    try:
        name = check_name(root.get("name"))
    except InvalidInput as error:
        raise file.error(root, f"the name of <data> {error.cause}") from None
    file.note_unknown_parts(root)
    service = DataService(
        description=text_of(root, "description"),
        active=root.get("serviceStatus") != "inactive",
        namespace=root.get("serviceNamespace", "").strip() or WSO2_NAMESPACE,
        offers_batches=flag(root, "enableBatchRequests"),
    )
    if not service.active:
        file.warn(root, "the service is marked inactive, so calls to it are refused")
    for id, config in file.by_name(root, "config", "id", DEFAULT_SOURCE).items():
        service.sources[id] = read_config(file, config, f"{name}.{id}")
    _read_queries(file, root, name, service)
    for operation, element in file.by_name(root, "operation", "name").items():
        if endpoint := _endpoint(file, element, service):
            service.operations[operation] = endpoint
    for element in children(root, "resource"):
        route = (
            f"{element.get('method', 'GET').strip().upper()} {element.get('path', '').partition('?')[0].strip(' /')}"
        )
        if route in service.resources:
            file.warn(element, f"there is another resource {quoted(route)}; this one replaces it")
        if endpoint := _endpoint(file, element, service):
            service.resources[route] = endpoint
    file.warnings.sort(key=lambda warning: warning.line or 0)
    return Reading([service.document(name, file.path)], warnings=file.warnings)


def _read_queries(file: DbsFile, root: Element, name: str, service: DataService) -> None:
    namespace = root.get("baseURI", "").strip() or str(service.namespace)
    triggers = {id: _trigger(file, id, each) for id, each in file.by_name(root, "event-trigger", "id").items()}
    elements = file.by_name(root, "query", "id")
    for id, element in elements.items():
        query = service.queries[id] = read_query(file, element, namespace, elements)
        seconds = query.timeout or file.timeouts.get(f"{name}.{query.source}")
        query.timeout = seconds if seconds and seconds > 0 else None  # -1 is JDBC's word for none
        if query.source not in service.sources:
            file.warn(
                element, f"there is no config {quoted(query.source)}; define the data source {name}.{query.source}"
            )
            service.sources[query.source] = DataSource(named=f"{name}.{query.source}")
        for on in ("input", "output"):
            wanted = element.get(f"{on}-event-trigger", "").strip()
            if wanted and wanted not in triggers:
                file.warn(element, f"there is no event trigger {quoted(wanted)}{suggestion(wanted, triggers)}")
            elif wanted and on == "output" and not query.result:
                file.warn(element, "a query with no <result> fires no output event")
            elif trigger := triggers.get(wanted):
                query.events.append(trigger.model_copy(update={"on": on}))
        _check_sql(file, element, query, service.sources[query.source])


def _check_sql(file: DbsFile, element: Element, query: Query, source: DataSource) -> None:
    try:
        if not query.refusal and (query.sql or not query.dialect_sql):
            parse_query(query, dialect_of(source.url))
    except InvalidInput as error:
        file.warn(element, f"the query {quoted(element.get('id'))} {error}")


def _trigger(file: DbsFile, id: str, element: Element) -> Event | None:
    expression = text_of(element, "expression") or ""
    try:
        if element.get("language", "XPath").lower() != "xpath":
            raise etree.XPathError("its language is not XPath")
        etree.Element("probe").xpath(expression)
        if prefix := re.search(r"([\w.-]+):(?!:)", re.sub(r"'[^']*'|\"[^\"]*\"|::", " ", expression)):
            raise etree.XPathError(f"the prefix {prefix[1]} is not bound")
    except etree.XPathError as error:
        file.warn(element, f"the event trigger {quoted(id)} never fires: {error}")
        return None
    recipients = []
    for subscription in element.iterfind("{*}subscriptions/{*}subscription"):
        try:
            recipients.append(check_recipient(file.value(subscription)))
        except InvalidInput as error:
            file.warn(subscription, f"this subscription gets nothing: {error}")
    if not recipients:
        file.warn(element, f"the event trigger {quoted(id)} has no subscription, and nothing listens to its topic")
    topic = text_of(element, "target-topic") or id
    return Event(name=topic, on="input", language="xpath", when=expression, to=recipients)


def _endpoint(file: DbsFile, element: Element, service: DataService) -> Endpoint | None:
    calls = element.findall(".//{*}call-query")
    for extra in calls[1:]:
        file.warn(extra, f"only the first <call-query> of <{local_name(element)}> is run")
    query = calls[0].get("href", "").strip() if calls else ""
    if query not in service.queries:
        cause = f"there is no query {quoted(query)}{suggestion(query, service.queries)}"
        file.warn(element, f"this <{local_name(element)}> is left out: {cause}")
        return None
    names = {parameter.name.lower(): parameter.name for parameter in service.queries[query].parameters}
    arguments = {}
    for given in children(calls[0], "with-param"):
        name = given.get("name", "").strip()
        if name.lower() in names:
            arguments[names[name.lower()]] = (given.get("query-param") or given.get("column") or name).strip()
        else:
            file.warn(given, f"the query {quoted(query)} has no parameter {quoted(name)}, so none is taken")
    return Endpoint(
        query=query,
        arguments=arguments,
        description=text_of(element, "description"),
        reports_status=flag(element, "returnRequestStatus"),
    )
