"""An instance that a node has claimed, and advances in memory."""

import logging
from collections.abc import Sequence

import orjson

from kickoff.interpreter.definition import Process
from kickoff.interpreter.interpreter import advance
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
from kickoff.model.clock import Instant, from_iso
from kickoff.model.errors import Fault, StoreError
from kickoff.model.identity import Identity
from kickoff.model.values import Fields
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.workers.attempt import Attempt
from kickoff.store.chains import Claim
from kickoff.store.inbox import Letter

log = logging.getLogger("kickoff")

MAX_CRASHES = 3
# Past this, even faulting its calls seems to kill nodes. The margin is for nodes that keep dying for other reasons.
CRASHES_BEFORE_BLOCKING = 10


class ClaimedInstance:
    __slots__ = (
        "calls",
        "crashes",
        "effects",
        "identity",
        "is_dirty",
        "is_lost",
        "jobs",
        "letters_read",
        "messages",
        "problem",
        "process",
        "row",
        "state",
        "taken",
    )

    process: Process
    state: State
    identity: Identity
    calls: list[Call]
    """Open calls that no worker has been given."""
    effects: list[Effect]
    """Those that the next commit carries out."""

    def __init__(self, row: Claim, taken: float) -> None:
        self.row = row
        self.taken = taken
        self.crashes = row.crashes
        self.jobs: dict[int, Attempt] = {}
        self.messages: list[Fields] = []
        self.letters_read: set[int] = set()
        self.is_dirty = True
        """Whether it must be saved before any further call starts."""
        self.is_lost = False
        """Whether an abort has taken its row away."""
        self.problem: str | None = None
        """Why it cannot go on, and will be set aside."""

    @property
    def has_new_keys(self) -> bool:
        return any(isinstance(effect, Listen) for effect in self.effects)

    def open(self, catalog: Catalog, letters: Sequence[Letter], now: Instant) -> None:
        """Read the stored state and bring it up to `now`."""
        row = self.row
        try:
            self.process = catalog.deployed(row.definition).process
            self._load(now)
        except StoreError:
            raise
        except Exception as error:
            self.problem = f"its stored state cannot be read: {error!r}"
            return
        if self.crashes > CRASHES_BEFORE_BLOCKING:
            self.problem = f"{self.crashes} nodes in a row died while they held it"
            return
        # A claim stands in for a checkpoint. The interpreter is pure, so after a crash the same state and the same
        # time lead to the same calls, with the same idempotency keys. Anything more than calls is saved first.
        claimed_at = row.claimed_at or now
        if not letters or letters[0].sent_at > claimed_at:
            self.advance(TICK, claimed_at)
            if self.calls and not (self.effects or self.problem) and self.state.successor is None:
                self.is_dirty = False
            elif claimed_at != now:
                self._load(now)
        if self.state.is_stopping:
            self._answer_stopped_calls(now)
        if letters:
            self.read(letters, now)
        if self.is_dirty and (letters or claimed_at != now):
            self.advance(TICK, now)
        if self.crashes >= MAX_CRASHES:
            self._fail_calls(Fault(CRASHED, f"its node died {self.crashes} times while running it"), now)

    def read(self, letters: Sequence[Letter], now: Instant) -> None:
        for letter in letters:
            if letter.id not in self.letters_read and not (self.problem or self.state.outcome):
                self.letters_read.add(letter.id)
                self.advance(load_event(orjson.loads(letter.event)), now)

    def advance(self, event: Event, now: Instant) -> None:
        self.is_dirty = True
        if self.effects and event is TICK and self.has_new_keys:
            return  # a kept message may have come before the deadline, and is only found when the instance is saved
        try:
            effects = advance(self.process, self.state, event, self.identity, now)
        except Exception as error:
            log.exception("Instance %s cannot go on", self.identity.id)
            self.problem = f"the interpreter could not go on: {error!r}"
            return
        for effect in effects:
            if isinstance(effect, Call):
                self.calls.append(effect)
            elif isinstance(effect, StopCall):
                if job := self.jobs.get(effect.step):
                    job.cancel(stopped())
            elif not isinstance(effect, CancelCall):
                self.effects.append(effect)
            elif job := self.jobs.pop(effect.step, None):
                job.cancel(stopped("its branch of the process was ended"))
        if self.state.is_stopping and not isinstance(event, Returned):
            self._answer_stopped_calls(now)

    def _answer_stopped_calls(self, now: Instant) -> None:
        """Those that are not running are never started."""
        for call in [it for it in self.state.calls.values() if it.is_stopping and it.step not in self.jobs]:
            self.advance(Returned(call.step, call.attempt, fault=stopped()), now)

    def take_result(self, job: Attempt, node: str, now: Instant) -> None:
        call = job.call
        reruns, self.crashes = self.crashes, 0
        self.messages += job.context.messages
        self.advance(Returned(call.step, call.attempt, job.output, job.fault, job.began, node, reruns), now)

    def wake_at(self, now: Instant) -> Instant | None:
        """When one of its other branches is due, while it is held for a job."""
        return self.state.wake_at(now) if self.jobs and not (self.is_lost or self.problem) else None

    def take_calls(self) -> list[Call]:
        open_calls = self.state.calls
        calls, self.calls = [call for call in self.calls if open_calls.get(call.step) is call], []
        return calls

    def _load(self, now: Instant) -> None:
        row = self.row
        state = self.state = State.load(row.state or "", self.process.activities)
        self.calls, self.effects = [*state.calls.values()], []
        if self.process.is_schedule:
            # A run that was cut off begins anew, so the slots missed meanwhile count as an outage.
            began = now if state.calls or row.claimed_at else row.began_at or row.queued_at or now
            name, slot = state.input["schedule"]["name"], from_iso(state.input["slot"])
            self.identity = Identity(row.chain, row.generation, name, began, slot)
        else:
            self.identity = Identity(row.chain, row.generation, row.name or self.process.name, row.began_at or now)

    def _fail_calls(self, fault: Fault, now: Instant) -> None:
        calls = self.take_calls()
        for call in calls:
            self.advance(Returned(call.step, call.attempt, fault=fault, reruns=self.crashes - 1), now)
        if calls:
            self.crashes = 0
