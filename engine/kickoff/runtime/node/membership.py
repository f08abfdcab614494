"""A node's place among the others: its identity, and its judgement of who has died."""

import logging
import os
import secrets
import socket
from functools import partial
from pathlib import Path

from kickoff.model.clock import Clock
from kickoff.store import claims, nodes
from kickoff.store.database import Database, Transaction
from kickoff.store.nodes import Member

log = logging.getLogger("kickoff")

HEARTBEAT = 1.5
LEASE = 10.0


class Membership:
    def __init__(self, database: Database, clock: Clock, label: str) -> None:
        self._database = database
        self._clock = clock
        self._machine = _machine()
        self._watched: dict[int, tuple[int, float]] = {}
        self._last_look = 0.0
        self.label = label
        self.id: int | None = None
        """The fencing token of all its claims. None until it has joined, and again once it was taken for dead."""

    def join(self) -> int:
        id, now = secrets.randbits(52) + 1, self._clock.now()
        self._database.write(
            partial(nodes.join, member=Member(id, self.label, self._machine, os.getpid(), 0, now, now))
        )
        self.id = id
        return id

    def leave(self) -> None:
        if self.id is not None:
            self._database.write(partial(_remove, node=self.id, crashed=False))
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
        for member in dead:
            if freed := self._database.write(partial(_take_over, member=member)):
                log.warning("Node %s has died; %d of its runs will start again", member.label, freed)
        return bool(dead)

    def interrupted(self) -> None:
        """The database has failed us, so it may have failed the others too."""
        self._watched = {}

    def _has_exited(self, member: Member) -> bool:
        """After a restart on the same machine there is no need to sit out the lease."""
        if self._machine is None or member.machine != self._machine:
            return False
        try:
            os.kill(member.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


def _take_over(tx: Transaction, member: Member) -> int:
    return _remove(tx, member.id, crashed=True) if nodes.last_turn(tx, member.id, wait=False) == member.turn else 0


def _remove(tx: Transaction, node: int, crashed: bool) -> int:
    nodes.remove(tx, node)
    return claims.release_all(tx, node, crashed=crashed)


def _machine() -> str | None:
    try:
        boot, namespace = Path("/proc/sys/kernel/random/boot_id").read_text(), Path("/proc/self/ns/pid").readlink()
    except OSError:
        return None
    # Machines that were cloned from one snapshot differ only in name.
    return f"{boot.strip()} {namespace} {socket.gethostname()}"
