"""What an instance knows about itself, and the idempotency keys that follow from that."""

import secrets
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple

import orjson

from kickoff.model.clock import Instant
from kickoff.model.values import Json


class Lineage(NamedTuple):
    """What an instance is given by whatever starts it. No counter goes into it, since a restore winds those back."""

    root: str
    """Its schedule's random id, the key of the step that started it, or else random."""
    slot: Instant | None = None
    date: str | None = None
    """That of the slot, in its schedule's zone."""
    name: str | None = None
    """For a run that belongs to no schedule, such as an alert's: what it is for."""
    group: str | None = None
    parent: str | None = None
    """The id of the instance that called it."""
    trace: str | None = None
    """The W3C traceparent of whatever started it."""

    def key(self, occurrence: str, request: Json) -> str:
        """The same for every attempt at one call, and for no other call anywhere."""
        call = orjson.dumps((self.root, self.slot, occurrence, request), option=orjson.OPT_SORT_KEYS)
        return blake2b(call, digest_size=16).hexdigest()

    def passed_on(self, occurrence: str, request: Json) -> "Lineage":
        """For the instance that a step starts."""
        return self._replace(root=self.key(occurrence, request), name=None, trace=None)


def random_root() -> str:
    return secrets.token_hex(12)


@dataclass(slots=True)
class Identity:
    """Its id is (chain, generation), and is never reused."""

    chain: int
    generation: int
    name: str
    """The name of its schedule, or else of its process."""
    began: Instant
    slot: Instant | None = None
    date: str | None = None
    is_scheduled: bool = False
    """True if it is a schedule's own run. That run's children only share its slot."""
    trace: str | None = None
    """The W3C traceparent of its span, on a node that traces."""

    @property
    def id(self) -> str:
        return f"{self.chain}.{self.generation}"
