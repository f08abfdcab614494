"""A chain's runs and changes in one list."""

from collections.abc import Sequence
from datetime import datetime

from kickoff.console.security import current_engine
from kickoff.model.access import ChangeView
from kickoff.model.views import HistoryItem

_MOST_CHANGES = 200


def with_changes(
    name_or_id: str, records: Sequence[HistoryItem], since: datetime | str | None, until: datetime | str | None = None
) -> list[HistoryItem | ChangeView]:
    """Newest first. Of a run and a change at the same moment, the change came first."""
    changes = current_engine().changes(name_or_id, since=since, until=until, limit=_MOST_CHANGES).items
    merged: list[HistoryItem | ChangeView] = [*records, *changes]
    return sorted(merged, key=lambda it: it.time if isinstance(it, ChangeView) else it.ended_at, reverse=True)
