import tracemalloc

import pytest

from kickoff.model.errors import InvalidInput
from kickoff.model.schedule import Schedule

MANY = {f"k{number}": [] for number in range(20_000)}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"interval": "PT1H", **MANY}, "k0: unknown field"),
        ({"mail": MANY}, "mail.k0: unknown field"),
        ({"mail": {"to": [*MANY]}}, r"mail.to\[0\]: 'k0' is not a mail address"),
        ({"alert": [*MANY.values()]}, r"alert\[0\]: .* should be a valid string"),
    ],
)
def test_many_mistakes_take_no_more_memory_than_one(fields, message):
    Schedule.parse({})
    tracemalloc.start()
    try:
        with pytest.raises(InvalidInput, match=message):
            Schedule.parse(fields)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"input": {1: "a", "1": "b"}}, "input: has two keys"),
        ({"url": "http://127.0.0.1/", "body": {"rate": float("inf")}}, "body.rate: is inf"),
        ({"celery": "add", "args": iter([1])}, "args: is an iterator"),
        ({"input": {"text": "x" * 2**20}}, "the limit is 1,048,576"),
    ],
)
def test_a_schedule_refuses_values_that_it_could_not_keep(fields, message):
    with pytest.raises(InvalidInput, match=message):
        Schedule.parse(fields).declared()
