"""What happens at a worker's start and around each run: the user's hooks, and care for Django's connections."""

import importlib
import inspect
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, nullcontext
from importlib.util import find_spec
from types import ModuleType

from kickoff.activities.task.folder_code import FolderCode
from kickoff.model.context import Context

DEFAULT_MODULE = "kickoff_hooks"


class Hooks:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._code: tuple[FolderCode, ...] | None = None
        self._around: Callable[[Context], AbstractContextManager[object]] | None = None

    @property
    def are_needed(self) -> bool:
        return self._around is not None or "django.db" in sys.modules

    def load(self) -> None:
        """Once, and again when a served folder's Python has changed. If it fails, the next run tries again."""
        if self._code == FolderCode.installed:
            return
        with self._lock:
            if self._code != (code := FolderCode.installed):
                module = _hooks_module()
                if started := getattr(module, "worker_started", None):
                    started()
                around = getattr(module, "around_run", None)
                self._around = contextmanager(around) if inspect.isgeneratorfunction(around) else around
                self._code = code

    @contextmanager
    def around(self, context: Context) -> Iterator[None]:
        _refresh_django_connections()
        try:
            with self._around(context) if self._around else nullcontext():
                yield
        finally:
            _refresh_django_connections()

    @asynccontextmanager
    async def around_async(self, context: Context) -> AsyncIterator[None]:
        async with _django_thread():
            with self._around(context) if self._around else nullcontext():
                yield


def set_up_django() -> None:
    """As `manage.py` does. An application that embeds a node has done so itself."""
    if "DJANGO_SETTINGS_MODULE" in os.environ and find_spec("django"):
        importlib.import_module("django").setup()


def _hooks_module() -> ModuleType | None:
    name = os.environ.get("KICKOFF_HOOKS")
    return importlib.import_module(name or DEFAULT_MODULE) if name or find_spec(DEFAULT_MODULE) else None


def _uses_django() -> bool:
    return hasattr(sys.modules.get("django.db"), "close_old_connections") and bool(
        sys.modules["django.conf"].settings.configured
    )


def _refresh_django_connections() -> None:
    """What Django does at the start and the end of a request."""
    if _uses_django():
        sys.modules["django.db"].reset_queries()
        sys.modules["django.db"].close_old_connections()


@asynccontextmanager
async def _django_thread() -> AsyncIterator[None]:
    """As an async view does, a run gets a thread of its own for its queries, and so connections of its own."""
    if not _uses_django():
        yield
        return
    sync = importlib.import_module("asgiref.sync")
    async with sync.ThreadSensitiveContext():
        try:
            yield
        finally:
            await sync.sync_to_async(sys.modules["django.db"].connections.close_all)()
