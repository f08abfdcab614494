"""Making the database agree with the files."""

from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from pathlib import Path

import orjson

from kickoff.management import control, deploying, schedules
from kickoff.management.core import Core
from kickoff.management.files.loading import Key, Loaded, Paths, Stored, load
from kickoff.management.schedules import Checked
from kickoff.model.clock import Instant
from kickoff.model.deployment import Change, Defined, Report
from kickoff.store import chains, definitions, files
from kickoff.store.chains import Chain
from kickoff.store.database import Transaction

# A pause whose reason begins so is ours to lift. Any other is an operator's.
_ABSENT = "it is no longer defined in "
_BATCH = 1000


class Plan:
    """What loading some files and folders will change. Making it changes nothing."""

    def __init__(self, core: Core, paths: Paths, unsettled: Collection[str] = (), spared: Collection[str] = ()) -> None:
        """`unsettled` files are not read, and what has vanished from `spared` ones is left alone for now."""
        self._core, self._in_flux = core, spared
        core.catalog.refresh()
        with core.database.reading() as tx:
            self._versions = {(version.kind, version.name): version for version in definitions.current(tx)}
            self._owners = files.sources_of_schedules(tx)
        self._owners |= {key: version.source for key, version in self._versions.items() if version.source}
        stored = Stored(self._versions.keys(), self._owners, lambda name: core.catalog.newest(name).process)
        self.loaded = load(paths, core.clock.now(), stored, unsettled)
        absent = _absent(self.loaded, self._owners)
        names = {name for file in self.loaded.good for kind, name in file.names() if kind == "schedule"}
        with core.database.reading() as tx:
            self.heads = chains.named(tx, names | {name for kind, name in absent if kind == "schedule"})
        self._refuse_names_in_use()
        absent = [key for key in absent if key[0] != "schedule" or self.heads[key[1]].status == "active"]
        self._absent = [key for key in absent if self._owners[key] not in spared]
        self.spared = {self._owners[key] for key in absent if self._owners[key] in spared}
        """The files for which something was left alone. They need another load once they have come to rest."""
        self._schedules = [*self._schedules_to_apply()]

    def report(self) -> Report:
        changes: dict[Key, Change] = {("schedule", it.name): self._change(it) for it in self._schedules}
        for document in (document for file in self.loaded.good for document in file.documents):
            stored = self._versions.get((document.kind, document.name))
            is_same = stored and stored.digest == definitions.digest(document)
            changes[document.kind, document.name] = "unchanged" if is_same else "updated" if stored else "created"
        present = [(key, file.path, changes.get(key, "unchanged")) for file in self.loaded.good for key in file.names()]
        for key in self._absent:
            present.append((key, self._owners[key], "paused" if key[0] == "schedule" else "withdrawn"))
        return self.loaded.report([Defined(kind=key[0], name=key[1], file=at, change=it) for key, at, it in present])

    def apply(self) -> None:
        """Each step may be done again, and by several nodes at once. Schedules start after what they call."""
        core = self._core
        deploying.store_documents(core, [document for file in self.loaded.good for document in file.documents])
        returned = [schedule.name for schedule in self._schedules if _is_absent(self.heads.get(schedule.name))]
        schedules.apply(core, self._schedules)
        self._in_batches(self._resume, returned)
        self._in_batches(self._pause, [name for kind, name in self._absent if kind == "schedule"])
        deploying.withdraw_documents(core, [self._versions[key] for key in self._absent if key in self._versions])

    def _in_batches(self, work: Callable[[list[str], Transaction, Instant], None], names: list[str]) -> None:
        for start in range(0, len(names), _BATCH):
            self._core.write(partial(work, names[start : start + _BATCH]))

    def _refuse_names_in_use(self) -> None:
        for file in self.loaded.good:
            for schedule in file.schedules:
                if (head := self.heads.get(schedule.name)) and head.given is None and head.is_live:
                    file.refuse(("schedule", schedule.name), f"the name is in use by a live instance of {head.process}")

    def _schedules_to_apply(self) -> Iterator[Checked]:
        loaded = self.loaded
        # The file that maps a class may be one that could not be read just now.
        is_partial = any(path.lower().endswith((".yaml", ".yml")) for path in (*loaded.unsure, *self._in_flux))
        for schedule in (schedule for file in loaded.good for schedule in file.schedules):
            head = self.heads.get(schedule.name)
            is_doubtful = is_partial and schedule.name in loaded.unmapped
            if is_doubtful and head and orjson.loads(head.given or "{}").get("task") != schedule.given["task"]:
                self.spared.update(self._in_flux)
            elif not head or head.source != schedule.source or self._change(schedule) != "unchanged":
                yield schedule

    def _change(self, schedule: Checked) -> Change:
        head = self.heads.get(schedule.name)
        if head is None or head.given is None:
            return "created"
        if _is_absent(head):
            return "resumed"
        return "unchanged" if orjson.loads(head.given) == schedule.given else "updated"

    def _resume(self, names: list[str], tx: Transaction, now: Instant) -> None:
        for head in filter(_is_absent, chains.named(tx, names, lock=True).values()):
            control.resume(self._core, tx, head, now)

    def _pause(self, names: list[str], tx: Transaction, now: Instant) -> None:
        for name, head in chains.named(tx, names, lock=True).items():
            if head.status == "active" and head.source == self._owners["schedule", name]:
                control.pause(tx, head, f"{_ABSENT}{head.source}", now)
                # With no file, it stays running if an operator resumes it.
                chains.change(tx, head, {"source": None})


def _is_absent(head: Chain | None) -> bool:
    return head is not None and head.status == "paused" and (head.reason or "").startswith(_ABSENT)


def _absent(loaded: Loaded, owners: dict[Key, str]) -> list[Key]:
    """What these files used to define, and surely no longer do."""
    present = {key for file in loaded.files for key in file.names()}
    missing = {key: source for key, source in owners.items() if key not in present}
    roots, unsure = set(loaded.roots), loaded.unsure

    @cache
    def was_read(source: str) -> bool:
        places = {source, *map(str, Path(source).parents)}
        return bool(places & roots) and not places & unsure

    return [key for key, source in missing.items() if was_read(source)]
