"""Adds to a schedule's coming slots those that each will wait for."""

from kickoff.model.clock import Instant, to_instant
from kickoff.model.errors import quoted
from kickoff.model.insight import Outlook
from kickoff.model.values import Fields
from kickoff.store import groups, schedules
from kickoff.store.database import Transaction
from kickoff.timing.dependencies import name_slot, pairing_warning
from kickoff.timing.rule import Rule


def paired(tx: Transaction, outlook: Outlook, resolved: Fields, now: Instant) -> Outlook:
    names = resolved.get("after", ())
    found = {it.name: it.resolved_fields for it in schedules.named(tx, names).values() if groups.is_visible(tx, it.id)}
    rule, upstream = Rule(resolved), {name: Rule(found[name]) for name in names if found.get(name)}
    for coming in outlook.slots if upstream else ():
        pairs = {name: other.last_run(to_instant(coming.at)) for name, other in upstream.items()}
        awaited = " and ".join(name_slot(name, slot, rule) for name, slot in pairs.items() if slot is not None)
        coming.note = "; ".join(filter(None, [coming.note, awaited and f"after {awaited}"])) or None
    outlook.warnings = [cause for name, other in upstream.items() if (cause := pairing_warning(rule, name, other, now))]
    outlook.warnings += [f"no schedule {quoted(name)} is found" for name in names if name not in upstream]
    return outlook
