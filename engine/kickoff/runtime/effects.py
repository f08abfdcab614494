"""Carries out an instance's effects on other rows, in the transaction that saves it."""

import orjson

from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, Fault, InvalidInput, NotFound
from kickoff.process.signals import Answer, CancelChild, Hold, Listen, PassOn, Send, StartChild
from kickoff.runtime.abort import abort
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.children import Caller, start_child
from kickoff.runtime.held import Held
from kickoff.runtime.post_office import PostOffice
from kickoff.runtime.replies import refuse, reply
from kickoff.store import chains, inbox, waiters
from kickoff.store.chains import Claim
from kickoff.store.database import Transaction


def carry_out(tx: Transaction, catalog: Catalog, held: Held, row: Claim, now: Instant) -> None:
    office = PostOffice(tx, catalog, now)
    # The instance stops waiting first, so that no message that it sends or passes on is handed to it by mistake.
    changed = {effect.key for effect in held.effects if isinstance(effect, Listen | Hold)}
    if not held.state.outcome:
        waiters.remove(tx, row.chain, row.generation, changed)
    elif any(operation.later for operation in held.process.operations.values()):
        changed = {*waiters.remove_all(tx, row)}
    for effect in held.effects:
        match effect:
            case StartChild():
                start_child(tx, catalog, row, effect, now)
            case CancelChild():
                if child := chains.child_of(tx, row.chain, Caller.at(row, effect).dump()):
                    child.caller = None
                    abort(tx, child, "its caller no longer waits for it", now)
            case Send():
                _send(tx, office, held, row, effect, now)
            case Answer():
                reply(tx, effect.caller, effect.message, effect.fault, now)
            case PassOn():
                office.route(effect.envelope)
    if held.state.outcome:
        _leave(tx, office, held, row, changed)
    elif held.state.conversation:
        waiters.add(tx, row, held.process.name, {effect.key for effect in held.effects if isinstance(effect, Hold)})
        if keys := changed & held.state.conversation.listeners.keys():
            office.listen(row, held.process.name, keys)


def _send(tx: Transaction, office: PostOffice, held: Held, row: Claim, send: Send, now: Instant) -> None:
    caller = [*Caller.at(row, send)]
    parent = row.chain if send.process == held.process.name else None
    try:
        sent = office.send(send.process, send.operation, send.message, caller if send.waits else None, parent=parent)
    except (InvalidInput, NotFound, Conflict) as error:
        refuse(tx, caller, Fault("noReceiver" if isinstance(error, NotFound) else "invalidRequest", str(error)), now)
        return
    if not (send.waits and sent.will_reply):
        reply(tx, caller, None, None, now)


def _leave(tx: Transaction, office: PostOffice, held: Held, row: Claim, keys: set[str]) -> None:
    """The instance has ended. The messages that it did not get to read go to others."""
    if row.has_mail or held.letters_read:
        for letter in inbox.take_all(tx, row):
            if letter.id not in held.letters_read and (envelope := orjson.loads(letter.event).get("envelope")):
                office.route(envelope)
    if keys and held.process.held_sets:
        office.release(held.process.name, keys)
