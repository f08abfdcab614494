"""A `Stage` whose instance can be resumed and moved to another version."""

import orjson

from kickoff.interpreter.repair.migrating import migrate
from kickoff.interpreter.repair.restoring import checkpoint_of, restore
from kickoff.interpreter.repair.resuming import resume
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import TICK
from kickoff.interpreter.state import State
from kickoff.model.repair import Repair
from tests.support.stage import IDENTITY, Stage, compiled


def as_stored(document):
    return orjson.loads(orjson.dumps(document))


class RepairStage(Stage):
    """Both work on a copy, so a refusal leaves the instance as it was."""

    def resume(self, newest=None, late=None, **repair):
        late, newest = late or {}, newest and compiled(newest)
        if self.state.outcome:
            record = as_stored(self.state.dump_record())
            checkpoint = checkpoint_of(record)
            state, late = restore(self.process, record, checkpoint), checkpoint.late | late
        else:
            state = self._copy()
        self.resumption = resume(Run(self.process, state, IDENTITY, self.now, False), Repair(**repair), newest, late)
        if self.state.outcome:
            self._events.clear()
            self._hanging = {it.step: (it.id, it.attempt) for it in self.resumption.children}
        return self._go_on(newest or self.process, state)

    def migrate(self, text):
        state, new = self._copy(), compiled(text)
        migrate(Run(self.process, state, IDENTITY, self.now, False), new)
        return self._go_on(new, state)

    def _copy(self):
        return State.load(as_stored(self.state.dump()), self.process.activities)

    def _go_on(self, process, state):
        self.process, self.state = process, state
        self.state = self._copy()
        return self.apply(TICK)
