"""The jobs and unnamed instances that have faulted and that nobody has dealt with, as one concern for each process."""

from kickoff.management import views
from kickoff.management.attention import MOST_OF_A_KIND
from kickoff.management.core import Core
from kickoff.model.insight import Concern
from kickoff.store import failures, selections
from kickoff.store.database import Transaction
from kickoff.store.selections import FaultedProcess

LOOKED_AT = 10_000


def concerns(core: Core) -> list[Concern]:
    with core.database.reading() as tx:
        found = selections.faulted_by_process(tx, LOOKED_AT)
        may_be_more = sum(it.looked_at for it in found) == LOOKED_AT
        newest = sorted((it for it in found if it.unrepaired), key=lambda it: -(it.newest_chain or 0))[:MOST_OF_A_KIND]
        return [concern for it in newest if (concern := _concern(tx, it, may_be_more))]


def _concern(tx: Transaction, process: FaultedProcess, may_be_more: bool) -> Concern | None:
    if not (found := failures.where(tx, "chain = ? ORDER BY generation DESC LIMIT 1", process.newest_chain)):
        return None  # it has just been resumed
    message = str(found[0].reason)
    if process.unrepaired > 1:
        message = f"{process.unrepaired:,}{' or more' * may_be_more} are unrepaired; the newest: {message}"
    id, since = f"{found[0].chain}.{found[0].generation}", views.moment(process.since)
    return Concern(kind="faulted", message=message, process=process.name, instance=id, since=since)
