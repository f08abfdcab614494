from contextlib import closing

import pytest

from kickoff.store.database import Database


@pytest.fixture
def database(db):
    with closing(Database(db)) as database:
        yield database
