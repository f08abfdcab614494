"""Listing and dropping the messages that are kept for an instance to come."""

from kickoff.management import changes
from kickoff.management.core import Core
from kickoff.management.queries import page_window
from kickoff.model.clock import Instant, to_datetime
from kickoff.model.errors import Fault, NotFound, quoted
from kickoff.model.repair import KeptMessage
from kickoff.model.secrets import masked
from kickoff.model.values import MAX_VALUE_BYTES, Fields, clean, dumps
from kickoff.model.views import Page
from kickoff.runtime.messaging.replies import refuse
from kickoff.store import definitions, groups, mailboxes
from kickoff.store.database import Transaction

_LONGEST_ID = 18


def page(core: Core, process: str | None, limit: int, cursor: str | None) -> Page[KeptMessage]:
    """It ends early once its messages are as large as one value may be."""
    items: list[KeptMessage] = []
    size = 0
    with core.database.reading() as tx:
        wanted = _own_mailboxes(core, tx)
        if process:
            wanted = {_mailbox(core, process)} if wanted is None else wanted & {_mailbox(core, process)}
        for id in mailboxes.ids_after(tx, page_window(limit, cursor)[0] or 0, limit + 1, wanted):
            if len(items) == limit or size > MAX_VALUE_BYTES:
                return Page(items=items, next=str(items[-1].id))
            if envelope := mailboxes.read(tx, id):
                items.append(_view(id, envelope))
                size += len(dumps(envelope["message"]))
    return Page(items=items, next=None)


def drop(core: Core, message_id: int | str) -> None:
    text = str(message_id).strip()
    id = int(text) if text.isascii() and text.isdecimal() and len(text) <= _LONGEST_ID else 0

    def write(tx: Transaction, now: Instant) -> None:
        own, envelope = _own_mailboxes(core, tx), None
        if (seen := mailboxes.read(tx, id)) and (own is None or seen["process"] in own):
            mailboxes.lock(tx, seen["process"])
            envelope = mailboxes.take(tx, id)
        if envelope is None:
            raise NotFound(f"no message {quoted(text)} is kept; an instance may have taken it")
        refuse(tx, envelope["caller"], Fault("expired", "an operator dropped the message"), now)
        target = f"{envelope['process']}.{envelope['operation']}"
        changes.record(tx, now, "drop", target, before={"id": id, "sentAt": to_datetime(envelope["sentAt"])})

    core.write(write)


def _own_mailboxes(core: Core, tx: Transaction) -> set[str] | None:
    """Those of the processes in the groups of whoever asks. None if they are not limited."""
    if not groups.limit():
        return None
    own = (
        it
        for it in definitions.current(tx, "process")
        if core.catalog.document(it.id).body.get("group") in groups.limit()
    )
    return {_mailbox(core, version.name) for version in own}


def _mailbox(core: Core, process: str) -> str:
    """The messages of a process that has been withdrawn are still kept."""
    try:
        return core.catalog.newest(process).process.mailbox
    except NotFound:
        return clean(process)


def _view(id: int, envelope: Fields) -> KeptMessage:
    message = masked(envelope["message"], envelope.get("secrets", ()))
    return KeptMessage(
        id=id,
        process=envelope["process"],
        operation=envelope["operation"],
        message=message,
        sent_at=to_datetime(envelope["sentAt"]),
        expires_at=None if "to" in envelope else to_datetime(envelope["expiresAt"]),
        masked=message != envelope["message"],
    )
