"""`kickoff serve`."""

import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import click
from click.core import ParameterSource

from kickoff.activities.signals import handle_signals
from kickoff.cli.common import db_option, open_engine
from kickoff.console import create_app
from kickoff.console.server import WebServer
from kickoff.model.values import dumps
from kickoff.runtime.node.node import DEFAULT_DRAIN, DEFAULT_WORKERS, MAX_WORKERS
from kickoff.runtime.workers.room import DEFAULT_MEMORY_MIB

log = logging.getLogger("kickoff")

_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_EXIT_SECONDS = 3.0
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


@contextmanager
def _explaining_a_lack_of_threads() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "can't start new thread" not in str(error):
            raise
        raise click.ClickException(f"{error}; raise this process's limit on threads or memory") from None


@click.command()
@db_option
@click.option(
    "--definitions",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Serve this folder, and reload it when it changes.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, show_default=True)
@click.option("--node", "label", metavar="NAME", help="The name that pinnedServers matches; the host's by default.")
@click.option(
    "--workers",
    type=click.IntRange(1, MAX_WORKERS),
    default=DEFAULT_WORKERS,
    show_default=True,
    help="Calls of each kind of activity at a time. Async tasks do not count.",
)
@click.option(
    "--worker-memory",
    type=click.IntRange(1),
    default=DEFAULT_MEMORY_MIB,
    show_default=True,
    envvar="KICKOFF_WORKER_MEMORY",
    help="MiB by which a worker process may grow before it is replaced.",
)
@click.option(
    "--drain",
    type=click.FloatRange(0, 86400),
    default=DEFAULT_DRAIN,
    show_default=True,
    help="Seconds that runs get to end after SIGTERM.",
)
@click.option("--pools", default="", metavar="NAME,NAME", help="Run only the calls of these pools.")
@click.option("--no-console", is_flag=True, help="Serve no pages; and without --port, no HTTP at all.")
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text", envvar="KICKOFF_LOG_FORMAT")
@click.option("--verbose", is_flag=True, help="Log every run, not only those that fail.")
@_explaining_a_lack_of_threads()
def serve(
    db: str,
    definitions: Path | None,
    host: str,
    port: int,
    label: str | None,
    workers: int,
    worker_memory: int,
    drain: float,
    pools: str,
    no_console: bool,
    log_format: str,
    verbose: bool,
) -> None:
    """Run a node and the console, until SIGTERM or Ctrl-C. A second signal cuts the drain short."""
    _set_up_logging(log_format, verbose)
    sys.path.append(str(Path.cwd()))
    engine = open_engine(db, create=True)
    only = [name.strip() for name in pools.split(",") if name.strip()]
    node = engine.make_node(label, workers=workers, pools=only)
    if os.name == "posix":
        node.workers.use_processes(worker_memory)
    has_port = click.get_current_context().get_parameter_source("port") != ParameterSource.DEFAULT
    server = None
    if has_port or not no_console:
        server = WebServer(create_app(engine, node=node, pages=not no_console, host=host), host, port)
        os.environ["KICKOFF_OWN_URL"] = server.address
    if definitions:
        engine.definitions.serve(definitions, node)
    for name in only:
        engine.pools.get(name)  # a mistyped one would leave the node idle

    stopping = threading.Event()

    def on_signal(*_: object) -> None:
        node.begin_draining(0 if stopping.is_set() else drain)
        stopping.set()

    handle_signals(_SIGNALS, on_signal)
    # Once the node runs, a database that blinks must not end the process, so this comes first.
    password = engine.access.ensure_admin() if server else None
    if server:
        server.start()
    click.get_current_context().call_on_close(lambda: node.stop(0))  # should it start only in part
    node.start()
    log.info("Node %s is running on %s", node.label, engine.core.database.address)
    if server:
        click.echo(f"API:      {server.address}/api/" if no_console else f"Console:  {server.address}/")
        _announce_login(password)
    gc.freeze()  # what start-up has made stays, so the collector need not look at it again
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    stopping.wait()
    log.info("Stopping. Runs under way have %g s to end", drain)
    node.stop(drain)
    # Python's exit waits for the threads and processes of tasks that were given up, which may never end.
    last_resort = threading.Timer(_EXIT_SECONDS, os._exit, [0])
    last_resort.daemon = True
    with suppress(RuntimeError):
        last_resort.start()


def _announce_login(password: str | None) -> None:
    # Printed rather than logged, so that the password is not among the log's records.
    if password:
        click.echo(f"Login:    admin\nPassword: {password}   (shown only this once)")
    elif os.environ.get("KICKOFF_ADMIN_PASSWORD"):
        click.echo("Login:    admin, with the password in KICKOFF_ADMIN_PASSWORD")
    else:
        click.echo("Login:    admin, with the password set earlier (KICKOFF_ADMIN_PASSWORD sets a new one)")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().encode(errors="replace").decode(),
            **getattr(record, "fields", {}),
        }
        return dumps(
            {**entry, "error": record.exc_text or self.formatException(record.exc_info)} if record.exc_info else entry
        )


def _set_up_logging(log_format: str, verbose: bool) -> None:
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_JsonFormatter() if log_format == "json" else text)
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    for library in ("alembic", "waitress"):
        logging.getLogger(library).setLevel(logging.WARNING)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
