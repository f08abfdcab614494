"""Single values that belong to the whole installation."""

from collections.abc import Callable

from kickoff.store.database import Database, Transaction
from kickoff.store.tables import settings

INSTALLATION = "installation"


def get(tx: Transaction, name: str, *, lock: bool = False) -> str | None:
    statement = f"SELECT value FROM kickoff_settings WHERE name = ?{tx.dialect.for_update if lock else ''}"
    return tx.sql(statement, name).scalar()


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
