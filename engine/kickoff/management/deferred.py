"""Carries out what was asked for in a caller's transaction, but needs locks that a node would have waited for."""

import logging
from contextlib import suppress
from functools import partial

import orjson

from kickoff.management import changes, messages, schedules
from kickoff.management.core import Core
from kickoff.model.access import Actor
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, InvalidInput, NotFound, StoreError
from kickoff.model.values import Fields, dumps
from kickoff.runtime.node.node import Node
from kickoff.store import deferred
from kickoff.store.database import Transaction

log = logging.getLogger("kickoff")

# For callers that die just after their commit. The others do it themselves.
_EVERY = 2.0
_AT_ONCE = 100


def add(tx: Transaction, request: Fields) -> None:
    deferred.add(tx, dumps({**request, "actor": changes.current_actor().name}))


def carry_out(core: Core) -> bool:
    """Some, in order and each once. True if there may be more."""
    with core.database.reading() as tx:
        waiting = deferred.oldest(tx, _AT_ONCE)
    if waiting:
        core.catalog.refresh()
    for id, stored in waiting:
        request = orjson.loads(stored)
        with changes.acting_as(Actor(request["actor"], "admin")):
            try:
                core.write(partial(_carry_out, core, id, request))
            except (Conflict, InvalidInput, NotFound) as error:
                core.write(partial(_give_up, id, request, str(error)))
    return len(waiting) == _AT_ONCE


def try_to_carry_out(core: Core) -> None:
    with suppress(StoreError):
        while carry_out(core):
            pass


def add_housekeeping(core: Core, node: Node) -> None:
    node.housekeeping.every(_EVERY, partial(carry_out, core))


def _carry_out(core: Core, id: int, request: Fields, tx: Transaction, now: Instant) -> None:
    if not deferred.remove(tx, id):
        return
    if "schedule" in request:
        schedules.apply_in(core, tx, schedules.check_for(core, request["schedule"], request["fields"], now), now)
    else:
        messages.send_checked(
            core, tx, now, request["process"], request["operation"], request["message"], request["key"]
        )


def _give_up(id: int, request: Fields, cause: str, tx: Transaction, now: Instant) -> None:
    if deferred.remove(tx, id):
        target = request.get("schedule") or f"{request['process']}.{request['operation']}"
        log.error("What was committed for %s cannot be carried out: %s", target, cause)
        changes.record(tx, now, "refused", target, after={"cause": cause})
