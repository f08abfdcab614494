"""The large values of the instances that a node gave up last, which often come back at once."""

from kickoff.interpreter.packing import NOTHING, Stored
from kickoff.store.tables import InstanceId

_ALWAYS_KEPT = 8
# As JSON. In memory they take several times as much.
_MOST_BYTES = 4_000_000


class RecentValues:
    def __init__(self) -> None:
        self._values: dict[InstanceId, Stored] = {}
        self._size = 0

    def take(self, id: InstanceId) -> Stored:
        values = self._values.pop(id, NOTHING)
        self._size -= values.size
        return values

    def keep(self, id: InstanceId, values: Stored) -> None:
        self._size += values.size - self._values.get(id, NOTHING).size
        self._values[id] = values
        while self._size > _MOST_BYTES and len(self._values) > _ALWAYS_KEPT:
            self.take(next(iter(self._values)))
