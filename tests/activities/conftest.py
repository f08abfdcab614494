import itertools
import sys
import textwrap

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


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Write the module `jobs` into a folder on the path, as a definitions folder is, and import it."""

    def module(source):
        (tmp_path / "jobs.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(tmp_path)
        return __import__("jobs")

    yield module
    sys.modules.pop("jobs", None)
