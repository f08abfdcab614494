"""A call on its way to a worker, and what the node knows of the code that it names."""

import time
from dataclasses import dataclass

from kickoff.activities import Style
from kickoff.model.values import Fields
from kickoff.runtime.workers.attempt import Attempt


@dataclass(eq=False, slots=True)
class Code:
    """What the node has learnt about one function or class."""

    style: Style | None = None
    seconds: float = 1.0
    """About how long its last runs took."""
    has_run: bool = False
    alone_until: float = 0.0
    """Async code that has crashed a worker, or has had to be killed, shares none for a while."""


@dataclass(eq=False, slots=True)
class Call:
    attempt: Attempt
    request: Fields
    """With its secrets resolved."""
    key: str
    code: Code
    is_repeat: bool = False
    """It was cut off when a shared worker died."""
    sent_at: float = 0.0
    expected_seconds: float = 0.0
    kill_at: float | None = None

    @property
    def shares(self) -> bool:
        if self.code.style is not Style.ASYNC or self.is_repeat or self.is_isolated:
            return False
        return self.code.alone_until < time.monotonic()

    @property
    def is_isolated(self) -> bool:
        return bool(self.request.get("isolate"))

    @property
    def module(self) -> str:
        return self.attempt.code.partition(":")[0]

    @property
    def chain(self) -> int:
        return self.attempt.context.instance.chain
