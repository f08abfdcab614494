from functools import partial

import pytest

from kickoff.interpreter.run import Run
from tests.support.stage import Stage


@pytest.fixture
def single_steps(monkeypatch):
    """Call this, and the interpreter yields after every step."""
    begin = Run.__init__

    def begin_with_one_step(run, *arguments):
        begin(run, *arguments)
        run.budget = 1

    return partial(monkeypatch.setattr, Run, "__init__", begin_with_one_step)


@pytest.fixture(params=["in one go", "stored after every step"])
def play(request, single_steps):
    """Every test of an activity must hold whether or not the state is stored and read again between any two steps."""
    if request.param == "in one go":
        return Stage
    single_steps()
    return partial(Stage, reloads=True)
