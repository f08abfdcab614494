"""`python -m tests.with_servers COMMAND...` runs it with a private server for each that the environment lacks."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.chaos.servers import MariaDB, PostgreSQL


class UnicodeMariaDB(MariaDB):
    def command(self):
        return [*super().command(), "--character-set-server=utf8mb4"]  # as distributions set it


with tempfile.TemporaryDirectory() as folder, ExitStack() as servers:
    Path(folder).chmod(0o755)
    for variable, kind in {"KICKOFF_TEST_POSTGRES_URL": PostgreSQL, "KICKOFF_TEST_MYSQL_URL": UnicodeMariaDB}.items():
        if not os.environ.get(variable):
            server = servers.enter_context(kind(Path(folder) / kind.__name__))
            os.environ[variable] = server.url(server.own_database)
    sys.exit(subprocess.call(sys.argv[1:]))
