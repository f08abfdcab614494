"""The context that a workflow's body gets. All that it tells is the same at each replay."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from hashlib import blake2b
from itertools import count
from typing import Any, NoReturn
from uuid import UUID

from kickoff.languages.python.loop import DeterministicLoop, not_durable
from kickoff.model.clock import Instant, to_datetime
from kickoff.model.context import Context
from kickoff.model.identity import Identity
from kickoff.model.values import Fields


class WorkflowContext(Context):
    def __init__(self, loop: DeterministicLoop, instance: Identity, seed: str, input: Fields) -> None:
        super().__init__(None, instance, 0, 1)  # type: ignore[arg-type]
        self.input = input
        self.instant: Instant = 0
        self.turn: Context | None = None
        """The call in which the coroutine runs now, unless it is only being rebuilt."""
        self._loop = loop
        self._seed = seed
        self._draws = count()

    @property
    def idempotency_key(self) -> str:
        return self._seed

    def now(self) -> datetime:
        return to_datetime(self.instant)

    def uuid(self) -> UUID:
        return UUID(bytes=self._draw(), version=4)

    def random(self) -> float:
        return (int.from_bytes(self._draw()[:7]) >> 3) / 2**53

    def log(self, source: str, text: str) -> str:
        return self.turn.log(source, text) if self.turn else ""

    def progress(self, done: float, total: float | None = None) -> None:
        if self.turn:
            self.turn.progress(done, total)

    def sleep(self, seconds: float) -> NoReturn:
        self._loop.fail(not_durable("context.sleep()", "await asyncio.sleep() instead"))

    def invoke_operation(
        self, service: str, operation: str, parameters: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    ) -> NoReturn:
        self._loop.fail(not_durable("invoke_operation()", "await step(operation=...) instead"))

    def _draw(self) -> bytes:
        return blake2b(f"{self._seed} {next(self._draws)}".encode(), digest_size=16).digest()
