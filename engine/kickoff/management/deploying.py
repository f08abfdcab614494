"""Storing definitions."""

from collections.abc import Sequence
from itertools import compress

from kickoff.interpreter.definition import Process
from kickoff.languages.compilers import compile_document
from kickoff.management import calendars, changes, pools
from kickoff.management.core import Core
from kickoff.model.clock import Instant
from kickoff.model.definition import TIMER_KICKOFF, DefinitionKind, Document
from kickoff.model.errors import InvalidInput, within
from kickoff.model.inputs import check_name
from kickoff.store import definitions
from kickoff.store.database import Transaction
from kickoff.store.definitions import Version


def check_document(document: Document) -> Process | None:
    """Returns the compiled process, if it is one."""
    check_name(document.name)
    if document.kind != "process":
        return None
    if document.name == TIMER_KICKOFF:
        raise InvalidInput(f"{TIMER_KICKOFF} is built in; give your copy another name")
    return compile_document(document)


def store_documents(core: Core, documents: Sequence[Document]) -> list[bool]:
    """Store checked documents, and say of each whether it is a new version."""

    def write(tx: Transaction, now: Instant) -> list[bool]:
        definitions.lock(tx)
        added = definitions.add_all(tx, documents, now)
        for document in compress(documents, added):
            record_version(tx, now, "define", document.kind, document.name)
            if document.kind == "pool":
                pools.put_in_force(tx, document, now)
            elif document.kind == "calendar":
                calendars.update_schedules(core, tx, document, now)
            elif document.source is None and document.format == "yaml":
                for path, name in pools.named_in(document.body):
                    with within(*path):
                        pools.require(tx, [name])
        return added

    added = core.write(write) if documents else []
    core.catalog.refresh()
    return added


def record_version(
    tx: Transaction, now: Instant, action: str, kind: DefinitionKind, name: str, part: str | None = None
) -> None:
    """Versions never change, so their numbers say what a definition was before and is after."""
    new, *old = (
        {"kind": kind, "version": it.version, "source": it.source} if it.digest else None
        for it in definitions.versions(tx, kind, name, 2)
    )
    changes.record(tx, now, action, f"{name}.{part}" if part else name, before=old[0] if old else None, after=new)


def withdraw_documents(core: Core, versions: Sequence[Version]) -> None:
    """Nothing new can use these names. Instances keep the versions that they have."""

    def write(tx: Transaction, now: Instant) -> None:
        definitions.lock(tx)
        for version in versions:
            if definitions.versions(tx, version.kind, version.name, 1) == [version]:
                definitions.withdraw(tx, version, now)
                record_version(tx, now, "withdraw", version.kind, version.name)

    if versions:
        core.write(write)
        core.catalog.refresh()
