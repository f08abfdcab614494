from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from kickoff import Engine
from kickoff.testing import Timeline
from tests.support import databases, statements, tasks
from tests.support.web import WebServer

pytest_plugins = ["tests.support.mail"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")
statements.tell_listeners_of_all_statements()

START = "2027-01-04T08:55:00Z"


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """A function from a backend to this test process's one database on it."""
    urls = {}
    with ExitStack() as cleanup:

        def url_of(backend):
            if backend not in urls:
                urls[backend] = cleanup.enter_context(databases.new_database(backend, tmp_path_factory.mktemp("db")))
                Engine(urls[backend]).close()
            databases.wipe(urls[backend])
            return urls[backend]

        yield url_of


@pytest.fixture(params=databases.BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def db(backend, migrated):
    """The URL of a database with empty tables, on each backend in turn."""
    return migrated(backend)


@pytest.fixture
def sqlite_db(migrated):
    return migrated("sqlite")


@pytest.fixture
def blank_db(backend, tmp_path):
    """The URL of a database with no tables, on each backend in turn."""
    with databases.new_database(backend, tmp_path) as url:
        yield url


def _timeline(url, calls):
    with Timeline(START, db=url, patience=30) as timeline:
        yield timeline
        calls.released.set()


@pytest.fixture
def timeline(sqlite_db, calls):
    """An engine and a hand-turned node on SQLite, at 08:55 on Monday 4 January 2027."""
    yield from _timeline(sqlite_db, calls)


@pytest.fixture
def each_timeline(db, calls):
    """The same, on each backend in turn."""
    yield from _timeline(db, calls)


@pytest.fixture
def calls():
    """The calls of `tests.support.tasks.TASK`."""
    tasks.current = tasks.Calls()
    yield tasks.current
    tasks.current.released.set()


@pytest.fixture
def web():
    with WebServer() as server:
        yield server
