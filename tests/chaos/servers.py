"""Private database servers, on loopback, that may be crashed."""

import glob
import os
import shutil
import signal
import subprocess
from contextlib import suppress

import sqlalchemy as sa

from tests.support.databases import sql
from tests.support.web import eventually, free_port

# Neither server runs as root.
_USER = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def program(name):
    """Debian keeps the servers' programs off a user's PATH."""
    folders = [os.environ["PATH"], "/usr/sbin", *sorted(glob.glob("/usr/lib/postgresql/*/bin"))]  # noqa: PTH207
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    raise SystemExit(f"{name} is not installed")


class PrivateServer:
    def __init__(self, folder):
        self.port = free_port()
        self.folder = folder
        self.process = None

    def __enter__(self):
        self.folder.mkdir()
        if _USER:
            shutil.chown(self.folder, _USER["user"])
        if self._run(self.setup()).wait(120):
            raise SystemExit((self.folder / "log").read_text())
        try:
            self.start()
        except BaseException:
            self.stop(crash=True)
            raise
        return self

    def __exit__(self, *error):
        self.stop(crash=True)

    def start(self):
        self.process = self._run(self.command())
        eventually(self.version)

    def stop(self, *, crash):
        self.process.send_signal(self.crash_signal if crash else self.stop_signal)
        self.process.wait(60)

    def version(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(sa.exc.DBAPIError):
            return sql(self.url(self.own_database), "SELECT version()")[0][0].split(" on ")[0]

    def url(self, database):
        return f"{self.login}@127.0.0.1:{self.port}/{database}"

    def create(self, database):
        sql(self.url(self.own_database), f"CREATE DATABASE {database}")
        return self.url(database)

    def _run(self, command):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen([program(command[0]), *command[1:]], cwd="/", stdout=log, stderr=log, **_USER)


class PostgreSQL(PrivateServer):
    login, own_database = "postgresql://postgres", "postgres"
    stop_signal, crash_signal = signal.SIGINT, signal.SIGQUIT

    def setup(self):
        return ["initdb", "-D", self.folder / "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "-N"]

    def command(self):
        return ["postgres", "-D", self.folder / "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder]

    def cut_connections(self):
        others = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
        sql(self.url(self.own_database), f"SELECT pg_terminate_backend(pid) {others}")


class MariaDB(PrivateServer):
    login, own_database = "mysql://root", "mysql"
    stop_signal, crash_signal = signal.SIGTERM, signal.SIGKILL

    def setup(self):
        return ["mariadb-install-db", *self._options(), "--auth-root-authentication-method=normal", "--skip-test-db"]

    def command(self):
        place = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket"]
        return ["mariadbd", *self._options(), *place]

    def cut_connections(self):
        with suppress(sa.exc.DBAPIError):  # it cuts this one too
            sql(self.url(self.own_database), "KILL CONNECTION USER root")

    def _options(self):
        return ["--no-defaults", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]
