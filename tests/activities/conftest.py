import itertools

import pytest


@pytest.fixture
def run(timeline):
    """Run an action once, as a schedule, and return its history item."""
    numbers = itertools.count(1)

    def run(**action):
        name = f"job-{next(numbers)}"
        timeline.engine.schedule(name, **action)
        timeline.settle()
        return timeline.engine.history(name).items[0]

    return run
