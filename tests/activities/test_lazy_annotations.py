"""From Python 3.14, an annotation may name what only type checkers import, without quotes."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")

SOURCE = """
def ship(run: Context, order: Order, count: int) -> Receipt:
    return [run.attempt, order, count]

class Sweep:
    client: Client
    size: int

    def __init__(self, pool: Pool | None = None):
        pass

    def execute(self):
        return self.size
"""


def test_a_name_that_is_not_there_spoils_no_other(run, module):
    module(SOURCE)
    assert run(task="jobs:ship", input={"order": "a", "count": "2"}).output == [1, "a", 2]
    assert run(task="jobs:Sweep", input={"size": "5"}).output == 5
