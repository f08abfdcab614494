"""Requests that are committed, or rolled back, with a transaction of the caller's."""

import threading
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from typing import Any, ParamSpec, TypeVar, overload
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from kickoff.management import deferred, instance_detail, links, messages, schedules, starting
from kickoff.management.core import Core
from kickoff.management.handles import Handle
from kickoff.management.jobs import Batch, Jobs
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields, Json
from kickoff.model.views import InstanceDetail
from kickoff.store import functions
from kickoff.store.borrowed import Borrowed
from kickoff.store.database import Transaction
from kickoff.store.waking import WORK

P = ParamSpec("P")
R = TypeVar("R")

# SQLAlchemy's `Connection` tells of a commit only before it is made.
_COMMIT_TAKES = 0.01


class Borrower:
    """What an engine remembers of its callers' connections."""

    def __init__(self, core: Core, jobs: Jobs) -> None:
        self.core = core
        self.jobs = jobs
        self._checked: set[object] = set()
        self._watched: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()
        """True for those that have deferred a request."""

    def within(self, source: Any) -> "Within | AsyncWithin":
        if hasattr(source, "registry") and callable(source):  # a scoped session, such as Flask-SQLAlchemy's
            source = source()
        if hasattr(source, "run_sync"):
            return AsyncWithin(self, source)
        if hasattr(source, "vendor") or hasattr(source, "begin_nested"):
            return Within(self, source)
        kinds = "a Session or a Connection of SQLAlchemy's, or Django's connection"
        raise InvalidInput(f"within() takes {kinds}, not {type(source).__name__}")

    def transaction(self, source: Any) -> Transaction:
        if hasattr(source, "vendor"):
            connection, place = source, repr([source.settings_dict.get(it) for it in ("NAME", "HOST", "PORT")])
        else:
            connection = source if isinstance(source, sa.Connection) else source.connection()
            place = repr(connection.engine.url)
        borrowed = Borrowed(connection)
        if place not in self._checked:
            borrowed.require_same(self.core.database, self.core.catalog.installation.id)
            self._checked.add(place)
        return borrowed.transaction()

    def watch(self, source: Any, *, is_async: bool, has_deferred: bool) -> None:
        """Act on the commit. That only saves time: nodes also look for themselves."""
        if hasattr(source, "vendor"):
            source.on_commit(partial(self._committed, has_deferred))
            return
        is_connection = isinstance(source, sa.Connection)

        def committed(source: object) -> None:
            act = partial(self._committed, self._watched.pop(source, False))
            if is_connection or is_async:
                threading.Timer(_COMMIT_TAKES if is_connection else 0, act).start()
            else:
                act()

        if source not in self._watched:
            sa.event.listen(source, "commit" if is_connection else "after_commit", committed, once=True)
        self._watched[source] = has_deferred or self._watched.get(source, False)

    def _committed(self, has_deferred: bool) -> None:
        self.core.database.waking.ring([WORK])
        if has_deferred:
            deferred.try_to_carry_out(self.core)


class Within:
    """It writes on the caller's connection, and takes no lock that a node would wait for."""

    def __init__(self, borrower: Borrower, source: Any, *, is_async: bool = False) -> None:
        self._borrower = borrower
        self._core = borrower.core
        self._source = source
        self._is_async = is_async

    @property
    def messages(self) -> "Within":
        return self

    @overload
    def enqueue(
        self, function: Callable[P, Coroutine[Any, Any, R]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Handle[R]: ...
    @overload
    def enqueue(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Handle[R]: ...
    def enqueue(self, function: Any, /, *args: Any, **kwargs: Any) -> Handle[Any]:
        return self._enqueue(self._borrower.jobs.one(function, args, kwargs))[0]

    @overload
    def enqueue_many(
        self, function: Callable[..., Coroutine[Any, Any, R]], /, *iterables: Iterable[Any]
    ) -> list[Handle[R]]: ...
    @overload
    def enqueue_many(self, function: Callable[..., R], /, *iterables: Iterable[Any]) -> list[Handle[R]]: ...
    def enqueue_many(self, function: Any, /, *iterables: Iterable[Any]) -> list[Handle[Any]]:
        return self._enqueue(self._borrower.jobs.many(function, iterables))

    def start(
        self, process: str, input: Fields | None = None, *, name: str | None = None, key: str | None = None
    ) -> InstanceDetail:
        new = starting.start(self._core, process, {} if input is None else input, name, key, self._write)
        return instance_detail.describe_new(self._core, new)

    def schedule(self, name: str, /, **fields: Any) -> None:
        """One that exists, or has a pool, a named calendar, `after` or `dueBy`, is stored right after the commit."""
        checked = schedules.check_for(self._core, name, fields, self._core.now())
        if links.has_any(checked.resolved):
            with self._core.database.reading() as tx:
                links.require(tx, checked.resolved)
        if not self._write(lambda tx, now: schedules.create_if_new(self._core, tx, checked, now)):
            self._defer({"schedule": checked.name, "fields": checked.declared})

    def send(self, process: str, operation: str, message: Json = None, *, key: str | None = None) -> None:
        """The message is checked now, and sent right after the commit."""
        message = messages.checked(self._core, process, operation, message, key)
        self._defer({"process": process, "operation": operation, "message": message, "key": key})

    def _enqueue(self, batch: Batch) -> list[Handle[Any]]:
        if batch.joins_a_pool:  # a node sees to that, since it would wait for the pool's lock
            batch = batch._replace(new=[new._replace(wake_at=batch.now) for new in batch.new])

        def write(tx: Transaction, now: int) -> list[int]:
            if self._core.database.dialect.is_a_file:  # the caller may hold the one write lock
                functions.add(tx, batch.kind, batch.task.name, now)
            else:
                self._borrower.jobs.define(batch)
            return batch.store(tx)

        result = batch.task.signature.result
        return [
            Handle(self._core, chain, result, input)
            for chain, input in zip(self._write(write), batch.inputs, strict=True)
        ]

    def _defer(self, request: Fields) -> None:
        self._write(lambda tx, now: deferred.add(tx, request), is_deferred=True)

    def _write(self, work: Callable[[Transaction, int], R], *, is_deferred: bool = False) -> R:
        tx, now = self._borrower.transaction(self._source), self._core.now()
        if hasattr(self._source, "vendor") and not self._source.in_atomic_block:
            from django.db.transaction import atomic

            with atomic(using=self._source.alias):
                result = work(tx, now)
        else:
            result = work(tx, now)
        self._borrower.watch(self._source, is_async=self._is_async, has_deferred=is_deferred)
        return result


class AsyncWithin:
    """`Within` for SQLAlchemy's async sessions and connections. Each call is awaited."""

    def __init__(self, borrower: Borrower, source: Any) -> None:
        self._borrower = borrower
        self._source = source

    @property
    def messages(self) -> "AsyncWithin":
        return self

    @overload
    async def enqueue(
        self, function: Callable[P, Coroutine[Any, Any, R]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Handle[R]: ...
    @overload
    async def enqueue(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Handle[R]: ...
    async def enqueue(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await self._run(lambda within: within.enqueue(function, *args, **kwargs))

    async def enqueue_many(self, function: Callable[..., Any], /, *iterables: Iterable[Any]) -> list[Handle[Any]]:
        return await self._run(lambda within: within.enqueue_many(function, *iterables))

    async def start(
        self, process: str, input: Fields | None = None, *, name: str | None = None, key: str | None = None
    ) -> InstanceDetail:
        return await self._run(lambda within: within.start(process, input, name=name, key=key))

    async def schedule(self, name: str, /, **fields: Any) -> None:
        await self._run(lambda within: within.schedule(name, **fields))

    async def send(self, process: str, operation: str, message: Json = None, *, key: str | None = None) -> None:
        await self._run(lambda within: within.send(process, operation, message, key=key))

    async def _run(self, work: Callable[[Within], R]) -> R:
        result: R = await self._source.run_sync(lambda source: work(Within(self._borrower, source, is_async=True)))
        return result
