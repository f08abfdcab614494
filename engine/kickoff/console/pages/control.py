"""What an operator's buttons do."""

from collections.abc import Sequence

from kickoff.console.pages.blueprint import tell
from kickoff.console.pages.display import counted
from kickoff.console.security import current_engine
from kickoff.management import changes
from kickoff.model.errors import KickoffError
from kickoff.model.views import InstanceDetail

# Each is the name of an operation of `Engine` that takes one name or id.
DONE = {
    "pause": "Paused",
    "resume": "Resumed",
    "run": "Started a run of",
    "retry": "Started a retry of",
    "stop": "Stopped the run of",
    "abort": "Aborted",
}
_WHY_UNCHANGED = {"pause": "paused already", "resume": "not paused or blocked", "abort": "ended already"}

_NAMED = 3


def act(action: str, targets: Sequence[str]) -> list[InstanceDetail]:
    """Do it to each target that allows it, and tell what changed and what did not. Returns what it has started."""
    done, unchanged, refusals = {}, [], []
    for target in dict.fromkeys(targets):
        try:
            with changes.noting() as made:
                result = getattr(current_engine(), action)(target)
        except KickoffError as error:
            refusals.append(str(error))
            continue
        if made:
            done[target] = result
        else:
            unchanged.append(target)
    if done:
        tell(f"{DONE[action]} {next(iter(done)) if len(done) == 1 else counted(len(done), 'schedule')}.")
    if unchanged:
        more = f" and {len(unchanged) - _NAMED} more" if unchanged[_NAMED:] else ""
        why = _WHY_UNCHANGED.get(action, "nothing to do")
        tell(f"Not changed ({why}): {', '.join(unchanged[:_NAMED])}{more}.", "warning")
    if refusals:
        count = f"{len(refusals)} of {len(targets)} refused: " if len(targets) > 1 else ""
        tell(count + "; ".join(refusals[:_NAMED]), "error")
    return [result for result in done.values() if isinstance(result, InstanceDetail)]
