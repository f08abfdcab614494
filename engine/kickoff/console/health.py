"""/healthz and /readyz. They need no login, so they say no more than what is wrong."""

import threading
from contextlib import suppress

from flask import Flask
from werkzeug.exceptions import ServiceUnavailable

from kickoff.engine import Engine
from kickoff.model.errors import StoreError
from kickoff.runtime.node.node import Node
from kickoff.store import settings
from kickoff.store.database import Database

ENDPOINTS = ("healthz", "readyz")
PATIENCE_SECONDS = 2.0


class _Question(threading.Thread):
    def __init__(self, database: Database) -> None:
        super().__init__(name="kickoff-readyz", daemon=True)
        self._database = database
        self.was_answered = False

    def run(self) -> None:
        with suppress(StoreError), self._database.reading() as tx:
            settings.get(tx, settings.INSTALLATION)
            self.was_answered = True


class _Probe:
    """Asks on a thread, one at a time, so that a database that hangs holds up no request and piles up no threads."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._question = _Question(database)
        self._lock = threading.Lock()

    def is_answered(self) -> bool:
        with self._lock:
            if not self._question.is_alive():
                self._question = _Question(self._database)
                try:
                    self._question.start()
                except RuntimeError:
                    raise ServiceUnavailable("the node can start no further thread") from None
            question = self._question
        question.join(PATIENCE_SECONDS)
        return question.was_answered


def register(app: Flask, engine: Engine, node: Node | None) -> None:
    probe = _Probe(engine.core.database)

    @app.get("/healthz")
    def healthz() -> dict[str, str]:
        return {"status": "alive"}

    @app.get("/readyz")
    def readyz() -> dict[str, str]:
        if not probe.is_answered():
            raise ServiceUnavailable("the database does not answer")
        if node is not None and node.trouble is not None:
            raise ServiceUnavailable("the node is not scheduling" if node.is_running else "the node is stopping")
        return {"status": "ready"}
