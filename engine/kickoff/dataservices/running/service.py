"""A stored data service, made ready to run."""

import os
import threading
from dataclasses import dataclass, field

from kickoff.dataservices.model import DataService, DataSource, Endpoint, Query
from kickoff.dataservices.running.atomicity import MySQLLeaks
from kickoff.dataservices.running.connections import ConnectionPool
from kickoff.dataservices.running.receipts import Pruner
from kickoff.dataservices.sql import Script, parse_query
from kickoff.model.context import Host
from kickoff.model.definition import Document
from kickoff.model.errors import Fault, InvalidInput, NotFound, quoted, suggestion


@dataclass(eq=False)
class Target:
    """A data source, and what has been learnt of it."""

    connections: ConnectionPool
    pruner: Pruner
    leaks: MySQLLeaks = field(default_factory=MySQLLeaks)
    is_known_to_deny_receipts: bool = False


@dataclass
class PlannedQuery:
    """A query on its target."""

    query: Query
    script: Script
    target: Target


@dataclass
class Plan:
    """An operation, with its own query and those nested in it."""

    service: str
    name: str
    endpoint: Endpoint
    queries: dict[str, PlannedQuery]

    @property
    def top(self) -> PlannedQuery:
        return self.queries[self.endpoint.query]


class Services:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._lock = threading.Lock()
        self._services: dict[str, tuple[Document, DataService, dict[tuple[str, str], Script]]] = {}
        # By process too, since a forked child must neither use nor close its parent's connections.
        self._targets: dict[tuple[int, str], Target] = {}

    def plan(self, service_name: str, name: str) -> Plan:
        document = self._host.document("dataService", service_name)
        known = self._services.get(service_name)
        if known is None or known[0] is not document:
            known = self._services[service_name] = (document, DataService(**document.body), {})
        _, service, scripts = known
        endpoint = service.operations.get(name) or service.resources.get(name)
        if endpoint is None:
            nearest = suggestion(name, [*service.operations, *service.resources])
            raise NotFound(f"the data service {quoted(service_name)} has no operation {quoted(name)}{nearest}")
        if not service.active:
            raise Fault("serviceInactive", f"the data service {quoted(service_name)} is marked inactive")
        reached = service.reachable_from(endpoint.query)
        targets = {id: self._target(service_name, id, service) for id in {query.source for query in reached.values()}}
        queries = {}
        for id, query in reached.items():
            target = targets[query.source]
            key = (id, target.connections.dialect.name)
            try:
                if query.refusal:
                    raise InvalidInput(query.refusal)
                scripts[key] = scripts.get(key) or parse_query(query, target.connections.dialect.name)
            except InvalidInput as error:
                raise Fault("unusableQuery", f"the query {quoted(id)} {error}") from None
            queries[id] = PlannedQuery(query, scripts[key], target)
        return Plan(service_name, name, endpoint, queries)

    def close(self) -> None:
        for key in [key for key in self._targets if key[0] == os.getpid()]:
            self._targets.pop(key).connections.close()

    def _target(self, service_name: str, id: str, service: DataService) -> Target:
        name, source = f"{service_name}.{id}", service.sources[id]
        if replacement := self._host.find_document("dataSource", name):
            source = DataSource(**replacement.body)
        elif source.named:
            name, source = source.named, DataSource(**self._host.document("dataSource", source.named).body)
        with self._lock:
            known = self._targets.get((os.getpid(), name))
            if known and known.connections.source == source:
                return known
            target = self._targets[os.getpid(), name] = Target(
                ConnectionPool(name, source, self._host), Pruner(self._host)
            )
        if known:
            known.connections.close()
        return target
