"""What touches the world. An activity is one module here, and one registration in `model/activities.py`."""

from enum import Enum, auto

from kickoff.model.activities import KINDS
from kickoff.model.context import Context, Host, Poll
from kickoff.model.values import Fields, Json

ACTIVITIES = {name: kind for name, kind in KINDS.items() if kind.performer}
"""The kinds that need a worker."""


class MissingCode(Exception):
    """This node cannot import what a call names. The call has not begun, and waits for a node that can."""


class Style(Enum):
    """What a piece of users' code is, which decides the worker process that it goes to."""

    PLAIN = auto()
    ASYNC = auto()
    """`perform` returns a coroutine, and many such calls share a worker."""
    OBJECT = auto()
    """It keeps an object between runs."""


class Performer:
    """Performs one kind of activity. A node makes one, and calls it from many threads."""

    def __init__(self, host: Host) -> None:
        self.host = host

    def before_secrets(self, request: Fields) -> Fields:
        """A request that holds `${env:NAME}` references, as it should be when they are resolved."""
        return request

    def load(self, request: Fields) -> Style:
        """For a kind that runs users' code: import it. A worker process does so once, before its first call."""
        return Style.PLAIN

    def perform(self, request: Fields, context: Context) -> Json | Poll:
        """`request` is an action's fields, with secrets resolved. Fails with a `Fault`, whose data the trail keeps."""

    def close(self) -> None:
        """The node has stopped."""
