"""The base of the activity tree, and the plug for expression languages."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from kickoff.model.clock import Instant
from kickoff.model.context import Identity
from kickoff.model.errors import Fault
from kickoff.model.values import Json

if TYPE_CHECKING:
    from kickoff.process.run import Run
    from kickoff.process.signals import Returned
    from kickoff.process.state import Frame


class Variables(Protocol):
    """What an expression can see."""

    @property
    def now(self) -> Instant: ...

    @property
    def instance(self) -> Identity: ...

    def read(self, name: str) -> Json:
        """Raises `KeyError` if no enclosing scope has the variable."""


# An expression gives the same value for the same variables, changes none of them, and fails only with a Fault.
Expression = Callable[[Variables], Any]


class Activity:
    """A node of a compiled process. It is shared by all instances: what one of them is up to lives in a `Frame`."""

    kind: ClassVar[str]
    """Its BPEL word."""
    quiet: ClassVar[bool] = False
    """True if it may be entered while an instance is being created, before any node has claimed it."""
    notes_own_faults: ClassVar[bool] = False
    """True if a fault that it raises is in the trail already."""

    index = -1
    """Its place in the process, in reading order. Stored frames refer to it by this."""
    name: str | None = None
    summary = ""
    """A few words on what it does, for people."""

    @property
    def label(self) -> str:
        return self.name or f"{self.kind} {self.summary}".strip()

    def parts(self) -> Sequence[tuple[str, "Activity"]]:
        """The activities directly inside this one, each with a word on its role there, such as "else"."""
        return ()

    def enter(self, run: "Run", frame: "Frame") -> None:
        """Begin. Sooner or later the activity calls `run.finish(frame)` or raises a `Fault`."""
        run.finish(frame)

    def resume(self, run: "Run", frame: "Frame", child: "Frame") -> None:
        """A child has finished."""
        run.finish(frame)

    def wake(self, run: "Run", frame: "Frame") -> None:
        """The frame's timer is due."""
        run.finish(frame)

    def returned(self, run: "Run", frame: "Frame", event: "Returned") -> None:
        """The frame's call has ended."""

    def catch(self, run: "Run", frame: "Frame", fault: Fault) -> bool:
        """A fault is passing outwards through this frame. True stops it here."""
        return False

    def cancel(self, run: "Run", frame: "Frame") -> None:
        """The frame is being closed before its end."""
