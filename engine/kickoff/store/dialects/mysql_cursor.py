"""Fits statements into a MySQL packet. The server hangs up on a larger one, which would look like an outage."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import pymysql

from kickoff.store.dialects.base import Rows

_BATCH_CHARACTERS = 250_000
_PACKET_OVERHEAD = 64


class Cursor(pymysql.cursors.Cursor):  # type: ignore[misc]
    def execute(self, query: str | bytes, args: Any = None) -> int:
        if isinstance(args, dict):
            query %= {name: self.literal(value) for name, value in args.items()}
        elif args is not None:
            query %= tuple(map(self.literal, args))
        packet = query.encode() if isinstance(query, str) else query
        if len(packet) + _PACKET_OVERHEAD > (limit := self.connection.max_allowed_packet):
            raise pymysql.DataError(f"{len(packet):,} bytes are more than its max_allowed_packet of {limit:,}")
        return int(super().execute(packet))

    def literal(self, value: Any) -> str:
        if value is None:
            return "NULL"
        if type(value) is int:
            return str(value)
        escaped: str = self.connection.escape(value)
        if len(escaped) > _BATCH_CHARACTERS and isinstance(value, str | bytes):
            # Escaping can double a value's size, where Base64 adds a third.
            packed = f"FROM_BASE64('{b64encode(value.encode() if isinstance(value, str) else value).decode()}')"
            if len(packed) < len(escaped.encode()):
                return f"CONVERT({packed} USING utf8mb4)" if isinstance(value, str) else packed
        return escaped

    def batches(self, rows: Rows) -> Iterator[list[str]]:
        """The rows as SQL, in lists that each make one statement. A large row has one to itself."""
        batch: list[str] = []
        size = 0
        for row in rows:
            values = f"({','.join(map(self.literal, row))})"
            if batch and size + len(values) > _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
            batch.append(values)
            size += len(values)
        if batch:
            yield batch
