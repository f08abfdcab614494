"""The stored definitions, each compiled once."""

from functools import lru_cache
from typing import NamedTuple

from kickoff.interpreter.definition import Process
from kickoff.languages.compilers import compile_document
from kickoff.model.clock import Clock
from kickoff.model.definition import TIMER_KICKOFF, DefinitionKind, Document
from kickoff.model.errors import InvalidInput, NotFound, quoted, suggestion
from kickoff.runtime.installation import Installation
from kickoff.store import definitions
from kickoff.store.database import Database

_CACHED = 2048
_NOUNS = {"process": "process", "dataService": "data service", "dataSource": "data source"}


class Deployed(NamedTuple):
    id: int
    process: Process


class Catalog:
    def __init__(self, database: Database, clock: Clock, installation: Installation) -> None:
        self._database = database
        self.clock = clock
        self.installation = installation
        self._seen = 0
        self._newest: dict[tuple[str, str], int] = {}
        self.document = lru_cache(_CACHED)(self._read)
        self.version = lru_cache(_CACHED)(self._read_version)
        self.deployed = lru_cache(_CACHED)(lambda id: Deployed(id, compile_document(self.document(id))))

    @property
    def timer_kickoff(self) -> Deployed:
        """This release's version."""
        return self.deployed(self.installation.timer_kickoff)

    def newest(self, name: str) -> Deployed:
        return self.timer_kickoff if name == TIMER_KICKOFF else self.deployed(self.newest_id("process", name))

    def newest_like(self, name: str, id: int) -> Deployed:
        """What follows version `id` of a process: the newest, unless that is gone or takes another kind of input."""
        if name == TIMER_KICKOFF:
            return self.timer_kickoff
        own = self.deployed(id)
        try:
            newest = self.newest(name)
        except (NotFound, InvalidInput):
            return own
        return newest if newest.process.is_schedule == own.process.is_schedule else own

    def newest_id(self, kind: DefinitionKind, name: str) -> int:
        """As of the last `refresh` or `notice`."""
        newest = self._newest
        if (kind, name) not in newest:
            with self._database.joining() as tx:
                versions = definitions.versions(tx, kind, name, 1) if name.isprintable() else []
                if not versions or versions[0].digest is None:
                    known = [version.name for version in definitions.current(tx, kind)]
                    raise NotFound(f"there is no {_NOUNS[kind]} {quoted(name)}{suggestion(name, known)}")
            newest[kind, name] = versions[0].id
        return newest[kind, name]

    def refresh(self) -> None:
        with self._database.joining() as tx:
            self.notice(definitions.newest_id(tx))

    def notice(self, newest_id: int) -> None:
        if newest_id != self._seen:
            self._seen, self._newest = newest_id, {}

    def _read(self, id: int) -> Document:
        with self._database.joining() as tx:
            return definitions.document(tx, id)

    def _read_version(self, id: int) -> definitions.Version:
        with self._database.joining() as tx:
            return definitions.by_id(tx, [id])[id]
