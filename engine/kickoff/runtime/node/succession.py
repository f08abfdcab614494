"""How a chain goes on after an instance, in the same transaction as that instance's end."""

from typing import NamedTuple

import orjson

from kickoff.languages.yaml.expressions.time_filters import to_inputs, to_position
from kickoff.model.clock import Instant
from kickoff.model.values import Fields
from kickoff.runtime import rows
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.store.chains import Chain, Claim
from kickoff.store.history import Record
from kickoff.timing.catch_up import Position, after_edit, after_running
from kickoff.timing.rule import Rule


class Succession(NamedTuple):
    columns: Fields
    skipped: list[Record]
    has_run: bool
    """False if the instance only passed over its slot."""


def succeed(catalog: Catalog, held: ClaimedInstance, row: Claim, changed_inputs: Fields, now: Instant) -> Succession:
    """The instance has re-instantiated itself."""
    deployed, input = catalog.newest_like(held.process.name, row.definition), held.state.input
    if not held.process.is_schedule:
        columns = rows.for_instance(deployed, {**input, **changed_inputs}, held.identity.name, now)
        return Succession(
            {**columns, "runs": row.runs + 1, "lane": "", "generation": rows.next_generation(row)}, [], True
        )
    schedule, position = input["schedule"], to_position({**input, **changed_inputs})
    has_run = position.runs > input["runs"]
    if row.edited_at is not None:
        schedule, position = _apply_edit(held, row, position, now)
    columns = rows.for_slot(deployed, schedule, position, now)
    if position.slot is not None:
        columns["generation"] = rows.next_generation(row)
    if row.status == "paused":
        columns["wake_at"] = None
    return Succession(columns, rows.skipped_records(row, position, now) if position.skipped else [], has_run)


def after_stop(held: ClaimedInstance, now: Instant) -> Fields:
    """The next inputs of a schedule that was stopped where no handler re-instantiates it, such as in its wait."""
    input, identity = held.state.input, held.identity
    return to_inputs(after_running(Rule(input["schedule"]), identity.slot or 0, input["runs"], identity.began, now))


def block(catalog: Catalog, held: ClaimedInstance, row: Claim, reason: str, now: Instant) -> Fields:
    """The instance has failed before it could re-instantiate. Its successor gets the same input, and waits."""
    columns = rows.for_instance(
        catalog.newest_like(held.process.name, row.definition), held.state.input, held.identity.name, now
    )
    return {**columns, "generation": rows.next_generation(row), "wake_at": None, "status": "blocked", "reason": reason}


def _apply_edit(held: ClaimedInstance, row: Claim, position: Position, now: Instant) -> tuple[Fields, Position]:
    assert isinstance(row, Chain), "an edited row is read whole"
    old, new = Rule(held.state.input["schedule"]), Rule(orjson.loads(row.settled or ""))
    slot, began = held.identity.slot or 0, held.identity.began
    has_run = position.runs > held.state.input["runs"]
    pending = Position(old.without_limits().after(slot) if has_run else slot, position.runs)
    return new.schedule, after_edit(old, new, pending, row.edited_at or now, now, began)
