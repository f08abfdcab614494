"""Users, tokens and sessions. Of a password, a token or a session's key, only a digest is here."""

from typing import Literal, NamedTuple

import sqlalchemy as sa

from kickoff.model.access import Role
from kickoff.model.clock import Instant
from kickoff.store.columns import Name, Serial, Word
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata

Kind = Literal["user", "token"]

credentials = sa.Table(
    "kickoff_credentials",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("kind", Word, nullable=False),
    sa.Column("name", Name, nullable=False),
    sa.Column("role", Word, nullable=False),
    sa.Column("digest", Name, nullable=False),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    sa.Column("expires_at", sa.BigInteger),
    sa.Column("group_names", sa.Text),
    sa.Index("kickoff_credentials_name", "kind", "name", unique=True),
    sa.Index("kickoff_credentials_digest", "digest"),
)

sessions = sa.Table(
    "kickoff_sessions",
    metadata,
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("credential", sa.BigInteger, nullable=False),
    sa.Column("expires_at", sa.BigInteger, nullable=False),
)


class Credential(NamedTuple):
    """A user or a token."""

    id: int
    kind: Kind
    name: str
    role: Role
    digest: str
    created_at: Instant
    expires_at: Instant | None
    group_names: str | None = None
    """One on each line."""

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple((self.group_names or "").splitlines())


def every(tx: Transaction, kind: Kind, *, lock: bool = False) -> list[Credential]:
    """Newest first."""
    statement = f"SELECT * FROM kickoff_credentials WHERE kind = ? ORDER BY id{tx.dialect.for_update if lock else ''}"
    return [Credential(*row) for row in reversed(tx.sql(statement, kind).all())]


def named(tx: Transaction, kind: Kind, name: str, *, lock: bool = False) -> Credential | None:
    return _one(tx, f"kind = ? AND name = ?{tx.dialect.for_update if lock else ''}", kind, name)


def of_token(tx: Transaction, digest: str, now: Instant) -> Credential | None:
    return _one(tx, "digest = ? AND kind = 'token' AND (expires_at IS NULL OR expires_at > ?)", digest, now)


def of_subject(tx: Transaction, digest: str) -> Credential | None:
    """A user of single sign-on, who has the digest of the provider's subject in place of a password's."""
    return _one(tx, "digest = ? AND kind = 'user'", digest)


def of_session(tx: Transaction, digest: str, now: Instant) -> Credential | None:
    return _one(
        tx, "id = (SELECT s.credential FROM kickoff_sessions s WHERE s.digest = ? AND s.expires_at > ?)", digest, now
    )


def _one(tx: Transaction, condition: str, *parameters: object) -> Credential | None:
    row = tx.sql(f"SELECT * FROM kickoff_credentials WHERE {condition}", *parameters).first()
    return None if row is None else Credential(*row)


def add(tx: Transaction, credential: Credential) -> None:
    """Its id is chosen here."""
    tx.dialect.insert(tx.connection, credentials, Credential._fields[1:], [credential[1:]])


def change(tx: Transaction, user: Credential) -> None:
    """Save a new role, groups or password, and end the user's sessions."""
    changed = {"role": user.role, "group_names": user.group_names, "digest": user.digest}
    tx.execute(credentials.update().filter_by(id=user.id).values(changed))
    tx.execute(sessions.delete().filter_by(credential=user.id))


def remove(tx: Transaction, credential: Credential) -> None:
    tx.execute(credentials.delete().filter_by(id=credential.id))
    tx.execute(sessions.delete().filter_by(credential=credential.id))


def open_session(tx: Transaction, digest: str, user: Credential, expires_at: Instant) -> None:
    tx.insert_all(sessions, [{"digest": digest, "credential": user.id, "expires_at": expires_at}])


def close_session(tx: Transaction, digest: str) -> None:
    tx.execute(sessions.delete().filter_by(digest=digest))


def close_expired_sessions(tx: Transaction, now: Instant) -> None:
    tx.execute(sessions.delete().where(sessions.c.expires_at <= now))
