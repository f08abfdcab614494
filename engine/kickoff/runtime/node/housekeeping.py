"""Work that a node does now and then, beside its loop."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from kickoff.model.clock import Clock
from kickoff.model.errors import StoreError

log = logging.getLogger("kickoff")


@dataclass
class Chore:
    seconds: float
    work: Callable[[], bool | None]
    """Does one small piece, and returns True if there is more. Every node may be doing the same."""
    due: float = 0.0


class Housekeeping:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._chores: list[Chore] = []

    def every(self, seconds: float, work: Callable[[], bool | None]) -> None:
        self._chores.append(Chore(seconds, work))

    def do_due(self) -> bool:
        """Do a piece of each chore that is due, and say whether any has more."""
        has_more = False
        for chore in self._chores:
            if chore.due <= self._clock.monotonic():
                chore.due = self._clock.monotonic() + chore.seconds
                try:
                    if chore.work():
                        chore.due, has_more = 0.0, True
                except StoreError as error:
                    log.debug("Housekeeping waits: %s", error)  # the loop reports an outage
                except Exception:
                    log.exception("Housekeeping failed")
        return has_more
