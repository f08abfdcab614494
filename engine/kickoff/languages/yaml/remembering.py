"""Which outer variables a compensation handler must see as they were, to undo its own step and not a later one."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from kickoff.interpreter.scope import Scope
from kickoff.model.values import Json, texts_in


class Remembering:
    """Those are its steps' outputs and whatever a loop around it sets, unless the handler sets them too."""

    def __init__(self) -> None:
        self._outputs: list[str] = []
        self._assigned: list[str] = []
        self._handlers: list[tuple[Scope, set[str]]] = []
        """Each with the names that it may read, and does not set."""

    def note_output(self, name: str) -> None:
        self._outputs.append(name)

    def note_assigned(self, names: Iterable[str]) -> None:
        self._assigned += names

    @contextmanager
    def variables_set(self, *, outputs_only: bool = False) -> Iterator[set[str]]:
        """By the steps that are read in the block. It is filled at the block's end."""
        names: set[str] = set()
        outputs, assigned = len(self._outputs), len(self._assigned)
        yield names
        names.update(self._outputs[outputs:], () if outputs_only else self._assigned[assigned:])

    def add(self, scope: Scope, handler: Json, outputs: set[str], set_by_handler: set[str]) -> None:
        only_read = {word for text in texts_in(handler) for word in re.findall(r"\w+", text)} - set_by_handler
        scope.remembered |= only_read & outputs
        self._handlers.append((scope, only_read))

    @contextmanager
    def loop(self) -> Iterator[None]:
        first = len(self._handlers)
        with self.variables_set() as names:
            yield
        for scope, only_read in self._handlers[first:]:
            scope.remembered |= only_read & names
