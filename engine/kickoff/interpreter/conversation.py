"""The part of an instance's state that only a process with receives has."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from kickoff.interpreter.signals import Address
from kickoff.model.values import Fields


@dataclass(slots=True)
class Conversation:
    is_starting: bool = False
    """True until a start activity has taken the message that lies in the instance's input."""
    starter: Address = None
    deferred: list[int] = field(default_factory=list)
    """The frames that are entered again once the start message is taken."""
    requests: dict[int, dict[str, Address]] = field(default_factory=dict)
    """Who waits for a reply: by the frame that declares the message exchange, and by exchange and operation."""
    keys: dict[int, Sequence[str | None]] = field(default_factory=dict)
    """By frame: what each of its inbound messages waits for."""
    unsettled: set[int] = field(default_factory=set)
    """The frames whose keys change when a correlation set is initiated."""
    listeners: dict[str, set[int]] = field(default_factory=dict)
    """The reverse of `keys`."""

    def listen(self, frame: int, keys: Sequence[str | None]) -> None:
        self.keys[frame] = keys
        for key in filter(None, keys):
            self.listeners.setdefault(key, set()).add(frame)

    def unlisten(self, frame: int) -> set[str]:
        self.unsettled.discard(frame)
        keys = set(filter(None, self.keys.pop(frame, ())))
        for key in keys:
            self.listeners[key].remove(frame)
            if not self.listeners[key]:
                del self.listeners[key]
        return keys

    def callers(self) -> list[Address]:
        """Everyone who still waits for an answer."""
        addresses = [self.starter, *(address for open in self.requests.values() for address in open.values())]
        return [address for address in addresses if address]

    def dump(self) -> Fields:
        return {
            "isStarting": self.is_starting,
            "starter": self.starter,
            "deferred": self.deferred,
            "requests": [*self.requests.items()],
            "keys": [*self.keys.items()],
            "unsettled": sorted(self.unsettled),
        }

    @classmethod
    def load(cls, stored: Fields) -> Self:
        conversation = cls(stored["isStarting"], stored["starter"], stored["deferred"], dict(stored["requests"]))
        conversation.unsettled.update(stored["unsettled"])
        for frame, keys in stored["keys"]:
            conversation.listen(frame, keys)
        return conversation
