"""Logs what a commit has recorded. A success is only logged at the debug level, since that would cost more than it."""

import logging
from collections.abc import Iterable

from kickoff.model.clock import to_iso
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.runtime.node.commit import Commit
from kickoff.store.history import Record

log = logging.getLogger("kickoff")

_LEVELS = {"completed": logging.DEBUG, "skipped": logging.INFO, "aborted": logging.INFO, "faulted": logging.WARNING}


def log_commit(commit: Commit, batch: Iterable[ClaimedInstance]) -> None:
    for warning in commit.blocked:
        log.warning("%s", warning)
    wanted = {outcome for outcome, level in _LEVELS.items() if log.isEnabledFor(level)}
    if records := [record for record in commit.records if record.outcome in wanted]:
        sound = {claimed.row.key: claimed for claimed in batch if claimed.is_sound}
        names = {chain: claimed.identity.name for (chain, _), claimed in sound.items()}
        for record in records:
            if record.reason and (own := sound.get((record.chain, record.generation))):
                record = record._replace(reason=own.for_others(record.reason))
            _log(record, names.get(record.chain))


def _log(record: Record, name: str | None) -> None:
    instance, slot = f"{record.chain}.{record.generation}", record.slot and to_iso(record.slot)
    slots = f"{record.slots:,} slots from {slot}" if record.slots > 1 else f"the slot {slot}"
    what = slots if record.outcome == "skipped" else f"instance {instance}"
    fields = {"name": name, "instance": instance, "slot": slot, "outcome": record.outcome}
    cause = f": {repr(record.reason)[1:-1]}" if record.reason else ""  # one line, whatever a task has raised
    log.log(_LEVELS[record.outcome], "%s: %s %s%s", name, what, record.outcome, cause, extra={"fields": fields})
