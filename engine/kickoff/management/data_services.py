"""Calling data services directly, looking at them, and editing those that come from no file."""

import builtins
import logging
from collections.abc import Callable

from kickoff.dataservices.database_url import dialect_of, hosts_in
from kickoff.dataservices.describing import service_view, source_view
from kickoff.dataservices.model import DataService, DataSource
from kickoff.dataservices.running.operation import Operation
from kickoff.dataservices.running.passwords import Passwords
from kickoff.dataservices.views import ServiceView, SourceTest, SourceView
from kickoff.dataservices.yaml_reader import SourceInput, add_operation, check_nesting
from kickoff.management import changes
from kickoff.management.core import Core
from kickoff.management.deploying import record_version
from kickoff.model.clock import SECOND, Instant
from kickoff.model.context import Context
from kickoff.model.definition import DefinitionKind, Document
from kickoff.model.errors import Conflict, Fault, InvalidInput, NotFound, StoreError, quoted, within
from kickoff.model.identity import Identity
from kickoff.model.inputs import check_name
from kickoff.model.values import Json
from kickoff.runtime import new_instances
from kickoff.runtime.host import ActivityHost
from kickoff.store import definitions, instances
from kickoff.store.database import Transaction
from kickoff.timing.durations import parse_duration

log = logging.getLogger("kickoff")

DEFAULT_TIMEOUT = "PT5M"


class OperationFailed(Conflict):
    """The data source refused a statement, or could not be reached."""


class DataServices:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._host = ActivityHost(core.database, core.catalog)

    def close(self) -> None:
        """Close the connections to data sources."""
        self._host.close()

    # Calling

    def call(self, operation: str, parameters: Json = None, *, timeout: str = DEFAULT_TIMEOUT) -> Json:
        """Run `Service.Operation` now. A list of parameter sets is run in one transaction, and gives a list."""
        service, _, name = operation.strip().rpartition(".")
        if not service or not name:
            raise InvalidInput(f"{quoted(operation)} should be Service.Operation", "operation")
        return self.call_endpoint(service, name, parameters, timeout)

    def call_resource(self, service: str, method: str, path: str, parameters: Json = None) -> Json:
        """Run the resource that a method and a decoded path match. The path's values join the parameters."""
        found = DataService(**self._document(service).body).resource_at(method, path)
        if found is None:
            raise NotFound(f"{quoted(service)} has no resource {quoted(method.upper() + ' ' + path.strip('/'))}")
        route, values = found
        if values and not isinstance(parameters, dict | None):
            raise InvalidInput("expected a mapping of names to values", "parameters")
        return self.call_endpoint(service, route, {**(parameters or {}), **values} if values else parameters)

    def call_endpoint(self, service: str, name: str, parameters: Json, timeout: str = DEFAULT_TIMEOUT) -> Json:
        """Run an operation, or a resource by a name such as `GET employees/{number}`."""
        with within("timeout"):
            seconds = parse_duration(timeout).length / SECOND
        catalog = self._core.catalog
        catalog.refresh()
        context = Context(self._host, Identity(0, 0, service, self._core.clock.now()), 0, 1)
        try:
            result = self._operation.call_directly(service, name, parameters, context, seconds)
        except Fault as fault:
            raise OperationFailed(fault.message) from None

        def write(tx: Transaction, now: Instant) -> None:
            actions = [{**message, "name": service} for message in context.messages]
            instances.create(tx, [new_instances.for_action(catalog.timer_kickoff, action, now) for action in actions])
            changes.record(tx, now, "call", f"{service}.{name}")

        try:
            self._core.write(write)
        except StoreError as error:
            if context.messages:
                raise
            # An error would tell the caller that the call had failed, and have them make it twice.
            log.error("Missing from the audit log: the call of %s.%s: %s", service, name, error)
        return result

    # Looking

    def list(self) -> builtins.list[ServiceView]:
        return [*map(service_view, self._current("dataService"))]

    def get(self, name: str) -> ServiceView:
        return service_view(self._document(name))

    def definition(self, name: str) -> DataService | None:
        self._core.catalog.refresh()
        document = self._host.find_document("dataService", name)
        return DataService(**document.body) if document else None

    def sources(self) -> builtins.list[SourceView]:
        """The data sources that are defined on their own."""
        return [source_view(each.name, DataSource(**each.body), each.source) for each in self._current("dataSource")]

    # Editing

    def test_source(self, fields: object = None, *, name: str | None = None) -> SourceTest:
        """Connect as `save_source(name, fields)` would. Without fields, test the source of that name as it stands."""
        stored = self._host.find_document("dataSource", name) if name else None
        if fields is None and name:
            source = DataSource(**self._document(name, "dataSource").body)
        else:
            source = self._typed_source(fields, stored)
        self._core.write(lambda tx, now: changes.record(tx, now, "test source", name or ""))
        try:
            return SourceTest(ok=True, message=self._operation.describe(name or "being tested", source))
        except Fault as fault:
            return SourceTest(ok=False, message=fault.message)

    def save_source(self, name: str, fields: object) -> SourceView:
        """`fields` are those of `SourceInput`. With no password the last one is kept, and an empty one removes it."""
        name = check_name(name)
        source = self._typed_source(fields, self._host.find_document("dataSource", name))
        self._edit("save source", "dataSource", name, lambda tx, stored: source.document(name, None))
        return source_view(name, source, None)

    def save_operation(self, service: str, operation: str, fields: object) -> ServiceView:
        """`fields` are those of `OperationInput`, such as `sql` and `source`. The service is created if need be."""
        service, operation = _checked(service, "service"), _checked(operation, "operation")

        def change(tx: Transaction, stored: Document | None) -> Document:
            edited = DataService(**stored.body) if stored else DataService()
            _drop(edited, operation)
            add_operation(edited, operation, fields)
            check_nesting(edited)
            source = edited.queries[operation].source
            if not definitions.in_force(tx, "dataSource", source):
                raise InvalidInput(f"there is no data source {quoted(source)}", "source")
            return edited.document(service, None)

        self._edit("save operation", "dataService", service, change, operation)
        return self.get(service)

    def remove_operation(self, service: str, operation: str) -> None:
        """A service goes with its last operation."""

        def change(tx: Transaction, stored: Document | None) -> Document | None:
            edited = DataService(**stored.body) if stored else DataService()
            if operation not in edited.operations:
                raise NotFound(f"there is no operation {quoted(f'{service}.{operation}')}")
            _drop(edited, operation)
            check_nesting(edited)
            return edited.document(service, None) if edited.operations else None

        self._edit("remove operation", "dataService", service, change, operation)

    def remove_service(self, name: str) -> None:
        self._document(name)
        self._edit("remove service", "dataService", name, lambda tx, stored: None)

    def remove_source(self, name: str) -> None:
        self._document(name, "dataSource")
        for document in self._current("dataService"):
            if any(source.named == name for source in DataService(**document.body).sources.values()):
                raise Conflict(f"the data service {quoted(document.name)} still uses {quoted(name)}")
        self._edit("remove source", "dataSource", name, lambda tx, stored: None)

    @property
    def _operation(self) -> Operation:
        operation: Operation = self._host.activity("operation")
        return operation

    def _document(self, name: str, kind: DefinitionKind = "dataService") -> Document:
        self._core.catalog.refresh()
        return self._host.document(kind, name)

    def _current(self, kind: DefinitionKind) -> builtins.list[Document]:
        with self._core.database.reading() as tx:
            versions = definitions.current(tx, kind)
        return [self._core.catalog.document(version.id) for version in versions]

    def _typed_source(self, fields: object, stored: Document | None) -> DataSource:
        typed, before = SourceInput.parse(fields), DataSource(**stored.body) if stored else DataSource()
        source, password = typed.split()
        could_keep = typed.password is None and not source.password and dialect_of(source.url) != "sqlite"
        if password:
            source.sealed_password = Passwords(self._host).seal(password)
        elif could_keep and (before.password or before.sealed_password):
            if hosts_in(source.url or "") != hosts_in(before.url or ""):
                raise InvalidInput("type it again: a stored password is not sent to another host", "password")
            source.password, source.sealed_password = before.password, before.sealed_password
        return source

    def _edit(
        self,
        action: str,
        kind: DefinitionKind,
        name: str,
        change: Callable[[Transaction, Document | None], Document | None],
        operation: str | None = None,
    ) -> None:
        """Store what `change` makes of the newest version. None withdraws it."""

        def write(tx: Transaction, now: Instant) -> None:
            definitions.lock(tx)
            newest = definitions.in_force(tx, kind, name)
            if newest and newest.source:
                raise Conflict(f"{quoted(name)} comes from the file {newest.source}; change it there")
            if document := change(tx, definitions.document(tx, newest.id) if newest else None):
                has_changed = definitions.add(tx, document, now)
            elif has_changed := newest is not None:
                definitions.withdraw(tx, newest, now)
            if has_changed:
                record_version(tx, now, action, kind, name, operation)

        self._core.write(write)
        self._core.catalog.refresh()


def _checked(name: str, field: str) -> str:
    try:
        return check_name(name)
    except InvalidInput as error:
        raise InvalidInput(error.cause, field) from None


def _drop(service: DataService, operation: str) -> None:
    service.operations.pop(operation, None)
    service.queries.pop(operation, None)
    service.resources = {route: each for route, each in service.resources.items() if each.query != operation}
    service.sources = {query.source: service.sources[query.source] for query in service.queries.values()}
