"""The activity `operation`, which also serves tasks and direct calls."""

import threading
import time

from kickoff.activities import Performer
from kickoff.dataservices.model import DataSource
from kickoff.dataservices.running.connections import ConnectionPool
from kickoff.dataservices.running.invocation import OUTAGE, Invocation
from kickoff.dataservices.running.service import Plan, Services
from kickoff.dataservices.running.session import Session
from kickoff.dataservices.running.work import Work
from kickoff.model.context import Context, Host, Unkept
from kickoff.model.errors import Fault, StoreError
from kickoff.model.identity import Identity
from kickoff.model.values import Fields, Json


class Operation(Performer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._services = Services(host)

    def perform(self, request: Fields, context: Context) -> Json | Unkept:
        service, _, operation = request["operation"].rpartition(".")
        return self._run(service, operation, request.get("input"), context)

    def invoke(self, service: str, operation: str, parameters: object, context: Context) -> Json:
        """Run it for a task, with one set of parameters or a batch. A write takes effect exactly once."""
        result = self._run(service, operation, parameters, context)
        if isinstance(result, Unkept):
            raise Fault("resultTooLarge", f"an earlier attempt made this write, whose result {result.cause}")
        return result

    def call_directly(self, service: str, operation: str, parameters: object, context: Context, seconds: float) -> Json:
        """Run it outside any run. Nothing tries it again, so it fails at once if the source is away."""
        work = Work(self._services.plan(service, operation), parameters, context)
        timer = threading.Timer(seconds, context.cancel, [Fault("timeout", f"it did not end within {seconds:g} s")])
        timer.start()
        try:
            return Invocation(work, context, is_durable=False).run()
        finally:
            timer.cancel()

    def describe(self, name: str, source: DataSource) -> str:
        """Connect to a source, and tell its server's name and version."""
        connections = ConnectionPool(name, source, self.host)
        try:
            with Session(connections, Context(self.host, Identity(0, 0, name, 0), 0, 1)) as session:
                return str(session.sql(connections.dialect.version).rows[0][0])
        finally:
            connections.close()

    def close(self) -> None:
        self._services.close()

    def _run(self, service: str, operation: str, parameters: object, context: Context) -> Json | Unkept:
        work = Work(self._plan_patiently(service, operation, context), parameters, context)
        return Invocation(work, context, is_durable=not context.is_apart).run()

    def _plan_patiently(self, service: str, operation: str, context: Context) -> Plan:
        """The definitions are in Kickoff's own database, whose outage is no reason to fault a run."""
        deadline = time.monotonic() + OUTAGE
        while True:
            try:
                return self._services.plan(service, operation)
            except StoreError:
                if time.monotonic() > deadline:
                    raise
                context.sleep(0.5)
                context.raise_if_cancelled()
