"""What activities can ask of the engine."""

import secrets
import threading
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from kickoff.activities import ACTIVITIES, Performer
from kickoff.model.context import Context
from kickoff.model.definition import DefinitionKind, Document
from kickoff.model.errors import StoreError
from kickoff.runtime.catalog import Catalog
from kickoff.store import marks, settings
from kickoff.store.database import Database

_RETRY_SECONDS = 0.5


class ActivityHost:
    def __init__(self, database: Database, catalog: Catalog) -> None:
        self._database = database
        self._catalog = catalog
        self._performers: dict[str, Performer] = {}
        self._lock = threading.RLock()

    @cached_property
    def installation(self) -> str:
        with self._database.reading() as tx:
            return str(settings.get(tx, settings.INSTALLATION))

    def document(self, kind: DefinitionKind, name: str) -> Document:
        return self._catalog.document(self._catalog.newest_id(kind, name))

    def activity(self, kind: str) -> Any:
        if kind not in self._performers:
            with self._lock:
                if kind not in self._performers:
                    self._performers[kind] = resolve_name(ACTIVITIES[kind].performer)(self)
        return self._performers[kind]

    def mark_started(self, context: Context, step: str) -> bool:
        instance, token = context.instance, secrets.randbits(62)
        while True:
            try:
                return self._database.write(
                    lambda tx: marks.set_once(tx, instance.chain, instance.generation, step, token)
                )
            except StoreError:
                context.sleep(_RETRY_SECONDS)
                context.raise_if_cancelled()

    def close(self) -> None:
        while self._performers:
            self._performers.popitem()[1].close()
