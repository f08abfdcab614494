import tempfile
from pathlib import Path

import pytest

from kickoff import Engine
from kickoff.model.errors import StoreError
from tests.chaos.servers import MariaDB
from tests.support.databases import sql
from tests.support.needs import program
from tests.support.tls import certify


class LoggingStatements(MariaDB):
    def command(self):
        return [*super().command(), "--log-bin", "--binlog-format=STATEMENT", "--skip-ssl"]


@pytest.fixture(scope="module")
def server():
    program("mariadbd", "/usr/sbin/mariadbd")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        with LoggingStatements(Path(folder) / "server") as server:
            yield server


@pytest.mark.slow
def test_a_server_that_logs_statements_is_told_what_to_set(server):
    url = server.create("jobs")
    with pytest.raises(StoreError, match=r"binlog_format is STATEMENT.*set it to ROW or MIXED"):
        Engine(url)
    sql(url, "SET GLOBAL binlog_format = MIXED")
    with Engine(url) as engine:
        assert engine.schedule("job", manual=True).name == "job"


@pytest.mark.slow
def test_tls_that_was_asked_for_is_never_dropped(server, tmp_path):
    certify(tmp_path / "ca.pem")
    with pytest.raises(StoreError, match="SSL is required"):
        Engine(f"{server.url('mysql')}?ssl_ca={tmp_path}/ca.pem")
