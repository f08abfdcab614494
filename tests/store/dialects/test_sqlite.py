import sqlite3
from contextlib import closing

import orjson
import pytest
import yaml

from kickoff.model.errors import StoreError
from kickoff.store.database import Database


@pytest.fixture
def file(tmp_path):
    return tmp_path / "kickoff.db"


@pytest.fixture
def database(file):
    with closing(Database(f"sqlite:///{file}")) as database:
        database.write(lambda tx: tx.sql("CREATE TABLE notes (body TEXT)"))
        yield database


def test_a_damaged_value_fails_its_reader_and_no_other(database):
    with database.writing() as tx:
        tx.sql("INSERT INTO notes VALUES (CAST(? AS TEXT)), (?)", b'{"pay": "1\xff0"}', '{"pay": "é"}')
        damaged, sound = tx.sql("SELECT body FROM notes").scalars()
    assert orjson.loads(sound) == {"pay": "é"}
    assert r"1\xff0" in damaged
    with pytest.raises(orjson.JSONDecodeError):
        orjson.loads(damaged)
    with pytest.raises(yaml.YAMLError):
        yaml.safe_load(damaged)


def test_the_log_is_checkpointed_only_while_no_one_can_write(database, file, monkeypatch):
    connect, others_could_write = sqlite3.connect, []

    def connect_to_checkpoint(path):
        with closing(connect(path, timeout=0)) as writer:
            try:
                others_could_write.append(bool(writer.execute("BEGIN IMMEDIATE")))
            except sqlite3.OperationalError:
                others_could_write.append(False)
        return connect(path)

    monkeypatch.setattr(sqlite3, "connect", connect_to_checkpoint)
    for write in [database.write, database.write_alone] * 10:
        write(lambda tx: tx.sql("INSERT INTO notes VALUES (?)", "x" * 2**20))
    assert others_could_write == [False] * 5
    assert database.write(lambda tx: tx.sql("PRAGMA wal_autocheckpoint").scalar()) == 0
    assert file.stat().st_size > 20 * 2**20 > 4 * file.with_name("kickoff.db-wal").stat().st_size


def test_a_thread_does_not_wait_for_ever_for_its_turn_to_write(database, monkeypatch):
    monkeypatch.setattr("kickoff.store.connections.FILE_PATIENCE_SECONDS", 0.01)
    with database.writing(), pytest.raises(StoreError, match="database is locked"):
        database.write(lambda tx: None)
