"""A real engine and node, on a clock that jumps from one wake time to the next."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Self

from kickoff.engine import Engine
from kickoff.languages.python.functions import as_task
from kickoff.management.queries import MAX_LIMIT
from kickoff.model.clock import Instant
from kickoff.model.errors import KickoffError
from kickoff.model.views import HistoryItem
from kickoff.runtime.node.node import DEFAULT_WORKERS
from kickoff.store.dialects.sqlite import stop_syncing
from kickoff.testing.clock import Length, ManualClock, Moment, instant_of, later
from kickoff.testing.fakes import Fake, Faking


class Timeline:
    """Activities really run, on real threads, but take no time on the clock unless they move it themselves."""

    def __init__(
        self,
        start: Moment = "now",
        *,
        db: str | None = None,
        node: str = "test",
        workers: int = DEFAULT_WORKERS,
        patience: float = 60,
    ) -> None:
        """Without `db`, it uses a temporary database. It waits `patience` real seconds at most for an activity."""
        self._cleanup = ExitStack()
        self._patience = patience
        self._node_options = (node, workers)
        self.clock = ManualClock(start)
        url = db or f"sqlite:///{self._cleanup.enter_context(tempfile.TemporaryDirectory())}/kickoff.db"
        self.engine = Engine(url, clock=self.clock)
        if not db:
            stop_syncing(self.engine.core.database.engine)
        self._fakes: dict[str, Fake] = {}
        self.node = self.engine.make_node(node, workers=workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.close()
        self._cleanup.close()

    def fake(self, target: Callable[..., object] | str, fake: Fake) -> None:
        """Have `fake` stand in for a function or a workflow, or for the calls of a URL, operation or command."""
        is_first = not self._fakes
        self._fakes[target if isinstance(target, str) else as_task(target).name] = fake
        if is_first:
            self._install_fakes()

    def settle(self, until: Callable[[], object] | None = None) -> None:
        """Do everything that is due, and wait for its activities to end, or only `until` something is true."""
        node, deadline = self.node, time.monotonic() + self._patience
        node.nudge()
        while True:
            node.wakeup.clear()
            if node.turn():
                deadline = time.monotonic() + self._patience
            elif until() if until else node.loop.holds_nothing:
                return
            elif time.monotonic() > deadline:
                raise KickoffError(f"the node has made no progress for {self._patience} seconds")
            else:
                node.wakeup.wait(0.01)

    def advance(self, length: Length) -> None:
        """Let time pass, running each slot as it comes."""
        self._run_until(later(self.clock.now(), length))

    def advance_to(self, moment: Moment) -> None:
        self._run_until(instant_of(moment))

    def outage(self, *, until: Moment) -> None:
        """Stop the node, let time pass, and start a new one, which catches up."""
        self.node.close()
        self.clock.advance_to(instant_of(until))
        name, workers = self._node_options
        self.node = self.engine.make_node(name, workers=workers)
        if self._fakes:
            self._install_fakes()
        self.settle()

    def do_chores(self) -> None:
        """Do the housekeeping that is due, such as pruning history and sending alerts."""
        while self.node.housekeeping.do_due():
            pass
        self.settle()

    def history(self, name: str | None = None) -> list[HistoryItem]:
        """All that a chain, or every chain, has run and skipped, oldest first."""
        pages = [self.engine.history(name, limit=MAX_LIMIT)]
        while pages[-1].next:
            pages.append(self.engine.history(name, limit=MAX_LIMIT, cursor=pages[-1].next))
        return [item for page in reversed(pages) for item in reversed(page.items)]

    def _install_fakes(self) -> None:
        for kind in ("task", "workflow", "url", "operation", "command"):
            self.node.host.wrap(kind, partial(Faking, kind, fakes=self._fakes))

    def _run_until(self, end: Instant) -> None:
        self.settle()
        while self.clock.now() < end:
            self.clock.advance_to(min(self.node.loop.next_wake(self.clock.now()) or end, end))
            self.settle()
