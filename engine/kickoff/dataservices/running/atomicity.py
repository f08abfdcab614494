"""How far a rollback undoes a statement, which decides how it is kept from happening twice."""

import re
import time
from enum import IntEnum

from kickoff.dataservices.database_url import DialectName
from kickoff.dataservices.running.session import Session
from kickoff.dataservices.sql import Statement

_CHANGES = frozenset({"insert", "update", "delete", "replace", "merge", "with", "call", "do", "set"})
_CONTROLS = frozenset({"begin", "start", "commit", "end", "rollback", "abort", "vacuum", "attach", "detach", "pragma"})
# What commits, in the body of a MySQL routine, or may hide anything.
_COMMITTING = re.compile(
    r"\b(commit|rollback|start\s+transaction|autocommit|execute|lock\s+tables?|grant|revoke|truncate(?!\s*\()"
    r"|(create|alter|drop|rename|analyze|optimize)\s+(?!temporary))\b"
)
_TEMPORARY = (["create", "temp"], ["create", "temporary"])
_CACHE_SECONDS = 60


class Atomicity(IntEnum):
    READS = 0
    ATOMIC = 1
    LEAKS = 2
    """It runs in a transaction, but some of it may outlast a rollback."""
    BARE = 3
    """It cannot run in a transaction of ours."""


def atomicity_of(statement: Statement, dialect: DialectName) -> Atomicity:
    """As far as its text shows."""
    if statement.reads:
        return Atomicity.READS
    if statement.verb in _CONTROLS:
        return Atomicity.BARE
    return Atomicity.LEAKS if dialect == "mysql" and statement.verb not in _CHANGES else Atomicity.ATOMIC


def changes_the_session(statement: Statement) -> bool:
    """Whether it leaves something behind that the connection's next user would not expect."""
    return statement.verb in ("set", "use", "lock") or statement.words[:2] in _TEMPORARY


class MySQLLeaks:
    """Finds a source's tables without transactions and routines that commit, and whatever refers to those."""

    def __init__(self) -> None:
        self._known: dict[frozenset[str], tuple[float, bool]] = {}

    def touches_any(self, session: Session, words: frozenset[str]) -> bool:
        until, answer = self._known.get(words, (0.0, False))
        if time.monotonic() >= until:
            answer = not words.isdisjoint(_leaking_names(session, words))
            self._known[words] = (time.monotonic() + _CACHE_SECONDS, answer)
        return answer


def _leaking_names(session: Session, words: frozenset[str]) -> set[str]:
    schemas = session.sql("SELECT schema_name, database() FROM information_schema.schemata").rows
    names: set[str] = set()
    bodies: list[tuple[str, str]] = []
    for schema in (schema for schema, current in schemas if schema == current or schema.lower() in words):
        names.update(name for (name,) in session.sql(_TABLES, schema).rows)
        bodies += [(name, body or "") for name, body in session.sql(_BODIES, schema, schema, schema).rows]
    # A body that this user may not read could write to any such table.
    names.update(name for name, body in bodies if _COMMITTING.search(body) or (names and not body))
    references = [(name, set(re.findall(r"[\w$]+", body))) for name, body in bodies]
    while more := {name for name, used in references if name not in names and not used.isdisjoint(names)}:
        names |= more
    return names


_TABLES = (
    "SELECT lower(table_name) FROM information_schema.tables WHERE table_schema = ?"
    " AND engine IN (SELECT engine FROM information_schema.engines WHERE transactions = 'NO')"
)
_BODIES = (
    "SELECT lower(routine_name), lower(routine_definition) FROM information_schema.routines WHERE routine_schema = ?"
    " UNION ALL SELECT lower(table_name), lower(view_definition) FROM information_schema.views WHERE table_schema = ?"
    " UNION ALL SELECT lower(event_object_table), lower(action_statement) FROM information_schema.triggers"
    " WHERE event_object_schema = ?"
)
