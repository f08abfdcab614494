"""The one front through which Python code, the command line and the console do everything."""

from collections.abc import Callable, Collection, Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, overload

from kickoff.management import control, deploying, instance_detail, logs, manual_runs, queries, schedules, starting
from kickoff.management.calendars import calendar_document
from kickoff.management.core import Core
from kickoff.management.pools import Pools, pool_document
from kickoff.management.queries import DEFAULT_LIMIT, Moment, Window
from kickoff.management.schedules import Change
from kickoff.model.access import ChangeView
from kickoff.model.clock import Clock, to_datetime
from kickoff.model.definition import Document
from kickoff.model.inputs import check_name
from kickoff.model.pool import PoolDetail
from kickoff.model.repair import Migration
from kickoff.model.values import Fields, storable
from kickoff.model.views import HistoryItem, InstanceDetail, InstanceView, LogLine, Page, ScheduleView, Sort, StepView
from kickoff.runtime.node.node import DEFAULT_DRAIN, DEFAULT_WORKERS, Node
from kickoff.store.database import DEFAULT_URL

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession, async_scoped_session

    from kickoff.management.access import Access
    from kickoff.management.data_services import DataServices
    from kickoff.management.definitions import Definitions
    from kickoff.management.handles import Handle
    from kickoff.management.insight import Insight
    from kickoff.management.jobs import Jobs
    from kickoff.management.maintenance import Maintenance
    from kickoff.management.messages import Messages
    from kickoff.management.repair.repairs import Repairs
    from kickoff.management.within import AsyncWithin, Borrower, Within

P = ParamSpec("P")
R = TypeVar("R")

# The modules of `management` whose `add_housekeeping` gives a new node its housekeeping.
_HOUSEKEEPING = ("access", "deadlines", "deferred", "due_times", "insight", "maintenance", "messages", "missing_code")


class Engine:
    """Opens a database and brings its tables up to date. It starts no thread, and any thread may use it."""

    def __init__(self, url: str = DEFAULT_URL, *, clock: Clock | None = None, create: bool = True) -> None:
        self.core = Core(url, clock or Clock(), create)
        self.pools = Pools(self.core)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Drain this engine's nodes and close its connections."""
        while self.core.nodes:
            self.core.nodes.pop().stop()
        if "data_services" in vars(self):
            self.data_services.close()
        self.core.database.close()

    def now(self) -> datetime:
        return to_datetime(self.core.now())

    # Schedules and processes

    def schedule(self, name: str, /, **fields: Any) -> ScheduleView:
        """Create a schedule, or replace its fields. If they are unchanged, nothing changes, unless it was aborted."""
        return schedules.apply_one(self.core, name, fields)[1]

    def put_schedule(self, name: str, fields: object) -> tuple[Change, ScheduleView]:
        """Like `schedule`, for fields from outside. It also says what it did."""
        return schedules.apply_one(self.core, name, fields)

    def schedule_all(self, schedules_by_name: Mapping[str, Fields]) -> dict[str, Change]:
        """Like `schedule`, for many at once. If any is refused, none is stored."""
        return schedules.apply_all(self.core, schedules_by_name)

    def edit(self, name: str, /, **changes: Any) -> ScheduleView:
        """Change some of a schedule's fields. None removes one."""
        return schedules.edit(self.core, name, changes)

    def revert(self, name: str) -> ScheduleView:
        """Give a schedule that was edited the fields of its file again."""
        return schedules.revert(self.core, name)

    def define(self, name: str, process: Fields) -> None:
        """Deploy a process that is written as it would be in YAML."""
        document = Document("process", name, "yaml", storable(process))
        deploying.check_document(document)
        deploying.store_documents(self.core, [document])

    def pool(self, name: str, /, **fields: Any) -> PoolDetail:
        """Define a pool, or change its limits while it works."""
        deploying.store_documents(self.core, [pool_document(check_name(name), fields)])
        return self.pools.get(name)

    def calendar(self, name: str, /, **fields: Any) -> None:
        """Define a calendar, or change it, which moves the pending slots of the schedules that use it."""
        deploying.store_documents(self.core, [calendar_document(check_name(name), fields)])

    def start(
        self, process: str, input: Fields | None = None, *, name: str | None = None, key: str | None = None
    ) -> InstanceDetail:
        """Start an instance. A name that is live is refused. A `key` that has started one gives that one again."""
        new = starting.start(self.core, process, {} if input is None else input, name, key)
        return instance_detail.describe_new(self.core, new)

    def abort(self, name_or_id: str) -> None:
        """End a chain, by its name or the id of any of its instances. Once this returns it takes no further step."""
        control.abort(self.core, name_or_id)

    def stop(self, name_or_id: str) -> None:
        """Stop what is running now. A schedule goes on with its next slot."""
        control.stop(self.core, name_or_id)

    def pause(self, name: str, reason: str | None = None) -> ScheduleView:
        control.pause_named(self.core, name, reason)
        return self.get_schedule(name)

    def resume(self, name_or_id: str, **mends: Any) -> None:
        """Let a faulted or blocked instance go on at its failed step, or a paused schedule at its next slot.

        An instance may first be mended, with `newest`, `set`, `skip`, `result`, `step` and `force`.
        """
        self.repairs.resume(name_or_id, **mends)

    def migrate(self, process: str, *, dry_run: bool = False) -> Migration:
        """Move a process's live instances to its newest version. Those that cannot move are left, with the reason."""
        return self.repairs.migrate(process, dry_run=dry_run)

    def delete_schedule(self, name: str) -> str | None:
        """End a schedule and free its name. Its history stays until it is pruned. Returns its file, if it has one."""
        return control.delete_schedule(self.core, name)

    def run(self, name: str) -> InstanceDetail:
        """Run a schedule's activity now, beside its slots."""
        return self.instance(manual_runs.run_now(self.core, name))

    def retry(self, name_or_id: str) -> InstanceDetail:
        """Start an ended instance anew, with its input and slot. By name: a schedule's latest unrepaired slot."""
        return self.instance(self.repairs.retry(name_or_id))

    def backfill_slots(self, name: str, start: str | datetime, end: str | datetime) -> list[datetime]:
        """The slots that `backfill` would run."""
        return [*map(to_datetime, manual_runs.backfill_slots(self.core, name, str(start), str(end)))]

    def backfill(self, name: str, start: str | datetime, end: str | datetime) -> list[str]:
        """Run every past slot from `start` to `end`, in order. Returns the instances' ids."""
        return manual_runs.backfill(self.core, name, str(start), str(end))

    # Reading

    def get_schedule(self, name: str) -> ScheduleView:
        return queries.schedule(self.core, name)

    def schedules(
        self,
        *,
        status: str | None = None,
        group: str | None = None,
        search: str | None = None,
        limit: int = DEFAULT_LIMIT,
        cursor: str | None = None,
        sort: Sort = "newest",
        counted: bool = False,
    ) -> Page[ScheduleView]:
        """With `counted`, this and the other lists give their `total`."""
        return queries.schedules(self.core, status, group, search, Window(limit, cursor, sort, counted))

    def pending_runs(self, name: str, *, limit: int = DEFAULT_LIMIT, cursor: str | None = None) -> Page[InstanceView]:
        """A schedule's concurrent and hand-started runs that are under way or queued, oldest first."""
        return queries.pending_runs(self.core, name, limit, cursor)

    def instance(self, name_or_id: str) -> InstanceDetail:
        return instance_detail.instance(self.core, name_or_id)

    def steps(self, name_or_id: str, *, limit: int = DEFAULT_LIMIT, cursor: str | None = None) -> Page[StepView]:
        """An instance's calls, waits and receives: those that have ended, oldest first, and then the open ones."""
        return instance_detail.steps(self.core, name_or_id, limit, cursor)

    def logs(
        self, name_or_id: str, *, limit: int = DEFAULT_LIMIT, cursor: str | None = None, last: bool = False
    ) -> Page[LogLine]:
        """What an instance, or all of a name's runs, logged and printed, oldest first; with `last`, the last lines."""
        return logs.lines(self.core, name_or_id, limit, cursor, last)

    def changes(
        self,
        name_or_id: str,
        *,
        since: Moment = None,
        until: Moment = None,
        limit: int = DEFAULT_LIMIT,
        cursor: str | None = None,
    ) -> Page[ChangeView]:
        """Who changed a schedule or an instance, from what to what, newest first."""
        return queries.changes(
            self.core, name_or_id, Window(limit, cursor), queries.read_period(self.core, since, until)
        )

    def instances(
        self,
        *,
        status: str | None = None,
        process: str | None = None,
        limit: int = DEFAULT_LIMIT,
        cursor: str | None = None,
        sort: Sort = "newest",
        counted: bool = False,
    ) -> Page[InstanceView]:
        """Live instances; with the status `completed`, `faulted` or `aborted`, those that ended so."""
        return queries.instances(self.core, status, process, Window(limit, cursor, sort, counted))

    def history(
        self,
        name_or_id: str | None = None,
        *,
        outcome: str | None = None,
        process: str | None = None,
        since: Moment = None,
        until: Moment = None,
        limit: int = DEFAULT_LIMIT,
        cursor: str | None = None,
        sort: Sort = "newest",
        counted: bool = False,
    ) -> Page[HistoryItem]:
        """What a chain, or every chain, has run and skipped. `since` and `until` bound the time of its end."""
        period, window = queries.read_period(self.core, since, until), Window(limit, cursor, sort, counted)
        return queries.history(self.core, name_or_id, outcome, process, period, window)

    # Jobs and workflows in Python

    @overload
    def enqueue(
        self, function: Callable[P, Coroutine[Any, Any, R]], /, *args: P.args, **kwargs: P.kwargs
    ) -> "Handle[R]": ...
    @overload
    def enqueue(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> "Handle[R]": ...
    def enqueue(self, function: Any, /, *args: Any, **kwargs: Any) -> "Handle[Any]":
        """Have a node run a function or a workflow, once. Options go through `task(function).using()`."""
        return self._jobs.enqueue(self._jobs.one(function, args, kwargs))[0]

    @overload
    def enqueue_many(
        self, function: Callable[..., Coroutine[Any, Any, R]], /, *iterables: Iterable[Any]
    ) -> "list[Handle[R]]": ...
    @overload
    def enqueue_many(self, function: Callable[..., R], /, *iterables: Iterable[Any]) -> "list[Handle[R]]": ...
    def enqueue_many(self, function: Any, /, *iterables: Iterable[Any]) -> "list[Handle[Any]]":
        """Enqueue the calls that `map` would make. If any is refused, none is stored."""
        return self._jobs.enqueue(self._jobs.many(function, iterables))

    def handle(self, name_or_id: str) -> "Handle[Any]":
        """The handle of any instance."""
        from kickoff.management.handles import Handle

        return Handle.of(self.core, name_or_id)

    @overload
    def within(self, transaction: "AsyncSession | AsyncConnection | async_scoped_session[Any]") -> "AsyncWithin": ...  # type: ignore[overload-overlap]
    @overload
    def within(self, transaction: object) -> "Within": ...
    def within(self, transaction: object) -> "Within | AsyncWithin":
        """Enqueue, start, schedule and send in a transaction of SQLAlchemy's or Django's, to the same database."""
        return self._borrower.within(transaction)

    @cached_property
    def _jobs(self) -> "Jobs":
        from kickoff.management.jobs import Jobs

        return Jobs(self.core)

    @cached_property
    def _borrower(self) -> "Borrower":
        from kickoff.management.within import Borrower

        return Borrower(self.core, self._jobs)

    # Running

    def make_node(
        self, name: str | None = None, *, workers: int = DEFAULT_WORKERS, pools: Collection[str] = ()
    ) -> Node:
        """A node that has not been started, and can be turned by hand. With `pools`, it takes only their calls."""
        node = Node(self.core.database, self.core.catalog, self.core.clock, name, workers, pools)
        for module in _HOUSEKEEPING:
            resolve_name(f"kickoff.management.{module}:add_housekeeping")(self.core, node)
        self.core.nodes = [*(other for other in self.core.nodes if other.is_running), node]
        return node

    def start_node(
        self, name: str | None = None, *, workers: int = DEFAULT_WORKERS, pools: Collection[str] = ()
    ) -> Node:
        """Run a node in background threads until its `stop`. After a fork, call this in the child."""
        node = self.make_node(name, workers=workers, pools=pools)
        node.start()
        return node

    @contextmanager
    def running(
        self, name: str | None = None, *, workers: int = DEFAULT_WORKERS, drain: float = DEFAULT_DRAIN
    ) -> Iterator[Node]:
        """Run a node for the length of a block. Leaving it waits up to `drain` seconds for runs to end."""
        node = self.start_node(name, workers=workers)
        try:
            yield node
        finally:
            node.stop(drain)

    # Further subjects. Each is imported on first use, to keep short commands quick.

    @cached_property
    def definitions(self) -> "Definitions":
        from kickoff.management.definitions import Definitions

        return Definitions(self.core)

    @cached_property
    def data_services(self) -> "DataServices":
        from kickoff.management.data_services import DataServices

        return DataServices(self.core)

    @cached_property
    def messages(self) -> "Messages":
        from kickoff.management.messages import Messages

        return Messages(self.core)

    @cached_property
    def repairs(self) -> "Repairs":
        from kickoff.management.repair.repairs import Repairs

        return Repairs(self.core)

    @cached_property
    def insight(self) -> "Insight":
        from kickoff.management.insight import Insight

        return Insight(self.core)

    @cached_property
    def access(self) -> "Access":
        from kickoff.management.access import Access

        return Access(self.core)

    @cached_property
    def maintenance(self) -> "Maintenance":
        from kickoff.management.maintenance import Maintenance

        return Maintenance(self.core)
