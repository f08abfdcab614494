"""Single values that belong to the whole installation."""

from collections.abc import Callable

import sqlalchemy as sa

from kickoff.store.columns import LongText, Name
from kickoff.store.database import Database, Transaction
from kickoff.store.tables import metadata

settings = sa.Table(
    "kickoff_settings",
    metadata,
    sa.Column("name", Name, primary_key=True),
    sa.Column("value", LongText, nullable=False),
)

INSTALLATION = "installation"
CERTAIN_TIME = "certainTime"


def get(tx: Transaction, name: str, *, lock: bool = False) -> str | None:
    statement = f"SELECT value FROM kickoff_settings WHERE name = ?{tx.dialect.for_update if lock else ''}"
    value: str | None = tx.sql(statement, name).scalar()
    return value


def get_all(tx: Transaction, *names: str) -> dict[str, str]:
    statement = f"SELECT name, value FROM kickoff_settings WHERE name IN ({','.join('?' * len(names))})"
    return {row[0]: row[1] for row in tx.sql(statement, *names)}


def put(tx: Transaction, name: str, value: str) -> None:
    if not tx.execute(settings.update().filter_by(name=name).values(value=value)).rowcount:
        tx.insert_all(settings, [{"name": name, "value": value}])


def get_or_create(database: Database, name: str, make: Callable[[], str]) -> str:
    def create(tx: Transaction) -> str:
        if (value := get(tx, name)) is None:
            tx.insert_all(settings, [{"name": name, "value": (value := make())}])
        return value

    with database.reading() as tx:
        found = get(tx, name)
    return found or database.write(create)
