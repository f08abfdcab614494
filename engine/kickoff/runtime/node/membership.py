"""A node's place among the others: its identity, and its judgement of who has died."""

import logging
import os
import secrets
import socket
from functools import partial
from pathlib import Path

from kickoff.model.clock import SECOND, Clock, Instant
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.node import deaths
from kickoff.store import claims, nodes
from kickoff.store.database import Database, Transaction
from kickoff.store.nodes import Member
from kickoff.store.pools import calls

log = logging.getLogger("kickoff")

HEARTBEAT = 1.5
LEASE = 10.0


class Membership:
    def __init__(self, database: Database, catalog: Catalog, clock: Clock, label: str) -> None:
        self._database = database
        self._catalog = catalog
        self._clock = clock
        self._machine = _machine()
        self._watched: dict[int, tuple[int, float]] = {}
        self._last_look = 0.0
        self._predecessors: set[int] = set()
        """The nodes of its name that it found when it joined, and has not seen alive since."""
        self.label = label
        self.id: int | None = None
        """The fencing token of all its claims. None until it has joined, and again once it was taken for dead."""

    def join(self) -> int:
        id, now = secrets.randbits(52) + 1, self._clock.now()

        def write(tx: Transaction) -> set[int]:
            namesakes = {member.id for member in nodes.everyone(tx) if member.label == self.label}
            nodes.join(tx, Member(id, self.label, self._machine, os.getpid(), 0, now, now))
            deaths.note_return(tx, self._catalog, self.label, now)
            return namesakes

        self.id, self._predecessors = id, self._database.write(write)
        return id

    def leave(self) -> None:
        if self.id is not None:
            self._database.write(partial(_remove, node=self.id, now=self._clock.now(), crashed=False))
            self.id = None

    def reap(self) -> bool:
        """Free the claims of dead nodes, and say if there were any. Called after each heartbeat that succeeds.

        A node is dead if its count of turns has stood still for a lease of our own time, all through which our own
        heartbeats got through. So neither a skewed clock nor a database outage makes anyone look dead.
        """
        with self._database.reading() as tx:
            nodes.align(tx, self._clock)
            others = [member for member in nodes.everyone(tx) if member.id != self.id]
        now = self._clock.monotonic()
        watched = self._watched if now - self._last_look < LEASE / 2 else {}
        self._last_look, self._watched = now, {}
        dead = []
        for member in others:
            turn, since = watched.get(member.id, (None, now))
            self._watched[member.id] = (member.turn, since := since if turn == member.turn else now)
            if now - since >= LEASE or self._has_exited(member):
                dead.append(member)
            elif turn not in (None, member.turn) or self._is_on_this_machine(member):
                self._predecessors.discard(member.id)
        for member in dead:
            if freed := self._database.write(partial(self._take_over, member=member)):
                log.warning("Node %s has died; %d of its runs will start again", member.label, freed)
        return bool(dead)

    def interrupted(self) -> None:
        """The database has failed us, so it may have failed the others too."""
        self._watched = {}

    def _take_over(self, tx: Transaction, member: Member) -> int:
        if nodes.last_turn(tx, member.id, wait=False) != member.turn:
            return 0
        next_beat = member.seen_at + 2 * HEARTBEAT * SECOND
        was_restarted = member.id in self._predecessors or any(
            other.label == member.label and other.started_at > next_beat for other in nodes.everyone(tx)
        )
        if not was_restarted:
            deaths.note_death(tx, self._catalog, member, self._clock.now())
        return _remove(tx, member.id, self._clock.now(), crashed=True)

    def _is_on_this_machine(self, member: Member) -> bool:
        return self._machine is not None and member.machine == self._machine

    def _has_exited(self, member: Member) -> bool:
        """After a restart on the same machine there is no need to sit out the lease."""
        if not self._is_on_this_machine(member):
            return False
        try:
            os.kill(member.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


def _remove(tx: Transaction, node: int, now: Instant, crashed: bool) -> int:
    nodes.remove(tx, node)
    freed = claims.release_all(tx, node, crashed=crashed)
    calls.release_all(tx, node, now, crashed=crashed)
    return freed


def _machine() -> str | None:
    try:
        boot, namespace = Path("/proc/sys/kernel/random/boot_id").read_text(), Path("/proc/self/ns/pid").readlink()
    except OSError:
        return None
    # Machines that were cloned from one snapshot differ only in name.
    return f"{boot.strip()} {namespace} {socket.gethostname()}"
