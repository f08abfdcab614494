"""What became of a schedule's slots, read straight from the tables."""

import json
from typing import NamedTuple


class Stretch(NamedTuple):
    first: int
    last: int
    slots: int
    outcome: str


def stretches(connection, chain):
    """In order of time: each slot that has run or is pending, and each record of skipped ones."""
    found = connection.exec_driver_sql(
        "SELECT slot, slots, outcome, CASE WHEN outcome = 'skipped' THEN detail END FROM kickoff_history"
        f" WHERE chain = {chain} AND slots > 0 UNION ALL SELECT slot, 1, 'pending', NULL FROM kickoff_instances"
        f" WHERE (id = {chain} OR run_of = {chain}) AND slot IS NOT NULL AND origin IS NULL"
    )
    return sorted(
        Stretch(slot, json.loads(skipped)["lastSlot"] if skipped else slot, slots, outcome)
        for slot, slots, outcome, skipped in found
    )


def gaps_and_overlaps(stretches, start, interval):
    """Nothing, if every slot from `start` on is accounted for exactly once."""
    expected, problems = start, []
    for stretch in stretches:
        if stretch.first != expected or stretch.last != stretch.first + (stretch.slots - 1) * interval:
            problems.append(f"expected the slot {expected}, but found {stretch}")
        expected = stretch.last + interval
    return problems
