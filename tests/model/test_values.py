import math
from collections import OrderedDict, UserDict, deque, namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import Any
from uuid import UUID

import pytest
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_serializer

from kickoff.model.errors import InvalidInput
from kickoff.model.values import MAX_DEPTH, MAX_VALUE_BYTES, loads, storable


class Order(BaseModel):
    order_id: int = Field(7, alias="orderId")
    total: Decimal = Decimal("1.10")
    extra: Any = None


class Scan(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64")
    image: bytes
    key: SecretStr

    @field_serializer("key", when_used="json")
    def reveal(self, key):
        return key.get_secret_value()


@dataclass
class Line:
    day: date
    _note: Any = None


class Colour(Enum):
    RED = "red"


def nested(depth, leaf):
    for _ in range(depth):
        leaf = [leaf]
    return leaf


def holding_itself():
    loop = {}
    loop["again"] = loop
    return loop


@pytest.mark.parametrize(
    ("value", "form"),
    [
        (Order(), {"orderId": 7, "total": "1.10", "extra": None}),
        (Scan(image=b"\xff", key="k"), {"image": "_w==", "key": "k"}),
        ([Line(date(2027, 1, 2))], [{"day": "2027-01-02", "_note": None}]),
        (UserDict(a=1), {"a": 1}),
        (MappingProxyType(OrderedDict(a=(1, None))), {"a": [1, None]}),
        ({1: "a", date(2027, 1, 2): "b", Colour.RED: "c"}, {"1": "a", "2027-01-02": "b", "red": "c"}),
        ([{"b", "a", "c"}, deque([1]), range(2), {"k": 1}.values()], [["a", "b", "c"], [1], [0, 1], [1]]),
        (namedtuple("Point", "x y")(1, 2), [1, 2]),
        ([datetime(2027, 1, 2, 3, tzinfo=UTC), timedelta(minutes=90)], ["2027-01-02T03:00:00Z", "PT1H30M"]),
        ([UUID(int=1), PurePosixPath("/a"), "é".encode()], [str(UUID(int=1)), "/a", "é"]),
        ([2**64 - 1, -(2**63), 1e308, "\0"], [2**64 - 1, -(2**63), 1e308, "\0"]),
        (nested(MAX_DEPTH, Decimal(1)), nested(MAX_DEPTH, "1")),
    ],
)
def test_a_value_becomes_its_json_form(value, form):
    assert storable(value) == form


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"rows": [1, object()]}, "rows[1]: is an object of the class object"),
        ({"rate": math.inf}, "rate: is inf"),
        ([None, (math.nan,)], "[1][0]: is nan"),
        (Order(extra={"rate": [math.inf]}), "extra.rate[0]: is inf"),
        (Order(extra=object()), "extra: is an object"),
        (Order(extra={1: "a", "1": "b"}), "extra: has two keys"),
        (Order(extra=SecretStr("x")), "extra: is a secret"),
        (Line(date.min, b"\xffab"), "_note: is bytes that are not UTF-8"),
        ({"a": {1: "a", "1": "b"}}, "a: has two keys that are both '1'"),
        ({(1, 2): 3}, "has the key '(1, 2)'"),
        ({"id": 2**64}, "id: is a whole number of more than 64 bits"),
        ({"rows": (row for row in [1])}, "rows: is an iterator (generator)"),
        (["a\ud800"], "[0]: holds half of a surrogate pair"),
        (Order, "is an object of the class"),
        (holding_itself(), "is nested more than 200 deep"),
        (nested(MAX_DEPTH + 1, 1), "is nested more than 200 deep"),
        (range(10**12), "takes too many bytes"),
    ],
)
def test_what_would_not_come_back_is_refused_with_its_place(value, message):
    with pytest.raises(InvalidInput) as refusal:
        storable(value)
    assert str(refusal.value).startswith(message)


def test_the_limit_is_8_mib():
    largest = "x" * (MAX_VALUE_BYTES - 2)
    assert storable(largest) == largest
    with pytest.raises(InvalidInput, match="takes 8,388,609 bytes as JSON; the limit is 8,388,608"):
        storable(largest + "x")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"id": 18446744073709551616}', "id: is a whole number of more than 64 bits"),
        ("9" * 5000, "holds a whole number of more than 64 bits"),
        ('{"rates": [1e999]}', "rates[0]: is inf"),
        ('{"total": 12345678901234567.89}', "the number '12345678901234567.89' would be rounded to 1.23"),
        ("0.1234567890123456789", "the number '0.1234567890123456789' would be rounded"),
        ("1e-999", "the number '1e-999' would be rounded to 0.0"),
        ("1e-" + "9" * 30, "the number '1e-999"),
        ('{"rate": NaN}', "rate: is nan"),
        ('{"order": {"id": 1, "id": 2}}', "the key 'id' is given twice"),
        ('["\\ud800"]', "[0]: holds half of a surrogate pair"),
        ("[" * 100_000, "is nested more than 200 deep"),
        (b'"caf\xe9"', "malformed JSON at byte 4: it is not UTF-8"),
        ('{"a": 1,\n}', "malformed JSON at line"),
    ],
    ids=range(13),
)
def test_json_text_that_would_arrive_changed_is_refused(text, message):
    with pytest.raises(InvalidInput) as refusal:
        loads(text)
    assert str(refusal.value).startswith(message)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_as_editors_save_it(encoding):
    assert loads('{"é": 9007199254740993}\r\n'.encode(encoding)) == {"é": 9007199254740993}


def test_a_float_may_be_spelt_in_any_way_that_loses_no_digit():
    assert loads("[1.50, 15E-1, 0.10000000000000001, 2.50000000000000000000, -0.0]") == [1.5, 1.5, 0.1, 2.5, 0]
