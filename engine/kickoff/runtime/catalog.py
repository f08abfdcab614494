"""The stored definitions, each compiled once."""

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from kickoff.interpreter.definition import Process
from kickoff.languages.compilers import compile_document
from kickoff.model.action_values import FUNCTION_NAME
from kickoff.model.clock import Clock
from kickoff.model.definition import TIMER_KICKOFF, DefinitionKind, Document
from kickoff.model.errors import InvalidInput, NotFound, quoted, suggestion
from kickoff.model.inputs import MAX_NAME_LENGTH
from kickoff.runtime.installation import Installation
from kickoff.store import definitions, functions
from kickoff.store.database import Database

_CACHED = 2048
_NOUNS = {"dataService": "data service", "dataSource": "data source"}


class Deployed(NamedTuple):
    id: int
    process: Process

    @property
    def is_a_function(self) -> bool:
        """True if it stands for an enqueued function, rather than for something that was deployed."""
        return self.id < 0


def _function(kind: functions.FunctionKind, name: str) -> Deployed:
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidInput(f"the name {quoted(name)} has more than {MAX_NAME_LENGTH} characters")
    return Deployed(functions.id_of(kind, name), compile_document(Document("process", name, kind, {})))


class Catalog:
    def __init__(self, database: Database, clock: Clock, installation: Installation) -> None:
        self._database = database
        self.clock = clock
        self.installation = installation
        self.seen = 0
        """The id of the newest definition that it knows of."""
        self._newest: dict[tuple[str, str], int] = {}
        self.document = lru_cache(_CACHED)(self._read)
        self.version = lru_cache(_CACHED)(self._read_version)
        self.deployed = lru_cache(_CACHED)(lambda id: Deployed(id, compile_document(self.document(id))))
        self.function = lru_cache(_CACHED)(_function)

    @property
    def timer_kickoff(self) -> Deployed:
        """This release's version."""
        return self.deployed(self.installation.timer_kickoff)

    def newest(self, name: str) -> Deployed:
        return self.timer_kickoff if name == TIMER_KICKOFF else self.deployed(self.newest_id("process", name))

    def called(self, name: str) -> Deployed:
        """What a step means by a process: one that is deployed, or else a workflow by `module:function`."""
        if ":" in name and ("process", name) not in self._newest:
            if ("workflow", name) not in self._newest and FUNCTION_NAME.fullmatch(name):
                with suppress(NotFound):
                    return self.newest(name)
                self._newest["workflow", name] = 0
            if ("workflow", name) in self._newest:
                return self.function("workflow", name)
        return self.newest(name)

    def newest_like(self, name: str, id: int) -> Deployed:
        """What follows version `id` of a process: the newest, unless that is gone or takes another kind of input."""
        if name == TIMER_KICKOFF:
            return self.timer_kickoff
        own = self.deployed(id)
        if own.is_a_function:
            return own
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
                if (in_force := definitions.in_force(tx, kind, name)) is None:
                    known = [version.name for version in definitions.current(tx, kind)]
                    raise NotFound(f"there is no {_NOUNS.get(kind, kind)} {quoted(name)}{suggestion(name, known)}")
            newest[kind, name] = in_force.id
        return newest[kind, name]

    def refresh(self) -> None:
        with self._database.joining() as tx:
            self.notice(definitions.newest_id(tx))

    def notice(self, newest_id: int) -> None:
        if newest_id != self.seen:
            self.seen, self._newest = newest_id, {}

    def _read(self, id: int) -> Document:
        with self._database.joining() as tx:
            return definitions.document(tx, id)

    def _read_version(self, id: int) -> definitions.Version:
        with self._database.joining() as tx:
            return definitions.by_id(tx, [id])[id]
