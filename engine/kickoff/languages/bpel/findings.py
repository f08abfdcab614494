"""The errors and warnings of one process, gathered so that all are told at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from kickoff.languages.bpel.names import UnknownName, refusal
from kickoff.model.errors import InvalidInput
from kickoff.model.xml import Element


class Findings:
    def __init__(self) -> None:
        self.errors: list[InvalidInput] = []
        self.warnings: list[InvalidInput] = []
        self._undeclared: set[str] = set()

    def warn(self, element: Element, cause: str) -> None:
        self.warnings.append(refusal(element, cause))

    def refuse(self, element: Element, cause: str) -> None:
        self.errors.append(refusal(element, cause))

    @contextmanager
    def noting_errors(self, declaring: str | None = None) -> Iterator[None]:
        """Reading goes on after the block. If that fails to declare a name, its uses are no further errors."""
        try:
            yield
        except InvalidInput as error:
            if not (isinstance(error, UnknownName) and error.name in self._undeclared):
                self.errors.append(error)
            if declaring:
                self._undeclared.add(declaring)
