"""Work that a node does now and then, beside its loop."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from kickoff.model.clock import Clock
from kickoff.model.errors import StoreError

log = logging.getLogger("kickoff")


@dataclass
class Routine:
    seconds: float
    work: Callable[[], bool | None]
    """Does one small piece, and returns True if there is more. Every node may be doing the same."""
    due: float = 0.0


class Housekeeping:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._routines: list[Routine] = []

    def every(self, seconds: float, work: Callable[[], bool | None]) -> None:
        self._routines.append(Routine(seconds, work))

    def do_due(self) -> bool:
        """Do a piece of each routine that is due, and say whether any has more."""
        has_more = False
        for routine in self._routines:
            if routine.due <= self._clock.monotonic():
                routine.due = self._clock.monotonic() + routine.seconds
                try:
                    if routine.work():
                        routine.due, has_more = 0.0, True
                except StoreError as error:
                    log.debug("Housekeeping waits: %s", error)  # the loop reports an outage
                except Exception:
                    log.exception("Housekeeping failed")
        return has_more
