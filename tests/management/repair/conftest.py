import pytest

from tests.support.orders import Shop


@pytest.fixture
def shop(timeline):
    with Shop(timeline) as shop:
        yield shop


@pytest.fixture
def each_shop(each_timeline):
    with Shop(each_timeline) as shop:
        yield shop
