"""What a node stores beside its instances: their logs, and a report on what is under way and what is held up."""

import logging
import math
import time
from collections.abc import Collection, Iterable

import orjson

from kickoff.model.clock import SECOND, Clock
from kickoff.model.run_log import LINES_IN_A_PIECE
from kickoff.runtime.workers.attempt import Attempt
from kickoff.runtime.workers.workers import Workers
from kickoff.store import logs, nodes
from kickoff.store.database import Transaction
from kickoff.store.logs import Piece
from kickoff.store.nodes import Report

log = logging.getLogger("kickoff")

# All in seconds.
EVERY = 0.5
NO_ROOM_AFTER = 3.0
_LOG_AGAIN = 300.0

_MOST_PROGRESS = 1000
_NAMES_SHOWN = 3


class Reporting:
    def __init__(self, workers: Workers, clock: Clock) -> None:
        self._workers = workers
        self._clock = clock
        self._pieces: list[Piece] = []
        self._report = self._stored_report = Report({}, {}, {})
        self._next_look = 0.0
        self._is_unwritten = False
        """While the database is away, logs stay with their attempts, where they are bounded."""
        self._full_since: dict[str, float] = {}
        self._logged_at: dict[str, float] = {}

    @property
    def has_news(self) -> bool:
        return bool(self._pieces) or self._report is not self._stored_report

    def take_log(self, attempt: Attempt) -> None:
        row, lines = attempt.instance.row, attempt.context.take_log()
        now, monotonic = self._clock.now(), time.monotonic()
        listed_under = row.chain if row.name else row.parent or row.chain
        for start in range(0, len(lines), LINES_IN_A_PIECE):
            part = lines[start : start + LINES_IN_A_PIECE]
            content = orjson.dumps(
                [(now - round((monotonic - at) * SECOND), source, text) for at, source, text in part]
            )
            self._pieces.append(
                Piece(row.chain, row.generation, listed_under, attempt.context.attempt, len(content), content.decode())
            )

    def look(self, due_lanes: Iterable[str], monotonic: float) -> None:
        if monotonic < self._next_look or self._is_unwritten:
            return
        self._next_look = monotonic + EVERY
        progress: dict[str, list[list[float | None]]] = {}
        for attempt in self._workers.under_way():
            if attempt.context.has_log:
                self.take_log(attempt)
            if attempt.context.reported_progress and len(progress) < _MOST_PROGRESS:
                progress.setdefault(attempt.context.instance.id, []).append([*attempt.context.reported_progress])
        full = self._long_full({*due_lanes}, monotonic)
        # Names are only logged, since the report is also shown to people who may see only some groups.
        no_room = {kind: f"{len(running):,} runs take every worker for `{kind}`" for kind, running in full.items()}
        report = Report(progress, no_room, self._workers.missing_code(monotonic))
        if report != self._report:
            self._report = report
        self._is_unwritten = self.has_news
        for name, cause in report.missing_code.items():
            self._warn(cause, f"{name} waits for a node that has its code. This one {cause}", monotonic)
        for kind, cause in report.no_room.items():
            self._warn(kind, f"Work waits for room: {cause}, among them {_oldest(full[kind])}", monotonic)

    def write(self, tx: Transaction, node: int) -> None:
        if self._pieces:
            logs.append(tx, self._pieces)
        if self._report is not self._stored_report:
            nodes.set_report(tx, node, self._report)

    def written(self) -> None:
        """The transaction of the last `write` has been committed."""
        self._pieces, self._stored_report, self._is_unwritten = [], self._report, False

    def forget_report(self) -> None:
        """The node's row has gone."""
        self._report = self._stored_report = Report({}, {}, {})

    def _long_full(self, due_lanes: Collection[str], monotonic: float) -> dict[str, list[Attempt]]:
        """The kinds for which work has been waiting, with what is running."""
        full = self._workers.full_kinds()
        waited_for = [kind for kind in full if kind in due_lanes or self._workers.has_waiting(kind)]
        self._full_since = {kind: self._full_since.get(kind, monotonic) for kind in waited_for}
        return {kind: full[kind] for kind, since in self._full_since.items() if monotonic - since >= NO_ROOM_AFTER}

    def _warn(self, subject: str, message: str, monotonic: float) -> None:
        if monotonic - self._logged_at.get(subject, -math.inf) >= _LOG_AGAIN:
            self._logged_at[subject] = monotonic
            log.warning("%s", message)


def _oldest(running: list[Attempt]) -> str:
    names = dict.fromkeys(attempt.name for attempt in sorted(running, key=lambda attempt: attempt.queued))
    return ", ".join([*names][:_NAMES_SHOWN])
