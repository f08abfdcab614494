"""Which worker gets which call."""

import os
from collections.abc import Callable, Mapping, Sequence

from kickoff.activities import Style
from kickoff.runtime.workers.processes.calls import Call
from kickoff.runtime.workers.processes.handle import Handle
from kickoff.runtime.workers.room import CEILING, Admission

MAX_SHARING = 1000
_FIRST_HOLDERS = 4
"""Workers that hold objects never fall idle, so there are more of them only while these are all busy."""
# All in seconds.
SHORT_RUN = 0.001  # such runs travel in batches
MOVE_AFTER = 0.05  # a call that its worker has not begun by then goes to another
_BATCH = 0.02
_OVERHEAD = 0.00005
_WAIT_FOR_OBJECT = 2.0  # for a worker that has a schedule's object, and is busy with another schedule
_WAIT_FOR_IMPORTS = 2.0

Homes = Mapping[tuple[str, int], Sequence[Handle]]
"""By kind and chain: the workers that hold something for its next call, the last used first."""


class Placement:
    """One round of handing out the calls of one kind."""

    def __init__(
        self, size: int, workers: list[Handle], homes: Homes, start: Callable[[], Handle | None], now: float
    ) -> None:
        self._size = size
        self._homes = homes
        self._start = start
        self._now = now
        self._admission = Admission(size, [it.first.attempt for it in workers if it.first and not it.is_shared])
        self._shared_count = sum(it.is_shared for it in workers)
        # The last used come first, so that the others fall idle and exit.
        self._workers = sorted((it for it in workers if not it.is_retiring), key=lambda it: -it.idle_since)

    def choose(self, call: Call) -> Handle | None:
        if call.shares:
            return self._sharing(call)
        if call.is_isolated:
            return self._for_one_call(call)
        if homes := [it for it in self._homes.get((call.attempt.call.kind, call.chain), ()) if _suits(it, call)]:
            if worker := self._batching(call, homes) or self._admitted(call, homes, may_start=False):
                return worker
            if any(self._is_worth_waiting_for(home, call) for home in homes):
                return None
        if call.code.style is Style.OBJECT:
            return self._holding_objects(call)
        workers = self._for_functions(call)
        return self._batching(call, workers) or self._admitted(call, workers)

    def _for_one_call(self, call: Call) -> Handle | None:
        if worker := self._admitted(call, []):
            worker.is_retiring = True
        return worker

    def _batching(self, call: Call, workers: Sequence[Handle]) -> Handle | None:
        """One that is getting through short runs."""
        if call.code.seconds < SHORT_RUN:
            for it in workers:
                is_quick = it.expected_seconds + _OVERHEAD * len(it.calls) < _BATCH and self._is_moving(it)
                if it.calls and is_quick and call.code in it.loaded:
                    return it
        return None

    def _admitted(self, call: Call, workers: Sequence[Handle], may_start: bool = True) -> Handle | None:
        """An idle one, or else a new one, if there is room for another run."""
        if not self._admission.allows(call.attempt):
            return None
        idle = [it for it in workers if not it.calls]
        worker = next((it for it in idle if call.code in it.loaded), None)
        if worker is None and not self._are_cores_importing():
            worker = idle[0] if idle else self._new() if may_start else None
        if worker:
            self._admission.admit(call.attempt)
        return worker

    def _holding_objects(self, call: Call) -> Handle | None:
        """Objects are spread out, and kept apart from functions, so that their workers are free when they are due."""
        holders = [it for it in self._workers if it.holds_objects and _suits(it, call)]
        worker = None
        if len(holders) >= min(_FIRST_HOLDERS, self._size):
            worker = self._admitted(call, holders[::-1], may_start=False) or self._batching(call, holders)
        most = _FIRST_HOLDERS if any(map(self._is_moving, holders)) else self._size
        are_stuck = not any(self._is_worth_waiting_for(it, call) for it in holders)
        if worker is None and (len(holders) < most or are_stuck):
            worker = self._admitted(call, self._for_functions(call))
        if worker:
            worker.holds_objects = True
        return worker

    def _sharing(self, call: Call) -> Handle | None:
        shared = [it for it in self._workers if it.is_shared and _suits(it, call)]
        if worker := next((it for it in reversed(shared) if len(it.calls) < MAX_SHARING and not it.pinged_at), None):
            return worker
        if self._shared_count >= max(CEILING * self._size, 10):
            return None
        idle = (it for it in self._for_functions(call) if not it.calls)
        if worker := next((it for it in idle if call.code in it.loaded), None) or self._new():
            worker.is_shared = True
            self._shared_count += 1
        return worker

    def _for_functions(self, call: Call) -> list[Handle]:
        return [it for it in self._workers if not (it.is_shared or it.holds_objects) and _suits(it, call)]

    def _new(self) -> Handle | None:
        if worker := self._start():
            self._workers.append(worker)
        return worker

    def _is_moving(self, worker: Handle) -> bool:
        return self._now - worker.busy_since < MOVE_AFTER

    def _is_worth_waiting_for(self, worker: Handle, call: Call) -> bool:
        if (first := worker.first) is None:
            return True
        patience = _WAIT_FOR_OBJECT if worker.holds_objects else MOVE_AFTER
        return first.chain != call.chain and self._now - worker.busy_since < patience

    def _are_cores_importing(self) -> bool:
        """More workers that import at once would only make each of them slower."""
        importing = [it for it in self._workers if it.first and it.first.code not in it.loaded]
        return sum(self._now - it.busy_since < _WAIT_FOR_IMPORTS for it in importing) >= (os.cpu_count() or 1)


def _suits(worker: Handle, call: Call) -> bool:
    return not worker.is_retiring and (worker.only_for is None or worker.only_for == call.module)
