import json
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from tests.support import databases


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """A function from a backend to a database on it with no tables, which is quicker to empty than to create."""
    urls = {}
    with ExitStack() as cleanup:

        def url_of(backend):
            if backend not in urls:
                urls[backend] = cleanup.enter_context(databases.new_database(backend, tmp_path_factory.mktemp("data")))
            with databases.connect(urls[backend]) as connection:
                for table in sa.inspect(connection).get_table_names():
                    connection.exec_driver_sql(f"DROP TABLE {table}")
            return urls[backend]

        yield url_of


@pytest.fixture
def target(backend, scratch):
    """The URL of a data source with no tables, on each backend in turn."""
    return scratch(backend)


@pytest.fixture
def mariadb(tmp_path):
    with databases.new_database("mysql", tmp_path) as url:
        yield url


@pytest.fixture
def deploy(timeline, tmp_path):
    """Deploys a file's text, or else the service S with these operations. Gives the data services."""

    def deploy(url=None, *, text=None, name="services.yaml", **operations):
        path = tmp_path / name
        path.write_text(text or json.dumps({"dataServices": {"S": {"url": url, "operations": operations}}}))
        timeline.engine.definitions.deploy([path])
        return timeline.engine.data_services

    yield deploy
    timeline.engine.data_services.close()
