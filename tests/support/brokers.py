"""Private message brokers, on loopback."""

import os
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.needs import program
from tests.support.web import eventually, free_port


@contextmanager
def running(command, port=None, **options):
    """Run a program for the length of a block, which begins once it listens on `port`."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True, **options) as process:
        try:
            eventually(lambda: not port or _accepts(port), 100)
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def redis_server(folder):
    port = free_port()
    with running([program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""], port, cwd=folder):
        yield f"redis://127.0.0.1:{port}"


@contextmanager
def rabbitmq_server():
    # The one on the PATH is Debian's wrapper, which runs the machine's own broker.
    server, port, names = program("/usr/lib/rabbitmq/bin/rabbitmq-server"), free_port(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 127.0.0.1:{port}\n")
        settings = {
            "NODENAME": f"test{port}@localhost",
            "DIST_PORT": str(free_port()),
            "SERVER_ADDITIONAL_ERL_ARGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "CONFIG_FILE": f"{folder}/rabbitmq.conf",
            **{
                name: f"{folder}/{name}"
                for name in ("MNESIA_BASE", "LOG_BASE", "ENABLED_PLUGINS_FILE", "CONF_ENV_FILE")
            },
        }
        env = {"PATH": os.environ["PATH"], "HOME": folder, "ERL_EPMD_PORT": str(names), "LANG": "C.UTF-8"}
        env |= {f"RABBITMQ_{name}": value for name, value in settings.items()}
        with (
            running([program("epmd"), "-address", "127.0.0.1", "-port", str(names)], names),
            running([server], port, env=env, cwd=folder),
        ):
            yield f"amqp://guest:guest@127.0.0.1:{port}//"


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
