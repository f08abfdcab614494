"""The base of the activity tree, and the frames in which an instance runs it."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar

from kickoff.interpreter.inbound import Inbound
from kickoff.interpreter.signals import Delivered, Returned
from kickoff.model.errors import Fault, InvalidInput, quoted
from kickoff.model.values import Fields, Json

Parts = Sequence[tuple[str, "Activity"]]
# The `Run` that drives an activity. It is built on this module, so only subclasses can name its type.
AnyRun = Any
# The hidden variable of a frame whose step is not named after its activity.
STEP_NAME = " name"


class Frame:
    """One occurrence of an activity that has not ended."""

    __slots__ = ("activity", "children", "data", "id", "parent", "variables")

    def __init__(
        self, id: int, activity: "Activity", parent: "Frame | None", data: Any = None, variables: Fields | None = None
    ) -> None:
        self.id = id
        self.activity = activity
        self.parent = parent
        self.data = data
        """The activity's own notes, as JSON."""
        self.variables = variables
        self.children: dict[int, Frame] = {}
        if parent is not None:
            parent.children[id] = self

    @property
    def label(self) -> str:
        return str((self.variables or {}).get(STEP_NAME) or self.activity.label)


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
    blocks_on_fault = False
    """True if its fault waits for a person, before any handler sees it."""
    may_recur = True
    """False if it stands in nothing that repeats."""
    has_twin = False
    """True if another step is written exactly alike, so that only their order tells their ids apart."""
    summary = ""
    """A few words on what it does, for people."""
    reinstantiates = False
    """True if it hands the chain on. An instance of such a process that faults before that blocks its chain."""
    inbounds: Sequence[Inbound] = ()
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

    def enter(self, run: AnyRun, frame: Frame) -> None:
        """Begin. Sooner or later the activity calls `run.finish(frame)` or raises a `Fault`."""
        run.finish(frame)

    def resume(self, run: AnyRun, frame: Frame, child: Frame) -> None:
        """A child has finished."""
        run.finish(frame)

    def wake(self, run: AnyRun, frame: Frame) -> None:
        """The frame's timer is due."""
        run.finish(frame)

    def returned(self, run: AnyRun, frame: Frame, event: Returned) -> None:
        """The frame's call has ended."""

    def deliver(self, run: AnyRun, frame: Frame, event: Delivered) -> None:
        """A message has come that the frame waits for."""

    def catch(self, run: AnyRun, frame: Frame, fault: Fault) -> bool:
        """A fault is passing outwards through this frame. True stops it here."""
        return False

    def cancel(self, run: AnyRun, frame: Frame) -> None:
        """The frame is to wait for nothing any more."""

    def stop(self, run: AnyRun, frame: Frame) -> bool:
        """The instance is asked to stop. True if the frame has passed that on, and waits for the answer."""
        return False

    def takes_stop(self, run: AnyRun, frame: Frame) -> bool:
        """The instance is asked to stop, and this is its root. True if it sees to that for all that is inside it."""
        return False

    def is_handling(self, frame: Frame) -> bool:
        """True if what runs inside the frame is a handler, which a stop lets finish."""
        return False

    def resists_termination(self, run: AnyRun, frame: Frame) -> bool:
        """True if what is open inside the frame must be left to finish."""
        return False

    def wind_down(self, run: AnyRun, frame: Frame) -> bool:
        """The frame is being terminated, and nothing inside it is open. True if it has more to wait for."""
        return False

    def why_not_resumable(self, frame: Frame) -> str | None:
        """Asked of a frame that has failed, before it is resumed."""
        return None

    def arguments(self, frame: Frame) -> Fields | None:
        """What a person may correct at this failed step, if that is not the process's variables."""
        return None

    def correct(self, frame: Frame, name: str, value: Json) -> None:
        """Change one of `arguments`."""

    def check_result(self, given: Json) -> Json:
        """Turns what a person gives into the result for `skip`, or raises `InvalidInput`."""
        if given is not None:
            raise InvalidInput(f"the step {quoted(self.label)} has no result")
        return None

    def redo(self, run: AnyRun, frame: Frame) -> None:
        """The frame has failed, and the instance is resumed."""
        self.enter(run, frame)

    def skip(self, run: AnyRun, frame: Frame, result: Json) -> None:
        """The frame has failed, and a person lets the instance go on after it."""
        run.finish(frame)

    def reopen(self, run: AnyRun, frame: Frame) -> None:
        """A fault has cut off the frame's call or its wait for a message, and the instance is resumed."""


def in_reading_order(activity: Activity) -> Iterator[Activity]:
    yield activity
    for _, part in activity.parts():
        yield from in_reading_order(part)
