"""The pools, calendars and schedules that a file names, which must exist for it to be loaded."""

from collections.abc import Callable, Collection, Iterator, Mapping

from kickoff.management import pools
from kickoff.management.schedules import Checked
from kickoff.model.clock import Instant
from kickoff.model.definition import Document
from kickoff.model.errors import InvalidInput, quoted, suggestion
from kickoff.model.values import Fields
from kickoff.timing.dependencies import Circle, in_order, pairing_warning
from kickoff.timing.rule import Rule


class References:
    def __init__(
        self,
        schedules: Collection[Checked],
        documents: Collection[Document],
        stored: Collection[tuple[str, str]],
        stored_schedule: Callable[[str], Fields | None],
    ) -> None:
        """The first two are about to be stored. `stored` holds the kind and name of the documents that stay."""
        self._known = {*stored, *((document.kind, document.name) for document in documents)}
        self._schedules: dict[str, Fields | None] = {schedule.name: schedule.resolved for schedule in schedules}
        self._stored_schedule = stored_schedule
        self._circle: Circle | None = None
        try:
            in_order(self._upstream_by_name())
        except Circle as circle:
            self._circle = circle

    def errors(self, schedules: Collection[Checked], documents: Collection[Document]) -> Iterator[InvalidInput]:
        for document in documents:
            if document.kind == "process" and document.format == "yaml":
                for path, name in pools.named_in(document.body):
                    yield from self._lack_of_pool(name, "processes", document.name, *path)
        for name, declared, resolved, _ in schedules:
            if "pool" in resolved:
                yield from self._lack_of_pool(resolved["pool"], "schedules", name, "pool")
            if isinstance(calendar := declared.get("calendar"), str) and ("calendar", calendar) not in self._known:
                yield InvalidInput(f"the calendar {quoted(calendar)} is not loaded", "schedules", name, "calendar")
            for other in resolved.get("after", ()):
                if not self._schedule(other):
                    near = suggestion(other, (known for known, fields in self._schedules.items() if fields))
                    yield InvalidInput(f"there is no schedule {quoted(other)}{near}", "schedules", name, "after")
            if self._circle and name in self._circle.names:
                yield InvalidInput(self._circle.cause, "schedules", name, "after")

    def warnings(self, schedules: Collection[Checked], now: Instant) -> Iterator[InvalidInput]:
        for name, _, resolved, _ in schedules:
            for other in resolved.get("after", ()):
                if (upstream := self._schedule(other)) and (
                    cause := pairing_warning(Rule(resolved), other, Rule(upstream), now)
                ):
                    yield InvalidInput(cause, "schedules", name, "after")

    def _lack_of_pool(self, name: str, *path: str | int) -> Iterator[InvalidInput]:
        if ("pool", name) not in self._known:
            error = pools.unknown_pool(name, [known for kind, known in self._known if kind == "pool"])
            yield InvalidInput(error.cause, *path)

    def _schedule(self, name: str) -> Fields | None:
        if name not in self._schedules:
            self._schedules[name] = self._stored_schedule(name)
        return self._schedules[name]

    def _upstream_by_name(self) -> Mapping[str, list[str]]:
        upstream: dict[str, list[str]] = {}
        names = [name for name, fields in self._schedules.items() if fields and "after" in fields]
        while names:
            if (name := names.pop()) not in upstream:
                upstream[name] = (self._schedule(name) or {}).get("after", [])
                names += upstream[name]
        return upstream
