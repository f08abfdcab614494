"""Reading the PostgreSQL values that Python's own types would change or refuse."""

import json
from decimal import Decimal
from functools import partial

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

_MOMENTS = ("date", "time", "timetz", "timestamp", "timestamptz")
_RANGES = [f"{of}{kind}" for of in ("int4", "int8", "num", "date", "ts", "tstz") for kind in ("range", "multirange")]
_load_json = partial(json.loads, parse_int=Decimal, parse_float=Decimal)


class _MomentLoader(Loader):
    """Python has no `infinity`, `24:00` or year outside 1 to 9999, so these stay as the server writes them."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, self.format) or TextLoader
        self._load = usual(oid, context).load

    def load(self, data: Buffer) -> object:
        try:
            return self._load(data)
        except psycopg.DataError:
            return bytes(data).decode()


def keep_values(connection: AdaptContext) -> None:
    for name in _MOMENTS:
        connection.adapters.register_loader(name, _MomentLoader)
    for name in ("interval", *_RANGES):  # a timedelta would make 30 days of a month
        connection.adapters.register_loader(name, TextLoader)
    set_json_loads(_load_json, connection)
