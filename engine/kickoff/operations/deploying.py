"""Storing definitions."""

from collections.abc import Sequence

from kickoff.formats.processes import compile_document
from kickoff.model.clock import Instant
from kickoff.model.definition import TIMER_KICKOFF, Document
from kickoff.model.errors import InvalidInput
from kickoff.model.inputs import check_name
from kickoff.operations.core import Core
from kickoff.store import definitions
from kickoff.store.database import Transaction


def check_document(document: Document) -> None:
    check_name(document.name)
    if document.kind == "process":
        if document.name == TIMER_KICKOFF:
            raise InvalidInput(f"{TIMER_KICKOFF} is built in; give your copy another name")
        compile_document(document)


def store_documents(core: Core, documents: Sequence[Document]) -> list[bool]:
    """Store checked documents, and say of each whether it is a new version."""

    def write(tx: Transaction, now: Instant) -> list[bool]:
        definitions.lock(tx)
        return [definitions.add(tx, document, now) for document in documents]

    added = core.write(write)
    core.catalog.refresh()
    return added
