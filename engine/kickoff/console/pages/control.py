"""What an operator's buttons do."""

from collections.abc import Sequence

from kickoff.console.pages.blueprint import tell
from kickoff.console.pages.display import counted
from kickoff.console.security import current_engine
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

_REFUSALS_TOLD = 3


def act(action: str, targets: Sequence[str]) -> list[InstanceDetail]:
    """Do it to each target that allows it, and tell how that went. Returns the instances that it started."""
    results, refusals = {}, []
    for target in targets:
        try:
            results[target] = getattr(current_engine(), action)(target)
        except KickoffError as error:
            refusals.append(str(error))
    if results:
        tell(f"{DONE[action]} {next(iter(results)) if len(results) == 1 else counted(len(results), 'schedule')}.")
    if refusals:
        count = f"{len(refusals)} of {len(targets)} refused: " if len(targets) > 1 else ""
        tell(count + "; ".join(refusals[:_REFUSALS_TOLD]), "error")
    return [result for result in results.values() if isinstance(result, InstanceDetail)]
