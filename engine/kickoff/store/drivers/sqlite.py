"""sqlite3's connection."""

import sqlite3
from typing import Any

from kickoff.store.drivers.base import Result


class Connection(sqlite3.Connection):
    def run(self, statement: str, parameters: Any = None) -> Result:
        """A list holds the parameters of many rows."""
        cursor = (self.executemany if type(parameters) is list else self.execute)(
            statement, () if parameters is None else parameters
        )
        return Result(cursor.fetchall(), cursor.rowcount)
