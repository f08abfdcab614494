"""A private PgBouncer in transaction mode, as hosted PostgreSQL hands out."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from tests.support.brokers import running
from tests.support.needs import program
from tests.support.web import free_port


@contextmanager
def pgbouncer(url, sessions):
    """`url` by way of the pooler, whose clients take turns on so many sessions."""
    url, port = sa.make_url(url), free_port()
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "users").write_text(f'"{url.username}" "{url.password or ""}"\n')
        (folder / "ini").write_text(
            f"[databases]\n* = host={url.host} port={url.port or 5432}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {folder}/users\n"
            f"pool_mode = transaction\ndefault_pool_size = {sessions}\nserver_round_robin = 1\n"
        )
        user = ["--user", "nobody"] if os.geteuid() == 0 else []
        with running([program("pgbouncer", "/usr/sbin/pgbouncer"), "--quiet", *user, folder / "ini"], port):
            yield url.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
