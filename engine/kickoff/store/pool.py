"""A pool of connections to a database server, which lends only those that still work."""

import logging
import math
import selectors
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from kickoff.store.drivers.base import ServerConnection

log = logging.getLogger("kickoff")

# All in seconds.
_TRUSTED = 2.0
_PING_PATIENCE = 5.0
# One beyond `pool_size` is closed after each use, and opening another costs more than most requests do.
_SIZE = {"pool_size": 12, "max_overflow": 18}
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def connect_to_server(
    url: sa.URL,
    connect: Callable[..., ServerConnection],
    lost_a_race: Callable[[BaseException], bool],
    **options: Any,
) -> sa.Engine:
    """`connect` is given the driver's arguments, as SQLAlchemy reads them from `url`."""
    # Closing a connection ends its transaction. The pool's further rollback logs a traceback if it is cut off.
    engine = sa.create_engine(
        url, isolation_level="AUTOCOMMIT", **_SIZE, pool_use_lifo=True, pool_reset_on_return=None, **options
    )

    is_distrusted = False

    def open_one(dialect: object, record: object, arguments: list[Any], keywords: dict[str, Any]) -> ServerConnection:
        return connect(*arguments, **keywords)

    def note_use(connection: ServerConnection | None, record: Any) -> None:
        if connection:  # or else it has been thrown away
            record.info["used"] = time.monotonic()
            connection.deferred.clear()
            connection.meanwhile.clear()

    def check(connection: Any, record: Any, _: object) -> None:
        nonlocal is_distrusted
        if is_distrusted:
            is_distrusted = False
            raise sa.exc.InvalidatePoolError
        # A ping costs a round trip. A server that has hung up is noticed without one: the socket has news.
        if time.monotonic() - record.info.get("used", math.inf) > _TRUSTED or _is_readable(connection):
            _ping(engine.dialect, connection)

    def distrust(error: BaseException | None) -> None:
        # After a failover the old primary answers pings and refuses writes, and only a new connection leaves it.
        nonlocal is_distrusted
        driver = engine.dialect.loaded_dbapi
        if isinstance(error, driver.OperationalError | driver.InternalError) and not lost_a_race(error):
            is_distrusted = True

    listeners: dict[str, Callable[..., Any]] = {
        "do_connect": open_one,
        "checkin": note_use,
        "checkout": check,
        "handle_error": lambda context: distrust(context.original_exception),
        "invalidate": lambda connection, record, error: distrust(error),
    }
    for event, listener in listeners.items():
        sa.event.listen(engine, event, listener)
    return engine


def _is_readable(connection: ServerConnection) -> bool:
    with _Selector() as selector:
        selector.register(connection.fileno(), selectors.EVENT_READ)
        return bool(selector.select(0))


def _ping(dialect: sa.Dialect, connection: Any) -> None:
    usual, began = connection.patience, time.monotonic()
    connection.patience = limit = min(usual, _PING_PATIENCE)
    try:
        dialect.do_ping(connection)
    except dialect.loaded_dbapi.Error as error:
        if time.monotonic() - began > limit / 2:
            log.warning("The database gave no answer on an open connection for %g s; opening new ones", limit)
        raise sa.exc.InvalidatePoolError from error
    connection.patience = usual
