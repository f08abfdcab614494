"""Databases of our own, on the servers that the environment names."""

import os
import secrets
from contextlib import contextmanager

import sqlalchemy as sa

from tests.support.needs import lacking

BACKENDS = ("sqlite", "postgres", "mysql")
_DRIVERS = {"sqlite": "sqlite", "postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql"}


def server_url(backend):
    variable = f"KICKOFF_TEST_{backend.upper()}_URL"
    return os.environ.get(variable) or lacking(f"{variable} does not name a server")


@contextmanager
def connect(url):
    """A plain connection that commits each statement, as an outsider would have."""
    url = sa.make_url(url)
    url = url.set(drivername=_DRIVERS[url.get_backend_name()])
    for_a_pooler = {"prepare_threshold": None} if url.get_backend_name() == "postgresql" else {}
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", connect_args=for_a_pooler)
    try:
        with engine.connect() as connection:
            yield connection
    finally:
        engine.dispose()


def sql(url, statement, **parameters):
    with connect(url) as connection:
        result = connection.execute(sa.text(statement), parameters)
        return [tuple(row) for row in result] if result.returns_rows else None


@contextmanager
def new_database(backend, folder, server=None):
    """The URL of an empty database, which is dropped afterwards."""
    name = f"kickoff_test_{secrets.token_hex(6)}"
    if backend == "sqlite":
        yield f"sqlite:///{folder}/{name}.db"
        return
    server = server or server_url(backend)
    sql(server, f"CREATE DATABASE {name}")
    try:
        yield sa.make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        sql(server, f"DROP DATABASE {name}{' WITH (FORCE)' if backend == 'postgres' else ''}")


def wipe(url):
    """Empty Kickoff's tables, which is much quicker than making them again."""
    with connect(url) as connection:
        for table in sa.inspect(connection).get_table_names():
            if table == "kickoff_settings":
                connection.exec_driver_sql(f"DELETE FROM {table} WHERE name <> 'installation'")
            elif table != "kickoff_schema":
                connection.exec_driver_sql(f"DELETE FROM {table}")
