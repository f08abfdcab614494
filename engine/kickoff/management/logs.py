"""Reading what runs have logged and printed."""

from collections.abc import Iterator
from itertools import islice

import orjson

from kickoff.management.core import Core, find_named, parse_id
from kickoff.management.queries import page_window
from kickoff.model.clock import to_datetime
from kickoff.model.errors import NotFound
from kickoff.model.run_log import LINES_IN_A_PIECE
from kickoff.model.views import LogLine, Page
from kickoff.store import history, instances, logs, schedules
from kickoff.store.database import Transaction
from kickoff.store.logs import StoredPiece
from kickoff.store.tables import InstanceId

# A line's id is made of its piece's and its place there. Place 0 is for the note of a gap.
_PLACES = LINES_IN_A_PIECE + 1
_END = 10**18
_PIECES_AT_ONCE = 50


def lines(core: Core, name_or_id: str, limit: int, cursor: str | None, last: bool) -> Page[LogLine]:
    after = page_window(limit, cursor)[0] or 0
    with core.database.reading() as tx:
        whose = _find(tx, name_or_id)
        if last and not cursor:
            return Page(items=[*islice(_lines(tx, whose, _END, backwards=True), limit)][::-1], next=None)
        found = [*islice(_lines(tx, whose, after, backwards=False), limit + 1)]
    return Page(items=found[:limit], next=found[limit - 1].id if len(found) > limit else None)


def _find(tx: Transaction, name_or_id: str) -> InstanceId | int:
    if (id := parse_id(name_or_id)) is None:
        return find_named(tx, name_or_id).id
    if instances.find(tx, id) or history.of_instance(tx, *id):
        return id
    if (schedule := schedules.get(tx, id[0])) and schedule.generation == id[1]:
        return id
    raise NotFound(f"there is no instance {name_or_id}")


def _lines(tx: Transaction, whose: InstanceId | int, beyond: int, *, backwards: bool) -> Iterator[LogLine]:
    start, step = beyond // _PLACES, -1 if backwards else 1
    while pieces := logs.read(tx, whose, start, _PIECES_AT_ONCE, backwards=backwards):
        for piece in pieces:
            for id, (at, source, text) in _numbered(piece)[::step]:
                if backwards or id > beyond:
                    instance = f"{piece.chain}.{piece.generation}"
                    yield LogLine(
                        id=str(id),
                        time=to_datetime(at),
                        instance=instance,
                        attempt=piece.attempt,
                        source=source,
                        text=text,
                    )
        start = pieces[-1].id + step


def _numbered(piece: StoredPiece) -> list[tuple[int, tuple[int, str, str]]]:
    content = orjson.loads(piece.content)
    numbered = [*enumerate([(content[0][0], "kickoff", "[earlier lines left out]"), *content], piece.id * _PLACES)]
    return numbered if piece.follows_gap else numbered[1:]
