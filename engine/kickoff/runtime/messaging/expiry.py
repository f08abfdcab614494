"""How long a message is kept, and what happens when no instance has taken it by then."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from kickoff.model.clock import HOUR, Instant
from kickoff.model.errors import Fault, InvalidInput, NotFound
from kickoff.model.values import Fields, dumps
from kickoff.runtime.alerts import Alerts
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.messaging.replies import refuse
from kickoff.store import definitions, history, instances
from kickoff.store.database import Transaction
from kickoff.store.history import Record

log = logging.getLogger("kickoff")

KEPT_FOR = 7 * 24 * HOUR


def lasts_with_its_instance(envelope: Fields) -> bool:
    return "to" in envelope and envelope["expiresAt"] - envelope["sentAt"] >= KEPT_FOR


def has_expired(envelope: Fields, catalog: Catalog, now: Instant) -> bool:
    """A caller who has given up was promised that no instance takes its request, whatever the clock is worth."""
    if lasts_with_its_instance(envelope):
        return False
    is_awaited = envelope["expiresAt"] - envelope["sentAt"] < KEPT_FOR
    return bool(envelope["expiresAt"] <= (now if is_awaited else catalog.clock.certain()))


def expire(tx: Transaction, catalog: Catalog, now: Instant, envelope: Fields) -> None:
    """Tell its caller, the history and whoever its process alerts that a message is dropped."""
    process = envelope["process"]
    cause = f"no instance of {process} took the message {envelope['operation']} in time"
    log.warning("A message is dropped: %s", cause)
    refuse(tx, envelope["caller"], Fault("expired", cause), now)
    detail = dumps({"output": envelope["message"], "secrets": envelope.get("secrets", ())})
    version = envelope.get("workflow") or definitions.versions(tx, "process", process, 1)[0].id
    history.append(tx, [Record(0, 0, version, "skipped", now, None, 0, f"expired: {cause}", detail=detail)])
    alerts = Alerts(catalog, now)
    alerts.tell(process, "expired", f"has lost a message: {cause}", *_owners(catalog, process))
    instances.create(tx, alerts.messages)


def _owners(catalog: Catalog, name: str) -> tuple[Sequence[str], str | None]:
    """Whom a process alerts, and its group."""
    with suppress(NotFound, InvalidInput):
        process = catalog.newest(name).process
        return process.alert, process.group
    return (), None
