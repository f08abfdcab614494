import pytest

from tests.support import shop


@pytest.fixture(autouse=True)
def done():
    """What the steps in `tests.support.shop` have done."""
    shop.done.clear()
    return shop.done
