"""Doing a request once, however often it is made with the same key."""

from typing import Literal, NamedTuple

from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, quoted
from kickoff.model.job import JobOptions
from kickoff.model.values import Json, digest
from kickoff.store import keys
from kickoff.store.database import Transaction
from kickoff.store.keys import NO_CHAIN, Use


class Once(NamedTuple):
    key: str
    digest: str
    request: str

    @classmethod
    def of(cls, kind: Literal["start", "message"], key: str, request: Json) -> "Once":
        """Jobs and starts share their keys, and messages have their own."""
        key = str(JobOptions.parse({"key": key}).key)
        return cls(key, digest([kind, key]), digest(request))

    def earlier(self, tx: Transaction, now: Instant) -> Use | None:
        """If there is none, the request is to be carried out, and `done` called, in this transaction."""
        use = keys.take(tx, self.digest, self.request, now)
        if use and use.request != self.request:
            holder = f", which started {use.chain}.1" if use.chain else ""
            raise Conflict(f"key: {quoted(self.key)} was used for a different request{holder}")
        return use

    def done(self, tx: Transaction, chain: int = NO_CHAIN, answer: str | None = None) -> None:
        keys.complete(tx, self.digest, chain, answer)
