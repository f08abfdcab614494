"""The base of the activity tree, and the plug for expression languages."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from kickoff.model.clock import Instant
from kickoff.model.errors import Fault
from kickoff.model.identity import Identity
from kickoff.model.values import Fields, Json

if TYPE_CHECKING:
    from kickoff.interpreter.inbound import Inbound
    from kickoff.interpreter.run import Run
    from kickoff.interpreter.signals import Delivered, Returned
    from kickoff.interpreter.state import Frame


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

Parts = Sequence[tuple[str, "Activity"]]


class Overlay:
    """Variables that hide those beneath."""

    def __init__(self, beneath: Variables) -> None:
        self.beneath = beneath
        self.now = beneath.now
        self.instance = beneath.instance
        self.values: Fields = {}

    def read(self, name: str) -> Json:
        return self.values[name] if name in self.values else self.beneath.read(name)


class Activity:
    """A node of a compiled process. It is shared by all instances: what one of them is up to lives in a `Frame`."""

    kind: ClassVar[str]
    """Its BPEL word."""
    quiet = False
    """True if it may be entered while an instance is being created, before any node has claimed it."""
    notes_own_faults: ClassVar[bool] = False
    """True if a fault that it raises is in the trail already."""
    repeats: ClassVar[bool] = False
    """True if it runs its part many times."""
    ignores_stop: ClassVar[bool] = False
    """True if it is still entered when the instance has been asked to stop."""

    index = -1
    """Its place in the process, in reading order. Stored frames refer to it by this."""
    name: str | None = None
    definition: Json = None
    """What the user wrote, in any form that does not change with layout. Without it, its parts stand for it."""
    step_id = ""
    """Unique in the process, and the same in every version that has this step. `Process` works it out."""
    has_twin = False
    """True if another step is written exactly alike, so that only their order tells their ids apart."""
    summary = ""
    """A few words on what it does, for people."""
    reinstantiates = False
    """True if it hands the chain on. An instance of such a process that faults before that blocks its chain."""
    inbounds: Sequence["Inbound"] = ()
    """The messages that it waits for."""
    creates = False
    """True if it is a start activity."""
    own_sets: Collection[str] = ()
    """The correlation sets that are declared anew for each message that it takes."""
    isolated = False
    """True if it runs in turn with the other such activities, once the links that lead into it have a status."""
    links: Sequence[str] = ()
    """The links that it declares."""
    leaving: Sequence[str] = ()
    """The links that lead out of it. `Process` works them out."""

    @property
    def label(self) -> str:
        return self.name or f"{self.kind} {self.summary}".strip()

    def parts(self) -> Parts:
        """The activities directly inside this one, each with a word on its role there, such as "else"."""
        return ()

    def links_leaving(self, from_parts: set[str]) -> set[str]:
        return from_parts.difference(self.links)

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

    def deliver(self, run: "Run", frame: "Frame", event: "Delivered") -> None:
        """A message has come that the frame waits for."""

    def catch(self, run: "Run", frame: "Frame", fault: Fault) -> bool:
        """A fault is passing outwards through this frame. True stops it here."""
        return False

    def cancel(self, run: "Run", frame: "Frame") -> None:
        """The frame is to wait for nothing any more."""

    def stop(self, run: "Run", frame: "Frame") -> bool:
        """The instance is asked to stop. True if the frame has passed that on, and waits for the answer."""
        return False

    def is_handling(self, frame: "Frame") -> bool:
        """True if what runs inside the frame is a handler, which a stop lets finish."""
        return False

    def resists_termination(self, run: "Run", frame: "Frame") -> bool:
        """True if what is open inside the frame must be left to finish."""
        return False

    def wind_down(self, run: "Run", frame: "Frame") -> bool:
        """The frame is being terminated, and nothing inside it is open. True if it has more to wait for."""
        return False


def in_reading_order(activity: Activity) -> Iterator[Activity]:
    yield activity
    for _, part in activity.parts():
        yield from in_reading_order(part)
