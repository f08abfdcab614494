"""Finding the live workflows that the code on disk would not let go on."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from kickoff.activities.task.trials import Trial, try_apart
from kickoff.interpreter.packing import unpack
from kickoff.interpreter.state import State
from kickoff.languages.python.records import arguments_and_options
from kickoff.languages.python.rehearsal import rehearse
from kickoff.management.core import Core
from kickoff.model.deployment import Unmatched
from kickoff.model.errors import InvalidInput
from kickoff.model.identity import Identity
from kickoff.model.secrets import masked
from kickoff.model.values import readable
from kickoff.store import instances, large_values
from kickoff.store.instances import Instance

_PAGE = 200


def unmatched_workflows(core: Core, roots: Sequence[str]) -> list[Unmatched]:
    asked: list[tuple[str, str, Sequence[str]]] = []

    def cases() -> Iterator[Trial]:
        for row in _live_workflows(core):
            if (state := _state(core, row)) and (root := next(iter(state.frames.values()), None)) and root.data:
                function, (_, slot, date, *_) = root.activity.summary, state.lineage
                identity = Identity(*row.key, row.name or row.process, row.began_at or 0, slot, date)
                asked.append((row.public_id, function, state.secrets))
                yield partial(rehearse, function, identity, arguments_and_options(state)[0], root.data["log"])

    folders = [root if Path(root).is_dir() else str(Path(root).parent) for root in roots]
    causes = [*try_apart(cases(), [*folders, str(Path.cwd())])]
    return [
        Unmatched(instance=id, workflow=function, reason=masked(cause, secrets))
        for (id, function, secrets), cause in zip(asked, causes, strict=True)
        if cause
    ]


def _live_workflows(core: Core) -> Iterator[Instance]:
    with core.database.reading() as tx:
        in_use = instances.definitions_in_use(tx)
    ids, after = [id for id in in_use if _is_a_workflow(core, id)], 0
    while ids:
        with core.database.reading() as tx:
            page = instances.of_definitions(tx, ids, after, _PAGE)
        if not page:
            return
        yield from page
        after = page[-1].id


def _is_a_workflow(core: Core, definition: int) -> bool:
    try:
        return core.catalog.deployed(definition).process.function is not None
    except InvalidInput:
        return False


def _state(core: Core, row: Instance) -> State | None:
    """None if it is damaged, or has just moved on."""
    document = readable(row.state)
    try:
        with core.database.reading() as tx:
            unpack(document, lambda names: large_values.read(tx, row.key, names))
        return State.load(document, core.catalog.deployed(row.definition).process.activities)
    except (LookupError, ValueError):
        return None
