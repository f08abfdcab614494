"""The plug for expression languages."""

from collections.abc import Callable
from typing import Any, Protocol

from kickoff.model.clock import Instant
from kickoff.model.identity import Identity
from kickoff.model.values import Fields, Json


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


class Overlay:
    """Variables that hide those beneath."""

    def __init__(self, beneath: Variables) -> None:
        self.beneath = beneath
        self.now = beneath.now
        self.instance = beneath.instance
        self.values: Fields = {}

    def read(self, name: str) -> Json:
        return self.values[name] if name in self.values else self.beneath.read(name)
