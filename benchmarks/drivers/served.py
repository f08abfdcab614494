"""Work for a real `kickoff serve` with its default settings, which runs tasks in worker processes."""

import tempfile
import time
from contextlib import contextmanager

from benchmarks.drivers import work
from tests.support.databases import connect
from tests.support.server import Server

_ENDED = "SELECT count(*) FROM kickoff_history"


@contextmanager
def serving(url):
    with tempfile.TemporaryDirectory() as folder, Server(url, folder) as server:
        yield server


def seconds_for(url, count, task, add_due):
    """From the moment at which `count` schedules are due on a running node, until all of their runs are recorded."""
    with connect(url) as connection:
        before = connection.exec_driver_sql(_ENDED).scalar()
        due = time.time() + 1 + count / 2500
        add_due(url, count, due=due, task=f"{work.__name__}:{task}")
        assert time.time() < due, "the machine is too busy"
        time.sleep(due - time.time())
        while connection.exec_driver_sql(_ENDED).scalar() < before + count:
            assert time.time() < due + 600
            time.sleep(0.02)
        seconds = time.time() - due
        assert not connection.exec_driver_sql(f"{_ENDED} WHERE outcome <> 'completed'").scalar()
    return seconds
