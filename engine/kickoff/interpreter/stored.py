"""Reads a stored state, record or step for showing. It needs no process, and takes what is damaged as empty."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kickoff.interpreter.activity import STEP_NAME
from kickoff.interpreter.scheduling import schedule_in
from kickoff.interpreter.state import HIDDEN, IF_ABANDONED, OPTIONS
from kickoff.model.clock import Instant
from kickoff.model.identity import Lineage
from kickoff.model.values import Fields, Json


class OpenFrame(NamedTuple):
    """One that has no other inside it."""

    id: int
    activity: int
    wakes_at: Instant | None
    has_call: bool
    attempt: int | None
    name: str | None
    """If it has one of its own."""


class StoredInstance:
    def __init__(self, document: Fields) -> None:
        self._document = document
        self._root = ("progress",) if "progress" in document else ()
        self._progress: Fields = document.get("progress", document)
        self.input: Fields = document.get("input", {})
        self.secrets: Sequence[str] = document.get("secrets", ())
        self.steps: int = self._progress.get("steps", 0)
        """How many are stored as rows. The trail goes on from there."""
        self.steps_on_older_versions: int = document.get("olderSteps", 0)
        """The first so many number their activities as an earlier version of the process did."""
        self.is_blocked = bool(document.get("recovery", {}).get("blocked"))
        self.trail: list[Fields] = self._progress.get("trail", [])
        self.output: Json = self._progress.get("output")
        self.has_fault = bool(self._progress.get("fault")) or self.is_left_out("fault")
        self.fault: Fields | None = None if self.is_left_out("fault") else self._progress.get("fault")
        self._last_call = next((n for n in reversed(range(len(self.trail))) if "attempt" in self.trail[n]), None)

    @property
    def arguments(self) -> Fields:
        """Its input, without a job's options."""
        return {name: value for name, value in self.input.items() if name != OPTIONS}

    @property
    def last_call(self) -> Fields:
        return {} if self._last_call is None else self.trail[self._last_call]

    @property
    def variables(self) -> Fields:
        scopes = [self._progress.get("variables", {}), *(frame[4] or {} for frame in self._frames)]
        return {name: value for scope in scopes for name, value in scope.items() if not name.startswith(HIDDEN)}

    @property
    def slot(self) -> Instant | None:
        return self.lineage.slot

    @property
    def lineage(self) -> Lineage:
        """Most records of completed instances have none."""
        return Lineage(*self._document.get("lineage", [""]))

    @property
    def purpose(self) -> str:
        """The name of the schedule that a run belongs to. An alert's says whom it is about."""
        schedule = schedule_in(self.input) if "schedule" in self.input else None
        return str(schedule.get("name", "")) if isinstance(schedule, dict) else ""

    def result(self) -> tuple[Json, bool]:
        """Its output or else its last call's, and whether that is left out because it is stored apart."""
        if self.is_left_out("output"):
            return None, True
        if self.output is not None or self._last_call is None:
            return self.output, False
        return self.output_of(self._last_call)

    def output_of(self, entry: int) -> tuple[Json, bool]:
        """Like `result`, for an entry of the trail."""
        return (None, True) if self.is_left_out("trail", entry, "output") else (self.trail[entry].get("output"), False)

    def is_left_out(self, *place: str | int) -> bool:
        """Whether a value, or a part of it, is stored apart and has not been unpacked."""
        path = [*self._root, *place]
        return any(apart[0][: len(path)] == path for apart in self._document.get("apart", ()))

    def open_frames(self) -> Iterator[OpenFrame]:
        parents, timers = {frame[2] for frame in self._frames}, dict(self._document.get("timers", ()))
        calls = {call[0] for call in self._progress.get("calls", ())}
        for id, index, _, data, variables, *_ in self._frames:
            if id not in parents:
                attempt = data.get("attempt") if isinstance(data, dict) else None
                yield OpenFrame(id, index, timers.get(id), id in calls, attempt, (variables or {}).get(STEP_NAME))

    def actions_if_abandoned(self) -> list[Fields]:
        """Those that call off the outside work for which its steps wait."""
        return [
            data[IF_ABANDONED] for _, _, _, data, *_ in self._frames if isinstance(data, dict) and IF_ABANDONED in data
        ]

    def variables_at(self, frame_id: int | None) -> Fields:
        """All that an expression in a frame can read."""
        frames, scopes = {frame[0]: frame for frame in self._frames}, []
        while frame_id in frames:
            _, _, frame_id, _, variables, *_ = frames[frame_id]
            scopes.append(variables or {})
        return dict(ChainMap(*scopes, self._progress.get("variables", {}), self.input))

    @property
    def _frames(self) -> list[list[Json]]:
        frames: list[list[Json]] = self._document.get("frames", [])
        return frames
