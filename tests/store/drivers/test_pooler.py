"""PostgreSQL behind PgBouncer in transaction mode."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from kickoff import Engine
from kickoff.store.database import Database
from tests.support.databases import server_url, sql
from tests.support.needs import ROOT
from tests.support.pgbouncer import pgbouncer
from tests.support.tasks import TASK
from tests.support.web import eventually

SETTINGS = "SELECT name, setting FROM pg_settings ORDER BY name"


def test_clients_that_share_one_session_leave_nothing_in_it(migrated, calls):
    with pgbouncer(migrated("postgres"), sessions=1) as url:
        before = sql(url, SETTINGS)
        with Engine(url) as one, Engine(url) as other, one.running():
            for number in range(20):
                (one, other)[number % 2].schedule(f"job-{number}", task=TASK)
            eventually(lambda: len(calls) == 20)
        assert sql(url, SETTINGS) == before
        assert sql(url, "SELECT name FROM pg_prepared_statements UNION SELECT pg_listening_channels()") == []


def test_a_transaction_has_its_limits_there_too(migrated):
    with pgbouncer(migrated("postgres"), sessions=1) as url, closing(Database(url)) as database:
        limit = database.write(lambda tx: tx.sql("SHOW idle_in_transaction_session_timeout").scalar())
        assert limit == "8s"


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_suites_of_the_store_and_the_runtime_pass_through_it():
    # Those left out need a session of their own, as pg_dump does, or name the server's own port.
    chosen = "postgres and not (restore or read_only or notify or several_hosts or prepared or pooler)"
    with pgbouncer(server_url("postgres"), sessions=8) as url:
        run = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-m", "not slow", "-k", chosen, "tests/store", "tests/runtime"],
            cwd=ROOT,
            env={**os.environ, "KICKOFF_TEST_POSTGRES_URL": url},
            capture_output=True,
            text=True,
        )
    assert run.returncode == 0, run.stdout[-5000:]
