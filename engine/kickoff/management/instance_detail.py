"""One instance, with its variables and its trail."""

from kickoff.interpreter.state import HIDDEN
from kickoff.management import views
from kickoff.management.core import Core, find_head, parse_id
from kickoff.model.errors import InvalidInput, NotFound
from kickoff.model.values import Fields
from kickoff.model.views import InstanceDetail, Step
from kickoff.store import chains, history
from kickoff.store.chains import Chain
from kickoff.store.history import Record


def instance(core: Core, name_or_id: str) -> InstanceDetail:
    """By name: the chain's current instance, or its last."""
    with core.database.reading() as tx:
        id = parse_id(name_or_id)
        head = chains.get(tx, id[0]) if id else find_head(tx, name_or_id)
        name = head.name if head else None
        chain, generation = id or ((head.id, head.generation) if head else (0, 0))
        row = chains.of_instance(tx, chain, generation)
        record = None if row else history.of_instance(tx, chain, generation)
        if row is None and record is None and head and head.name and head.generation == generation:
            row = head  # a manual job, or a chain whose history has been pruned
        found = row or record
        if found is None:
            raise NotFound(f"there is no instance {name_or_id}")
    return describe(core, found, name)


def describe(core: Core, found: Chain | Record, name: str | None) -> InstanceDetail:
    version = core.catalog.version(found.definition)
    if isinstance(found, Chain):
        summary, stored = views.live_instance(found, version, name), views.readable(found.state)
    else:
        summary, stored = views.ended_instance(found, version, name), views.readable(found.detail)
    progress = views.progress(stored)
    labels = _labels(core, found.definition)
    trail = [_past_step(entry, labels) for entry in progress.get("trail", ())]
    if isinstance(found, Chain):
        trail += _open_steps(stored, labels, is_held=found.owner != chains.NOBODY)
    scopes = [progress.get("variables", {}), *(frame[4] or {} for frame in stored.get("frames", ()))]
    return InstanceDetail(
        **dict(summary),
        input=stored.get("input", {}),
        variables={name: value for scope in scopes for name, value in scope.items() if not name.startswith(HIDDEN)},
        output=progress.get("output"),
        fault=progress.get("fault"),
        trail=trail,
    )


def _labels(core: Core, definition: int) -> dict[int, str]:
    try:
        return {activity.index: activity.label for activity in core.catalog.deployed(definition).process.activities}
    except InvalidInput:
        return {}


def _past_step(entry: Fields, labels: dict[int, str]) -> Step:
    times = {field: views.moment(entry.get(field)) for field in ("at", "began")}
    outcome = "faulted" if "error" in entry else "completed"
    return Step.model_validate({**entry, **times, "label": labels.get(entry["activity"], ""), "outcome": outcome})


def _open_steps(stored: Fields, labels: dict[int, str], is_held: bool) -> list[Step]:
    frames, timers = stored.get("frames", ()), dict(stored.get("timers", ()))
    parents = {frame[2] for frame in frames}
    running = {call[0] for call in views.progress(stored).get("calls", ())} if is_held else set()
    return [
        Step(
            activity=index,
            label=labels.get(index, ""),
            outcome="running" if id in running else "waiting",
            at=views.moment(timers.get(id)),
        )
        for id, index, *_ in frames
        if id not in parents
    ][:200]
