"""An instance that a node has claimed, and advances in memory."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence

import orjson

from kickoff.interpreter import scheduling
from kickoff.interpreter.definition import Process
from kickoff.interpreter.interpreter import advance
from kickoff.interpreter.invoke import next_poll
from kickoff.interpreter.packing import NOTHING, Stored, unpack
from kickoff.interpreter.signals import (
    CRASHED,
    TICK,
    Call,
    CancelCall,
    Effect,
    Event,
    Listen,
    Returned,
    StopCall,
    load_event,
    stopped,
)
from kickoff.interpreter.state import State
from kickoff.model.clock import SECOND, Instant
from kickoff.model.errors import Conflict, Fault, InvalidInput, NotFound, StoreError
from kickoff.model.identity import Identity
from kickoff.model.pool import HOLDS_A_PLACE, takes_a_turn
from kickoff.model.values import Fields
from kickoff.runtime import hidden
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.pools.permits import Permit
from kickoff.runtime.workers.attempt import Attempt
from kickoff.store import inbox
from kickoff.store.claims import JOINS_A_POOL
from kickoff.store.inbox import Mail
from kickoff.store.instances import Claim, Instance
from kickoff.store.tables import InstanceId

log = logging.getLogger("kickoff")

MAX_CRASHES = 3
# Past this, even faulting its calls seems to kill nodes. The margin is for nodes that keep dying for other reasons.
CRASHES_BEFORE_BLOCKING = 10
# What would go wrong with an instance on any node. Other errors, such as a lack of memory, are this node's.
ITS_OWN_FAULT = (
    *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError, StopIteration),
    *(Fault, InvalidInput, NotFound, Conflict),
)
_PUT_OFF_FOR = 2 * SECOND
# The root of an instance whose first call an earlier release may have made, with a key that is made of its id.
_KEYS_BY_ID = "schema 0005 "

ReadValues = Callable[[InstanceId, Collection[str]], Mapping[str, list[str]]]


class ClaimedInstance:
    __slots__ = (
        "attempts",
        "calls",
        "catalog",
        "cut_off",
        "effects",
        "identity",
        "is_dirty",
        "is_lost",
        "mail_read",
        "mail_revision",
        "messages",
        "needs_code",
        "permits",
        "pools_only",
        "problem",
        "process",
        "put_off_until",
        "row",
        "save_by",
        "state",
        "taken_at",
        "uses_pools",
        "values",
    )

    process: Process
    state: State
    identity: Identity
    calls: list[Call]
    """Open calls that no worker has been given."""
    effects: list[Effect]
    """Those that the next commit carries out."""

    def __init__(
        self,
        row: Claim,
        taken_at: float,
        values: Stored = NOTHING,
        permits: Sequence[Permit] = (),
        pools_only: bool = False,
    ) -> None:
        self.row = row
        self.taken_at = taken_at
        self.values = values
        self.permits = permits
        """Those that no call has been started with."""
        # A job stands in line before it has made its call, and may be woken there by a stop.
        self.uses_pools = bool(permits or (row.has_mail and isinstance(row, Instance) and row.lane == JOINS_A_POOL))
        self.pools_only = pools_only
        """Whether its node leaves calls in no pool to others."""
        self.attempts: dict[int, Attempt] = {}
        """By step."""
        self.cut_off: Sequence[Attempt] = ()
        """Those that a fault has just cut off, and whose results a resume would use."""
        self.messages: list[Fields] = []
        """What its calls have asked to be sent, each as a run of its own."""
        self.mail_read: set[int] = set()
        self.mail_revision: int | None = None
        """The revision of its row at which it had read all of its mail."""
        self.is_dirty = True
        """Whether it must be saved before any further call starts."""
        self.save_by: float | None = None
        """Set while its save waits for its workflow's next commands, so that one commit does for both."""
        self.is_lost = False
        """Whether an abort has taken its row away."""
        self.needs_code = False
        """Whether this node cannot import what one of its calls names."""
        self.problem: str | None = None
        """Why it cannot go on, and will be blocked."""
        self.put_off_until: Instant | None = None
        """Set if this node cannot go on with it, and gives it back as it was last saved."""

    @property
    def is_sound(self) -> bool:
        return not (self.problem or self.put_off_until)

    @property
    def own_slot(self) -> Instant | None:
        return self.identity.slot if self.identity.is_scheduled else None

    @property
    def needs_schedule(self) -> bool:
        """Whether saving it concerns its schedule. A firing that goes well, and has a successor, does not."""
        row = self.row
        if row.name is None or not self.is_sound:
            return bool(row.name and self.problem)
        outcome, successor = self.state.outcome, self.state.successor
        if outcome is None:
            if self.state.is_blocked:
                return True
            return (successor is not None or bool(self.needs_code and row.needs_schedule)) and not row.run_of
        is_plain = outcome == "completed" and successor is not None and not scheduling.ends_the_schedule(successor)
        return bool(row.needs_schedule or row.run_of or not is_plain)

    def may_have_unread_mail(self, row: Claim) -> bool:
        return bool(row.has_mail) and row.revision != self.mail_revision

    def key_of(self, call: Call) -> str | None:
        """None for a call that an earlier release began, which keeps the key that it had."""
        lineage = self.state.lineage
        is_old = not call.occurrence or lineage.root.startswith(_KEYS_BY_ID)
        return None if is_old else lineage.key(call.occurrence, call.request)

    def for_others(self, error: str) -> str:
        return hidden.for_others(error, self.catalog, self.row.definition, self.state.input)

    def open(self, catalog: Catalog, read_values: ReadValues, mail: Sequence[Mail], now: Instant) -> None:
        """Read the stored state and bring it up to `now`."""
        row, self.catalog = self.row, catalog
        try:
            self.process = catalog.deployed(row.definition).process
            self._load(read_values, now)
        except StoreError:
            raise
        except Exception as error:
            self._give_up("its stored state cannot be read", error, now)
            return
        if row.crashes > CRASHES_BEFORE_BLOCKING:
            self.problem = f"{row.crashes} nodes in a row died while they had it"
            return
        # A claim stands in for a save. The interpreter is pure, so after a crash the same state and the same
        # time lead to the same calls, with the same idempotency keys. Anything more than calls is saved first.
        claimed_at = row.claimed_at or now
        if not mail or mail[0].sent_at > claimed_at:
            self.advance(TICK, claimed_at)
            has_only_calls = self.calls and not (self.effects or (self.uses_pools and self.waiting_calls()))
            if has_only_calls and self.is_sound and self.state.successor is None:
                self.is_dirty = False
            elif claimed_at != now:
                self._load(read_values, now)
        if row.crashes:
            self._count_crashes()
        if self.state.is_stopping or self.process.function:
            self._answer_stopped_calls(now)
        if row.has_mail:
            self.read(mail, now)
        if self.is_dirty and (mail or claimed_at != now):
            self.advance(TICK, now)
        if row.crashes >= MAX_CRASHES:
            self._fail_crashed_calls(now)

    def read(self, mail: Sequence[Mail], now: Instant) -> None:
        """`mail` is the oldest in its inbox, as of its row's present revision."""
        for item in mail:
            if item.id in self.mail_read:
                continue
            if not self.is_sound or self.state.outcome:
                return
            self.mail_read.add(item.id)
            stored = orjson.loads(item.event)
            self.state.add_secrets(stored.get("envelope", stored).get("secrets", ()))
            self.advance(load_event(stored), now)
        if len(mail) < inbox.BATCH:
            self.mail_revision = self.row.revision

    def advance(self, event: Event, now: Instant) -> None:
        self.is_dirty = True
        if not self.is_sound:
            return
        if self.effects and event is TICK and any(isinstance(effect, Listen) for effect in self.effects):
            return  # a kept message may have come before the deadline, and is only found when the instance is saved
        try:
            effects = advance(self.process, self.state, event, self.identity, now)
        except Exception as error:
            self._give_up("the interpreter could not go on", error, now)
            return
        asks_to_stop = False
        for effect in effects:
            if isinstance(effect, Call):
                if self._may_start(effect):
                    self.calls.append(effect)
            elif isinstance(effect, StopCall):
                if attempt := self.attempts.get(effect.step):
                    attempt.cancel(stopped())
                else:
                    asks_to_stop = True
            elif isinstance(effect, CancelCall):
                self.state.crashes.pop(effect.step, None)
                if attempt := self.attempts.pop(effect.step, None):
                    attempt.cancel(stopped("its branch of the process was ended"))
                    self.cut_off = [*self.cut_off, attempt] if self.state.recovery else ()
            else:
                self.effects.append(effect)
        if asks_to_stop:
            self._answer_stopped_calls(now)

    def take_result(self, ended: Attempt, node: str, now: Instant) -> None:
        call, state = ended.call, self.state
        self.messages += ended.context.messages
        if ended.secrets:
            state.add_secrets(ended.secrets)
        reruns = state.crashes.pop(call.step, 0)
        self.advance(
            Returned(call.step, call.attempt, ended.output, ended.fault, ended.began, node, reruns, ended.unkept), now
        )

    def wake_at(self, now: Instant) -> Instant | None:
        """When one of its other branches is due, while the node keeps it for a call."""
        return self.state.wake_at(now) if self.attempts and self.is_sound and not self.is_lost else None

    def take_turn(self) -> list[Call]:
        """A workflow's own call, if that is to be made. It changes nothing outside, so it need not wait for a save."""
        turn = [call for call in self.calls if call.kind == "workflow" and self.state.calls.get(call.step) is call]
        self.calls = [call for call in self.calls if call.kind != "workflow"]
        return turn

    def take_calls(self) -> list[Call]:
        if self.state.recovery is not None and self.state.is_blocked:
            return []
        open_calls = self.state.calls
        calls, self.calls = [call for call in self.calls if open_calls.get(call.step) is call], []
        return calls

    def admit(self, permit: Permit) -> None:
        self.permits, self.uses_pools = [*self.permits, permit], True
        self.calls += [call for call in self.waiting_calls([permit]) if permit.covers(call)]

    def use_permit(self, call: Call, now: Instant) -> Permit | None:
        """None if the call has been answered instead, since no worker is to perform it."""
        permit = next(permit for permit in self.permits if permit.covers(call))
        if permit.call.crashes:
            self.state.crashes[call.step] = permit.call.crashes
        if permit.call.crashes >= MAX_CRASHES:
            self._fail_crashed_calls(now)
        elif isinstance(answer := permit.answer(call), Fault):
            self.advance(Returned(call.step, call.attempt, fault=answer), now)
        elif answer:
            permit.ended_at = now
            self.advance(Returned(call.step, call.attempt, answer), now)
        else:
            self.permits = [other for other in self.permits if other is not permit]
            return permit
        return None

    def unused_permits(self, *, is_kept: bool) -> list[Permit]:
        calls = self.state.calls.values() if is_kept else ()
        return [permit for permit in self.permits if not any(map(permit.covers, calls))]

    def waiting_calls(self, given_back: Collection[Permit] = ()) -> list[Call]:
        """Those that need a permit and have none."""
        busy = {*self.attempts, *(permit.call.step for permit in self.permits if permit not in given_back)}
        return [call for step, call in self.state.calls.items() if step not in busy and takes_a_turn(call.request)]

    def polling_steps(self) -> list[int]:
        """Those that keep a place in a pool for work that goes on elsewhere."""
        state = self.state
        polls = [step for step in state.timers if HOLDS_A_PLACE in next_poll(state.frames[step])]
        return polls + [step for step, call in state.calls.items() if HOLDS_A_PLACE in call.request]

    def _may_start(self, call: Call) -> bool:
        if not takes_a_turn(call.request):
            return not self.pools_only or HOLDS_A_PLACE in call.request
        self.uses_pools = True
        return any(permit.covers(call) for permit in self.permits)

    def _load(self, read_values: ReadValues, now: Instant) -> None:
        row, process = self.row, self.process
        stored = orjson.loads(row.state)
        self.values = unpack(stored, lambda names: read_values(row.key, names), self.values)
        state = self.state = State.load(stored, process.activities)
        self.calls, self.effects = [*filter(self._may_start, state.calls.values())], []
        if row.began_at and self.polling_steps():
            self.uses_pools = True
        if not process.is_schedule:
            began = row.began_at or now
        elif state.calls or row.claimed_at:
            began = now  # a run that was cut off begins anew, so the slots missed meanwhile count as an outage
        else:
            began = row.began_at or row.queued_at or now
        slot, date, purpose = state.lineage[1:4]
        name = row.name or purpose or process.name
        self.identity = Identity(row.chain, row.generation, name, began, slot, date, process.is_schedule)

    def _give_up(self, what: str, error: Exception, now: Instant) -> None:
        # The JSON parser reports a lack of memory as malformed input.
        is_short_of_memory = isinstance(error, orjson.JSONDecodeError) and "memory" in error.msg.lower()
        if isinstance(error, ITS_OWN_FAULT) and not is_short_of_memory:
            log.exception("Instance %s cannot go on", self.row.public_id)
            self.problem = f"{what}: {error!r}"
        else:
            log.warning("Instance %s is put off, since %s on this node: %r", self.row.public_id, what, error)
            self.put_off_until = now + _PUT_OFF_FOR

    def _count_crashes(self) -> None:
        """Each crash since the last save has cut off the calls that were open then, and no others."""
        crashes = self.state.crashes
        if new := self.row.crashes - max(crashes.values(), default=0):
            # A call in a pool may only have been waiting. Its permit says how often it was cut off.
            cut_off = [step for step, call in self.state.calls.items() if not takes_a_turn(call.request)]
            crashes.update({step: crashes.get(step, 0) + new for step in cut_off})

    def _fail_crashed_calls(self, now: Instant) -> None:
        for step, crashes in [*self.state.crashes.items()]:
            if crashes >= MAX_CRASHES and (call := self.state.calls.get(step)):
                del self.state.crashes[step]
                fault = Fault(CRASHED, f"its node died {crashes} times while running it")
                self.advance(Returned(step, call.attempt, fault=fault, reruns=crashes - 1), now)

    def _answer_stopped_calls(self, now: Instant) -> None:
        """Those that are not running are never started."""
        for call in [it for it in self.state.calls.values() if it.is_stopping and it.step not in self.attempts]:
            self.state.crashes.pop(call.step, None)
            self.advance(Returned(call.step, call.attempt, fault=stopped()), now)
