"""Storing definitions."""

from collections.abc import Sequence

from kickoff.interpreter.definition import Process
from kickoff.languages.compilers import compile_document
from kickoff.management.core import Core
from kickoff.model.clock import Instant
from kickoff.model.definition import TIMER_KICKOFF, Document
from kickoff.model.errors import InvalidInput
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
        return definitions.add_all(tx, documents, now)

    added = core.write(write) if documents else []
    core.catalog.refresh()
    return added


def withdraw_documents(core: Core, versions: Sequence[Version]) -> None:
    """Nothing new can use these names. Instances keep the versions that they have."""

    def write(tx: Transaction, now: Instant) -> None:
        definitions.lock(tx)
        for version in versions:
            if definitions.versions(tx, version.kind, version.name, 1) == [version]:
                definitions.withdraw(tx, version, now)

    if versions:
        core.write(write)
        core.catalog.refresh()
