"""What activities can ask of the engine."""

import secrets
import threading
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from kickoff.activities import ACTIVITIES, Performer
from kickoff.model.context import Context
from kickoff.model.definition import DefinitionKind, Document
from kickoff.model.errors import StoreError
from kickoff.runtime.catalog import Catalog
from kickoff.store import definitions, history, instances, marks
from kickoff.store.database import Database

_RETRY_SECONDS = 0.5


class ActivityHost:
    def __init__(self, database: Database, catalog: Catalog) -> None:
        self._database = database
        self._catalog = catalog
        self._performers: dict[str, Performer] = {}
        self._lock = threading.RLock()

    @property
    def installation(self) -> str:
        return self._catalog.installation.id

    def document(self, kind: DefinitionKind, name: str) -> Document:
        return self._catalog.document(self._catalog.newest_id(kind, name))

    def find_document(self, kind: DefinitionKind, name: str) -> Document | None:
        with self._database.reading() as tx:
            version = definitions.in_force(tx, kind, name)
        return self._catalog.document(version.id) if version else None

    @cached_property
    def key_file(self) -> Path:
        url = self._database.engine.url
        beside = Path(str(url.database)) if url.get_backend_name() == "sqlite" else Path("kickoff").absolute()
        return beside.with_suffix(".key")

    def activity(self, kind: str) -> Any:
        if kind not in self._performers:
            with self._lock:
                if kind not in self._performers:
                    self._performers[kind] = resolve_name(ACTIVITIES[kind].performer)(self)
        return self._performers[kind]

    def wrap(self, kind: str, wrapper: Callable[[Performer], Performer]) -> None:
        self._performers[kind] = wrapper(self.activity(kind))

    def mark_started(self, context: Context, step: str) -> bool:
        instance, token = context.instance, secrets.randbits(62)
        while True:
            try:
                return self._database.write(
                    lambda tx: marks.set_once(tx, (instance.chain, instance.generation), step, token)
                )
            except StoreError:
                context.sleep(_RETRY_SECONDS)
                context.raise_if_cancelled()

    def clear_mark(self, context: Context, step: str) -> None:
        self._database.write(lambda tx: marks.clear(tx, (context.instance.chain, context.instance.generation), step))

    def live_instances(self, ids: Collection[tuple[int, int]]) -> set[tuple[int, int]]:
        with self._database.reading() as tx:
            return {*instances.find_all(tx, ids), *history.faulted_among(tx, ids)}

    def close(self) -> None:
        while self._performers:
            self._performers.popitem()[1].close()
