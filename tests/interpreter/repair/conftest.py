from functools import partial

import pytest

from tests.support.repair_stage import RepairStage


@pytest.fixture
def play(play):
    return partial(RepairStage, **getattr(play, "keywords", {}))
