"""Definitions: immutable, and versioned by content. A version with no body says that the name was withdrawn."""

from collections.abc import Collection, Sequence
from hashlib import sha256
from typing import NamedTuple

import orjson
import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.model.definition import DefinitionKind, Document
from kickoff.model.values import dumps
from kickoff.store import settings
from kickoff.store.columns import LongText, Name, Serial, Word
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata

definitions = sa.Table(
    "kickoff_definitions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("kind", Word, nullable=False),
    sa.Column("name", Name, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("digest", sa.String(64)),
    sa.Column("format", Word),
    sa.Column("source", sa.Text),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    sa.Column("body", LongText),
    sa.Index("kickoff_definitions_name", "kind", "name", "version", unique=True),
)


class Version(NamedTuple):
    id: int
    kind: DefinitionKind
    name: str
    version: int
    digest: str | None
    source: str | None
    created_at: Instant


_VERSIONS = sa.select(*definitions.c[Version._fields])
_NEWEST = sa.select(sa.func.max(definitions.c.id)).group_by(definitions.c.kind, definitions.c.name)
_CHUNK = 500


def digest(document: Document) -> str:
    return sha256(orjson.dumps([document.format, document.body])).hexdigest()


def lock(tx: Transaction) -> None:
    """Writers take turns, so that ids are committed in order and the highest one tells whether anything is new."""
    settings.get(tx, settings.INSTALLATION, lock=True)


def newest_id(tx: Transaction) -> int:
    return tx.sql("SELECT max(id) FROM kickoff_definitions").scalar() or 0


def versions(tx: Transaction, kind: DefinitionKind, name: str, limit: int = 100) -> list[Version]:
    query = _VERSIONS.filter_by(kind=kind, name=name).order_by(definitions.c.version.desc()).limit(limit)
    return [Version(*row) for row in tx.execute(query)]


def in_force(tx: Transaction, kind: DefinitionKind, name: str) -> Version | None:
    """The newest version, unless the name is withdrawn."""
    return next((it for it in versions(tx, kind, name, 1) if it.digest), None) if name.isprintable() else None


def ids_of_process(tx: Transaction, name: str) -> list[int]:
    """Of every version of a process, or of the function that jobs or workflows run. Newest first."""
    deployed = (definitions.c.kind == "process") & definitions.c.digest.is_not(None)
    query = sa.select(definitions.c.id).filter_by(name=name).where(deployed | (definitions.c.id < 0))
    return [*tx.execute(query.order_by(definitions.c.id.desc())).scalars()]


def numbered(tx: Transaction, kind: DefinitionKind, name: str, version: int) -> Version | None:
    row = tx.execute(_VERSIONS.filter_by(kind=kind, name=name, version=version)).first()
    return Version(*row) if row else None


def current(tx: Transaction, kind: DefinitionKind | None = None) -> list[Version]:
    """The newest version of every name that has not been withdrawn."""
    query = _VERSIONS.where(definitions.c.id.in_(_NEWEST), definitions.c.digest.is_not(None))
    return [Version(*row) for row in tx.execute((query.filter_by(kind=kind) if kind else query).order_by("name"))]


def by_id(tx: Transaction, ids: Collection[int]) -> dict[int, Version]:
    return {row.id: Version(*row) for row in tx.execute(_VERSIONS.where(definitions.c.id.in_(ids)))}


def document(tx: Transaction, id: int) -> Document:
    columns = definitions.c["kind", "name", "format", "body", "source"]
    kind, name, format, body, source = tx.execute(sa.select(*columns).filter_by(id=id)).one()
    return Document(kind, name, format, orjson.loads(body), source)


def add(tx: Transaction, document: Document, now: Instant) -> bool:
    return add_all(tx, [document], now)[0]


def add_all(tx: Transaction, documents: Sequence[Document], now: Instant) -> list[bool]:
    """Store a new version of each, unless the newest is the same or has only moved. The caller holds `lock`."""
    added = []
    for start in range(0, len(documents), _CHUNK):
        chunk, rows = documents[start : start + _CHUNK], []
        stored = _newest(tx, {document.kind for document in chunk}, {document.name for document in chunk})
        for document in chunk:
            content = {"digest": digest(document), "format": document.format, "source": document.source}
            newest = stored.get((document.kind, document.name))
            added.append(not newest or newest.digest != content["digest"])
            if added[-1]:
                key = {"kind": document.kind, "name": document.name, "version": newest.version + 1 if newest else 1}
                rows.append({**key, **content, "created_at": now, "body": dumps(document.body)})
            elif newest and newest.source != document.source:
                tx.execute(definitions.update().filter_by(id=newest.id).values(source=document.source))
        tx.insert_all(definitions, rows)
    return added


def _newest(tx: Transaction, kinds: Collection[str], names: Collection[str]) -> dict[tuple[str, str], Version]:
    query = _NEWEST.where(definitions.c.kind.in_(kinds), definitions.c.name.in_(names))
    return {(it.kind, it.name): it for it in by_id(tx, tx.execute(query).scalars().all()).values()}


def withdraw(tx: Transaction, newest: Version, now: Instant) -> None:
    key = {"kind": newest.kind, "name": newest.name, "version": newest.version + 1}
    tx.insert_all(definitions, [{**key, "created_at": now}])
