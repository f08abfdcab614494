"""Making the database agree with the files."""

from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from pathlib import Path

from kickoff.management import control, deploying, schedules
from kickoff.management.calendars import StoredCalendars
from kickoff.management.core import Core
from kickoff.management.files.loading import Key, Loaded, Paths, Stored, load
from kickoff.management.schedules import Checked
from kickoff.model.clock import Instant
from kickoff.model.definition import Document
from kickoff.model.deployment import Change, Defined, Report
from kickoff.model.values import Fields, readable
from kickoff.store import definitions
from kickoff.store import schedules as stored_schedules
from kickoff.store.database import Transaction
from kickoff.store.schedules import Schedule

# A pause whose reason begins so is ours to lift. Any other is an operator's.
_ABSENT = "it is no longer defined in "
_BATCH = 1000


class Plan:
    """What loading some files and folders will change. Making it changes nothing."""

    def __init__(
        self,
        core: Core,
        paths: Paths,
        unsettled: Collection[str] = (),
        spared: Collection[str] = (),
        *,
        take_over: bool = False,
    ) -> None:
        """`unsettled` files are not read, and what has vanished from `spared` ones is left alone for now."""
        self._core, self._in_flux = core, spared
        core.catalog.refresh()
        with core.database.reading() as tx:
            self._versions = {(version.kind, version.name): version for version in definitions.current(tx)}
            self._owners: dict[Key, str] = {("schedule", name): it for name, it in stored_schedules.sources(tx).items()}
        self._owners |= {key: version.source for key, version in self._versions.items() if version.source}
        stored = Stored(
            self._versions.keys(),
            self._owners,
            lambda name: core.catalog.newest(name).process,
            StoredCalendars(core),
            self._stored_schedule,
        )
        self.loaded = load(paths, core.clock.now(), stored, unsettled)
        absent = _absent(self.loaded, self._owners)
        names = {name for file in self.loaded.good for kind, name in file.names() if kind == "schedule"}
        with core.database.reading() as tx:
            self.stored = stored_schedules.named(tx, names | {name for kind, name in absent if kind == "schedule"})
        self._refuse_names_in_use()
        self._edited_pools = set() if take_over else {*self._find_edited_pools()}
        if not take_over:
            self._refuse_names_of_other_files()
        absent = [key for key in absent if key[0] != "schedule" or self.stored[key[1]].status == "active"]
        self._absent = [key for key in absent if self._owners[key] not in spared]
        self.spared = {self._owners[key] for key in absent if self._owners[key] in spared}
        """The files for which something was left alone. They need another load once they have come to rest."""
        self._schedules = [*self._schedules_to_apply()]

    def report(self) -> Report:
        changes: dict[Key, Change] = {("schedule", it.name): self._change(it) for it in self._schedules}
        for document in self._documents():
            changes[document.kind, document.name] = self._document_change(document)
        present = [(key, file.path, changes.get(key, "unchanged")) for file in self.loaded.good for key in file.names()]
        for key in self._absent:
            present.append((key, self._owners[key], "paused" if key[0] == "schedule" else "withdrawn"))
        return self.loaded.report([Defined(kind=key[0], name=key[1], file=at, change=it) for key, at, it in present])

    def apply(self) -> None:
        """Each step may be done again, and by several nodes at once. Schedules start after what they call."""
        core = self._core
        deploying.store_documents(core, self._documents())
        returned = [schedule.name for schedule in self._schedules if _is_absent(self.stored.get(schedule.name))]
        schedules.apply_from_files(core, self._schedules)
        self._in_batches(self._resume, returned)
        self._in_batches(self._pause, [name for kind, name in self._absent if kind == "schedule"])
        deploying.withdraw_documents(core, [self._versions[key] for key in self._absent if key in self._versions])

    def _documents(self) -> list[Document]:
        documents = (document for file in self.loaded.good for document in file.documents)
        return [it for it in documents if (it.kind, it.name) not in self._edited_pools]

    def _find_edited_pools(self) -> Iterator[Key]:
        """Limits that an operator has set hold until the pool changes in its file."""
        for file in self.loaded.good:
            for pool in (it for it in file.documents if it.kind == "pool" and self._document_change(it) == "updated"):
                with self._core.database.reading() as tx:
                    in_file = next((it.digest for it in definitions.versions(tx, "pool", pool.name) if it.source), None)
                if in_file == definitions.digest(pool):
                    cause = "other limits have been set by hand; they hold until these change, or deploy --take-over"
                    file.contents.warn(cause, "pools", pool.name)
                    yield "pool", pool.name

    def _stored_schedule(self, name: str) -> Fields | None:
        with self._core.database.reading() as tx:
            return next((it.resolved_fields for it in stored_schedules.named(tx, [name]).values()), None)

    def _in_batches(self, work: Callable[[list[str], Transaction, Instant], None], names: list[str]) -> None:
        for start in range(0, len(names), _BATCH):
            self._core.write(partial(work, names[start : start + _BATCH]))

    def _refuse_names_in_use(self) -> None:
        for file in self.loaded.good:
            for schedule in file.schedules:
                if (existing := self.stored.get(schedule.name)) and existing.declared is None and existing.is_live:
                    file.refuse(
                        ("schedule", schedule.name), f"the name is in use by a live instance of {existing.process}"
                    )

    def _refuse_names_of_other_files(self) -> None:
        """One that is defined just as it was may move, as it does with a folder that has a new path."""
        for file in self.loaded.good:
            wanted: list[tuple[Key, bool]] = [
                *((("schedule", it.name), self._change(it) == "updated") for it in file.schedules),
                *(((it.kind, it.name), self._document_change(it) == "updated") for it in file.documents),
            ]
            for key, differs in wanted:
                if differs and (owner := self._owners.get(key)) and not _lies_in(owner, self.loaded.roots):
                    file.refuse(key, f"is defined in {owner}; rename it, or deploy with --take-over to replace that")

    def _document_change(self, document: Document) -> Change:
        stored = self._versions.get((document.kind, document.name))
        return (
            "created" if stored is None else "unchanged" if stored.digest == definitions.digest(document) else "updated"
        )

    def _schedules_to_apply(self) -> Iterator[Checked]:
        loaded = self.loaded
        # The file that maps a class may be one that could not be read just now.
        is_partial = any(path.lower().endswith((".yaml", ".yml")) for path in (*loaded.unsure, *self._in_flux))
        for schedule in (schedule for file in loaded.good for schedule in file.schedules):
            existing = self.stored.get(schedule.name)
            is_doubtful = is_partial and schedule.name in loaded.unmapped
            if is_doubtful and existing and existing.declared_fields.get("task") != schedule.declared["task"]:
                self.spared.update(self._in_flux)
            elif (
                not existing
                or existing.source != schedule.source
                or existing.in_file
                or self._change(schedule) != "unchanged"
            ):
                yield schedule

    def _change(self, schedule: Checked) -> Change:
        existing = self.stored.get(schedule.name)
        if existing is None or existing.declared is None:
            return "created"
        if _is_absent(existing):
            return "resumed"
        return "unchanged" if schedule.declared in (existing.declared_fields, readable(existing.in_file)) else "updated"

    def _resume(self, names: list[str], tx: Transaction, now: Instant) -> None:
        for existing in filter(_is_absent, stored_schedules.named(tx, names, lock=True).values()):
            control.resume(self._core, tx, existing, now)

    def _pause(self, names: list[str], tx: Transaction, now: Instant) -> None:
        for name, existing in stored_schedules.named(tx, names, lock=True).items():
            if (
                existing.status == "active"
                and not existing.is_blocked
                and existing.source == self._owners["schedule", name]
            ):
                # With no file, it stays running if an operator resumes it.
                reason, existing.source, existing.in_file = f"{_ABSENT}{existing.source}", None, None
                control.pause(tx, existing, reason, now)


def _is_absent(existing: Schedule | None) -> bool:
    return existing is not None and existing.status == "paused" and (existing.reason or "").startswith(_ABSENT)


def _lies_in(file: str, places: Collection[str]) -> bool:
    return not {file, *map(str, Path(file).parents)}.isdisjoint(places)


def _absent(loaded: Loaded, owners: dict[Key, str]) -> list[Key]:
    """What these files used to define, and surely no longer do."""
    present = {key for file in loaded.files for key in file.names()}
    missing = {key: source for key, source in owners.items() if key not in present}
    roots, unsure = set(loaded.roots), loaded.unsure

    @cache
    def was_read(source: str) -> bool:
        return _lies_in(source, roots) and not _lies_in(source, unsure)

    return [key for key, source in missing.items() if was_read(source)]
