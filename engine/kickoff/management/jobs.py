"""Enqueueing functions and workflows. Each call is an instance, with no schedule."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from kickoff.interpreter.interpreter import create
from kickoff.interpreter.state import OPTIONS
from kickoff.languages.python.functions import Task, Workflow, as_task
from kickoff.languages.python.loop import DeterministicLoop, not_durable
from kickoff.languages.python.process import compile_job, compile_workflow
from kickoff.management import pools
from kickoff.management.core import Core
from kickoff.management.handles import Handle
from kickoff.management.keys import Once
from kickoff.model import tracing
from kickoff.model.clock import Instant
from kickoff.model.errors import InvalidInput, within
from kickoff.model.identity import Identity, Lineage, random_root
from kickoff.model.pool import takes_a_turn
from kickoff.model.values import Fields, dumps
from kickoff.runtime.pools import lines
from kickoff.store import functions, instances
from kickoff.store.claims import JOINS_A_POOL
from kickoff.store.database import Transaction
from kickoff.store.functions import FunctionKind
from kickoff.store.moves import Created
from kickoff.store.waking import DUE_IN, WORK

_BATCH = 5000


class Batch(NamedTuple):
    """Calls of one function that have been checked, and can be stored."""

    task: Task[..., Any]
    inputs: list[Fields]
    new: list[Created]
    now: Instant

    @property
    def kind(self) -> FunctionKind:
        return _kind(self.task)

    def store(self, tx: Transaction) -> list[int]:
        """Returns their chains."""
        tx.ring(WORK if self.task.delay or not self.new else DUE_IN.get(self.new[0].lane, WORK))
        if (key := self.task.job.key) is None:
            starts = range(0, len(self.new), _BATCH)
            return [id for start in starts for id in self._create(tx, self.new[start : start + _BATCH])]
        once = Once.of("start", key, [self.task.name, self.inputs[0]])
        if earlier := once.earlier(tx, self.now):
            return [earlier.chain]
        [chain] = self._create(tx, self.new)
        once.done(tx, chain)
        return [chain]

    @property
    def joins_a_pool(self) -> bool:
        """Whether they stand in line from the start."""
        return bool(self.new) and self.new[0].wake_at is None

    def _create(self, tx: Transaction, new: list[Created]) -> list[int]:
        ids = instances.create(tx, new)
        if self.joins_a_pool:
            lines.join_at_once(tx, ids, "task", self.task.fields, self.now)
        return ids


class Jobs:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._defined: set[int] = set()
        self._pools: set[str] = set()

    def one(self, function: object, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Batch:
        task = as_task(function)
        return self.prepare(task, [task.input(args, kwargs)])

    def many(self, function: object, iterables: Sequence[Iterable[Any]]) -> Batch:
        task = as_task(function)
        columns = [[*iterable] if hasattr(iterable, "__len__") else iterable for iterable in iterables]
        if task.job.key is not None:
            raise InvalidInput("stands for one job, so enqueue_many() cannot take it", "key")
        if not columns:
            raise InvalidInput("enqueue_many() needs an iterable for each parameter, as map() does")
        if len(sizes := {len(column) for column in columns if isinstance(column, list)}) > 1:
            raise InvalidInput(f"the iterables differ in length: {min(sizes):,} and {max(sizes):,}")
        inputs: list[Fields] = []
        try:
            for args in zip(*columns, strict=False):  # one may be endless, as `repeat()` is
                inputs.append(task.input(args, {}))
        except InvalidInput as error:
            raise InvalidInput(f"{error.cause} (in item {len(inputs)})", *error.path) from None
        return self.prepare(task, inputs)

    def prepare(self, task: Task[..., Any], inputs: list[Fields]) -> Batch:
        if isinstance(loop := asyncio._get_running_loop(), DeterministicLoop):
            loop.fail(not_durable("enqueue()"))
        now, kind, options = self._core.now(), _kind(task), task.fields
        if kind == "workflow" and options.get("retries"):
            cause = "is for a workflow that is called as a step; give it to this one's own steps"
            raise InvalidInput(cause, task.name, "retries")
        if "pool" in options and options["pool"] not in self._pools:
            with self._core.database.reading() as tx, within("pool"):
                pools.require(tx, [options["pool"]])
            self._pools.add(options["pool"])
        wake_at: Instant | None = now + task.delay
        deployed = self._core.catalog.function(kind, task.name)
        lane: str = "task" if kind == "job" else kind
        if takes_a_turn(options):
            wake_at, lane = wake_at if task.job.delay else None, JOINS_A_POOL
        whole = [{**input, OPTIONS: options} for input in inputs] if options else inputs
        group, name = task.job.group, task.name
        states = _first_states(kind, whole, Lineage(random_root(), group=group, trace=tracing.of_caller()))
        return Batch(task, inputs, [Created(name, deployed.id, it, wake_at, lane, group=group) for it in states], now)

    def define(self, batch: Batch) -> None:
        """Store the definition that a function's instances refer to, the first time that it is used anywhere."""
        if batch.new and (id := batch.new[0].definition) not in self._defined:
            with self._core.database.reading() as tx:
                exists = functions.exists(tx, id)
            if not exists:
                self._core.database.write(lambda tx: functions.add(tx, batch.kind, batch.task.name, batch.now))
            self._defined.add(id)

    def enqueue(self, batch: Batch) -> list[Handle[Any]]:
        database, result = self._core.database, batch.task.signature.result
        self.define(batch)
        is_one_statement = len(batch.new) == 1 and not (
            batch.task.job.key or batch.task.job.group or batch.joins_a_pool
        )
        chains = database.write_alone(batch.store) if is_one_statement else database.write(batch.store)
        return [Handle(self._core, chain, result) for chain in chains]


def _first_states(kind: FunctionKind, inputs: list[Fields], lineage: Lineage) -> list[str]:
    """No step of a function is taken before a node has it, so they differ only in their input and their root."""
    blank, (root, *rest) = _blank_state(kind), lineage
    return [dumps({**blank, "input": it, "lineage": (f"{root}.{n}", *rest)}) for n, it in enumerate(inputs)]


@cache
def _blank_state(kind: FunctionKind) -> Fields:
    process = (compile_workflow if kind == "workflow" else compile_job)("", {})
    return create(process, {}, Identity(0, 0, "", 0), 0).dump()


def _kind(task: Task[..., Any]) -> FunctionKind:
    return "workflow" if isinstance(task, Workflow) else "job"
