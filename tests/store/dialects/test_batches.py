"""Rows that are written in batches, on a table of the test's own."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from kickoff.store.columns import LongText, Serial
from kickoff.store.database import Database, Unstorable

MIB = 2**20
notes = sa.Table(
    "notes",
    sa.MetaData(),
    sa.Column("id", Serial, primary_key=True),
    sa.Column("body", LongText),
    mysql_charset="utf8mb4",
)


@pytest.fixture
def database(blank_db):
    with closing(Database(blank_db)) as database:
        database.write(lambda tx: notes.create(tx.connection))
        yield database


def add(tx, bodies):
    ids = tx.dialect.insert_returning_ids(tx.connection, notes, ["body"], [(body,) for body in bodies])
    return dict(zip(ids, bodies, strict=True))


def stored(database):
    with database.reading() as tx:
        return dict(tx.sql("SELECT id, body FROM notes").all())


def test_each_row_is_told_its_own_id_while_others_insert(database):
    def write(count):
        return database.write(lambda tx: add(tx, [f"{count} 100%s ? '\\ {n:300}" for n in range(count)]))

    with ThreadPoolExecutor(4) as threads:
        added = list(threads.map(write, [0, 1, 2, 2000, 2001, 1, 30]))
    assert stored(database) == {id: body for batch in added for id, body in batch.items()}


@pytest.mark.parametrize("backend", ["mysql"])
def test_ids_are_right_in_a_cluster_that_spaces_them_out(database):
    with database.writing() as tx:
        tx.sql("SET auto_increment_increment = 3, auto_increment_offset = 2")
        added = add(tx, ["a", None, "c"])
    assert added == stored(database) == {2: "a", 5: None, 8: "c"}


def test_8_mib_of_text_that_needs_escaping_is_stored_whole(database):
    first, second = "'\\\"\n" * 2 * MIB, "\\" * (8 * MIB - 4) + "🙂"
    added = database.write(lambda tx: add(tx, ["small", first, "small"]))
    assert stored(database) == added
    database.write(lambda tx: tx.dialect.update_by_id(tx.connection, notes, ("id", "body"), [(1, second), (3, second)]))
    assert stored(database) == {1: second, 2: first, 3: second}


@pytest.mark.parametrize("backend", ["mysql"])
def test_a_row_that_fits_no_packet_is_unstorable_and_no_outage(database):
    with database.reading() as tx:
        body = "x" * tx.sql("SELECT @@max_allowed_packet").scalar()
    for write in (lambda tx: add(tx, ["small", body]), lambda tx: tx.execute(notes.insert().values(body=body))):
        with pytest.raises(Unstorable, match="max_allowed_packet"):
            database.write(write)
    assert stored(database) == {}
