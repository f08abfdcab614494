"""A job or a workflow as its caller has it: something to wait for, send to, or end."""

import asyncio
import math
import sys
import time
from collections.abc import Generator
from contextlib import suppress
from operator import attrgetter
from typing import Any, Generic, TypeVar

from kickoff.activities.task.signature import Annotation, signature_of
from kickoff.interpreter.packing import unpack
from kickoff.interpreter.signals import RESULT_NOT_KEPT, stopped
from kickoff.interpreter.stored import StoredInstance
from kickoff.languages.python.records import HANDED_ON
from kickoff.management import control, views
from kickoff.management.core import Core, find_named, parse_id
from kickoff.management.messages import Messages, Receipt
from kickoff.model.errors import Fault, InvalidInput, NotFound, within
from kickoff.model.secrets import masked
from kickoff.model.values import Fields, Json, readable
from kickoff.model.views import InstanceStatus
from kickoff.store import history, instances, large_values, schedules
from kickoff.store.history import Record
from kickoff.store.instances import Instance
from kickoff.store.waking import end_of

R_co = TypeVar("R_co", covariant=True)

_POLL = 0.25


class Handle(Generic[R_co]):
    """It follows a workflow through `reinstantiate`, to its last instance."""

    __slots__ = ("_chain", "_core", "_generation", "_result", "_uncommitted")

    def __init__(self, core: Core, chain: int, result: Annotation | None, uncommitted: Fields | None = None) -> None:
        """`uncommitted` is the input of a job that its caller's transaction may yet take back."""
        self._core = core
        self._chain = chain
        self._generation = 1
        self._result = result
        self._uncommitted = uncommitted

    @classmethod
    def of(cls, core: Core, name_or_id: str) -> "Handle[Any]":
        if (id := parse_id(name_or_id)) is None:
            with core.database.reading() as tx:
                named = find_named(tx, name_or_id)
            id = named.id, named.generation
        handle = cls(core, id[0], None)
        handle._generation = id[1]
        handle._find()
        return handle

    def __repr__(self) -> str:
        return f"<Handle {self.id}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def id(self) -> str:
        return f"{self._chain}.{self._generation}"

    @property
    def status(self) -> InstanceStatus:
        found = self._find()
        return views.instance_status(found) if isinstance(found, Instance) else found.outcome

    def result(self, timeout: float | None = None) -> R_co:
        """Wait for its end. Raises its `Fault`, or `TimeoutError` after `timeout` seconds, when it still goes on."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        found = self._core.database.waking.wait_for(end_of(self._chain), self._ended, deadline) or self._find()
        if isinstance(found, Instance):
            standing = ": ".join(filter(None, (views.instance_status(found), found.reason)))
            raise TimeoutError(f"{self.id} has not ended after {timeout:g} seconds; it is {standing}")
        return self._read(found)

    def __await__(self) -> Generator[Any, None, R_co]:
        return self._wait().__await__()

    def send(self, name: str, message: Json = None, *, key: str | None = None) -> Receipt:
        """Send a message that only this instance can take. It is kept until the instance waits for it."""
        self._require_committed()
        return Messages(self._core).send_to(self.id, name, message, key=key)

    def stop(self) -> None:
        """Cancel it, and let its `finally` blocks or handlers run."""
        found = self._find()
        control.stop(self._core, f"{found.chain}.{found.generation}")

    def abort(self) -> None:
        """End it at once, with no further step."""
        self._require_committed()
        control.abort(self._core, self.id)

    async def _wait(self) -> R_co:
        loop, rung = asyncio.get_running_loop(), asyncio.Event()

        def ring() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(rung.set)

        with self._core.database.waking.listening(end_of(self._chain), ring):
            while (record := await asyncio.to_thread(self._ended)) is None:
                with suppress(TimeoutError):
                    await asyncio.wait_for(rung.wait(), _POLL)
                rung.clear()
        return await asyncio.to_thread(self._read, record)

    def _ended(self) -> Record | None:
        return found if isinstance(found := self._find(), Record) else None

    def _require_committed(self) -> None:
        if self._uncommitted is not None:
            self._find()

    def _find(self) -> Instance | Record:
        if self._uncommitted is not None:
            # SQLite gives the id of a job that was rolled back to the next one.
            first = self._look(self._generation)
            if first is None or self._stored(first).arguments != self._uncommitted:
                raise NotFound(f"there is no job {self.id}: its transaction is not committed yet, or was rolled back")
            self._uncommitted = None
        found, generation = self._look(self._generation), self._generation
        while found is None or _has_handed_on(found):
            with self._core.database.reading() as tx:
                # A name may since have been given to an instance that has nothing to do with this one.
                is_named = schedules.get(tx, self._chain) is not None
                last = None if is_named else instances.current(tx, self._chain) or history.last_of(tx, self._chain)
            generation += 1
            following = self._look(generation) if is_named and found else last
            if following is None or following.generation < generation:
                raise NotFound(f"there is no instance {self.id}")
            found, generation = following, following.generation
        return found

    def _look(self, generation: int) -> Instance | Record | None:
        id = self._chain, generation
        with self._core.database.reading() as tx:
            # The last look also finds one that has ended in between.
            return history.own_record(tx, *id) or instances.find(tx, id) or history.of_instance(tx, *id)

    def _stored(self, found: Instance | Record) -> StoredInstance:
        document = readable(found.state if isinstance(found, Instance) else found.detail)
        if "apart" in document:
            with self._core.database.reading() as tx:
                unpack(document, lambda names: large_values.read(tx, (found.chain, found.generation), names))
        return StoredInstance(document)

    def _read(self, record: Record) -> R_co:
        stored, process = self._stored(record), self._core.catalog.deployed(record.definition).process
        if record.outcome != "completed":
            raise Fault.load(masked(stored.fault, stored.secrets)) if stored.fault else stopped(record.reason or "")
        is_one_call = process.is_job or process.is_schedule
        if is_one_call and (cause := stored.last_call.get("unkept")):
            raise Fault(RESULT_NOT_KEPT, masked(cause, stored.secrets))
        value: R_co = stored.result()[0] if is_one_call else stored.output
        if (annotation := self._result or _result_of(process.function or process.name)) is None:
            return value
        try:
            with within("result"):
                return annotation.read(value)  # type: ignore[no-any-return]
        except InvalidInput as error:
            raise Fault("invalidResult", f"{self.id} gave what does not fit its annotation: {error}") from None


def _has_handed_on(found: Instance | Record) -> bool:
    return isinstance(found, Record) and HANDED_ON in readable(found.detail).get("variables", ())


def _result_of(function: str) -> Annotation | None:
    """If this program has imported the function."""
    module, _, name = function.partition(":")
    with suppress(KeyError, AttributeError, TypeError):
        return signature_of(attrgetter(name)(sys.modules[module])).result
    return None
