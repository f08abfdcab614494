"""The connection pool of one data source."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.pool import PoolProxiedConnection, QueuePool

from kickoff.dataservices.database_url import parse_address, split_password
from kickoff.dataservices.model import DataSource
from kickoff.dataservices.running.dialects import Connection, SQLite, Trouble, dialect_named
from kickoff.dataservices.running.passwords import Passwords
from kickoff.model.context import Context, Host
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.secrets import Secrets
from kickoff.model.values import Fields


class DatabaseFault(Fault):
    """An error of the driver, without the password."""

    trouble = Trouble.OTHER


class ConnectionPool:
    def __init__(self, name: str, source: DataSource, host: Host) -> None:
        self.name = name
        self.source = source
        self.reached_at = float("-inf")
        """When it last gave a connection, on the monotonic clock."""
        self.open_another: Callable[[], Connection]
        """A connection outside the pool, as the last one was opened."""
        self._host = host
        self._secrets = Secrets()
        try:
            text, self._password_in_url = split_password(self._resolve(source.url or "").strip())
            address = parse_address(text)
            self.dialect = dialect_named(address.dialect)
            url = sa.make_url(f"{self.dialect.driver}:{address.location}")
            self._file = SQLite.file(url) if address.dialect == "sqlite" else None
            is_in_memory = address.dialect == "sqlite" and not self._file
            self._engine = sa.create_engine(
                url,
                isolation_level="AUTOCOMMIT",  # sessions begin their transactions themselves
                poolclass=QueuePool,
                pool_size=1 if is_in_memory else source.max_connections,
                max_overflow=0,
                pool_timeout=0.2,
                pool_pre_ping=True,
                pool_use_lifo=True,
                pool_reset_on_return=None,
            )
        except InvalidInput as error:
            raise self._unusable(f"its URL {error}; a data source named {name} can supply another") from None
        except (sa.exc.ArgumentError, ValueError):
            raise self._unusable("its URL is malformed") from None
        sa.event.listen(self._engine, "do_connect", self._connect)

    def take(self, context: Context, may_create: bool) -> PoolProxiedConnection:
        """Wait for a connection that has just answered a ping."""
        if self._file and not may_create and not self._file.exists():
            raise self._unusable(f"there is no file {self._file.absolute()}")
        while True:
            context.raise_if_cancelled()
            try:
                connection = self._engine.raw_connection()
            except sa.exc.TimeoutError:
                continue
            except Fault as missing:
                raise self._unusable(missing.message, missing.name) from None
            except Exception as error:
                fault = self.explain(error)
                fault.name, fault.message = "sourceUnavailable", self._unusable(fault.message).message
                raise fault from None
            self.reached_at = time.monotonic()
            return connection

    def explain(self, error: BaseException) -> DatabaseFault:
        error = getattr(error, "orig", None) or error
        code = error.args[0] if len(error.args) == 2 else getattr(error, "sqlstate", None)
        message = " ".join(str(error.args[-1] if error.args else "").split()) or "the connection is closed"
        fault = DatabaseFault("sqlError", self._secrets.mask(message), None if code is None else {"code": code})
        fault.trouble = self.dialect.trouble(error)
        return fault

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self, driver: sa.Dialect, record: object, arguments: list[Any], options: Fields) -> Connection:
        """The password is looked up for each connection, so that a new one in the file takes effect by itself."""
        given = Passwords(self._host).password(self.source) or self.source.password
        password = self._resolve(given) if given else self._password_in_url
        self._secrets.remember(password or "")
        login = {"user": self._resolve(self.source.user or ""), "password": password}
        if self.dialect.name != "sqlite":
            options = {**options, **{name: value for name, value in login.items() if value}}
        self.open_another = partial(self.dialect.connect, partial(driver.connect, *arguments), options)
        return self.open_another()

    def _resolve(self, text: str) -> str:
        return str(self._secrets.resolve(text))

    def _unusable(self, cause: str, name: str = "sourceUnavailable") -> Fault:
        return Fault(name, f"cannot use the data source {self.name}: {self._secrets.mask(cause)}")
