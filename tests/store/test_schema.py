import multiprocessing
import pkgutil
from importlib import import_module

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.dialects.mysql.reserved_words import RESERVED_WORDS_MYSQL

import kickoff.store
from kickoff import Engine
from kickoff.model.errors import StoreError
from kickoff.store import schema, tables
from tests.support.databases import connect, sql


def differences(url, metadata, **options):
    with connect(url) as connection:
        return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)


@pytest.fixture
def metadata():
    for module in pkgutil.iter_modules(kickoff.store.__path__, "kickoff.store."):
        import_module(module.name)
    return tables.metadata


def test_the_migrations_make_the_tables_that_the_code_describes(db, metadata):
    assert differences(db, metadata, version_table=schema.VERSION_TABLE) == []


def test_no_column_is_one_that_mariadb_takes_and_mysql_does_not(metadata):
    """Our SQL quotes no names, and MySQL gives a text column no default."""
    columns = [column for table in metadata.tables.values() for column in table.columns]
    assert RESERVED_WORDS_MYSQL & {column.name for column in columns} <= {"role"}  # a keyword, but not reserved
    assert [column for column in columns if isinstance(column.type, sa.Text) and column.server_default] == []


def test_a_hosts_autogenerate_leaves_our_tables_alone(db):
    host = sa.MetaData()
    sa.Table("orders", host, sa.Column("id", sa.Integer, primary_key=True))
    assert "remove_table" in [change[0] for change in differences(db, host)]
    assert [change[0] for change in differences(db, host, include_name=schema.include_name)] == ["add_table"]


def test_processes_may_start_on_a_blank_database_at_the_same_moment(blank_db):
    forking = multiprocessing.get_context("fork")
    ready = forking.Barrier(3)

    def start():
        ready.wait()
        with Engine(blank_db) as engine, engine.running():
            engine.schedule("job", start_date="2100-01-01")

    processes = [forking.Process(target=start) for _ in range(ready.parties)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()

    assert [process.exitcode for process in processes] == [0, 0, 0]
    assert sql(blank_db, "SELECT name FROM kickoff_schedules") == [("job",)]
    assert sql(blank_db, "SELECT name FROM kickoff_definitions") == [("TimerKickoff",)]


def test_a_migration_that_was_cut_off_runs_again(blank_db):
    """MySQL commits each table as it is made, so a crash leaves some of them and no revision."""
    Engine(blank_db).close()
    installation = sql(blank_db, "SELECT value FROM kickoff_settings")
    sql(blank_db, "DELETE FROM kickoff_schema")
    sql(blank_db, "DROP TABLE kickoff_history")
    with Engine(blank_db) as engine:
        assert engine.history().items == []
    assert sql(blank_db, "SELECT value FROM kickoff_settings") == installation


def test_a_newer_schema_is_refused_and_left_alone(db):
    sql(db, "UPDATE kickoff_schema SET version_num = '9999'")
    try:
        with pytest.raises(StoreError, match=r"written by a newer Kickoff \(schema 9999.*upgrade Kickoff"):
            Engine(db)
        assert sql(db, "SELECT version_num FROM kickoff_schema") == [("9999",)]
    finally:
        sql(db, "UPDATE kickoff_schema SET version_num = :newest", newest=schema.newest_revision())
