import itertools
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from kickoff import Engine
from tests.support.server import Server
from tests.support.web import eventually

MOVING = """
import decimal, os
os.chdir("/")
decimal.getcontext().prec = 3
def where(): return [os.getcwd(), decimal.getcontext().prec]
"""

_numbers = itertools.count(1)


class Served:
    """A real `kickoff serve` of a folder that holds `served_tasks.py`, and an engine on its database."""

    def __init__(self, folder, *options, files=(), env=None):
        self.folder = folder / "definitions"
        self.folder.mkdir()
        shutil.copy(Path(__file__).with_name("served_tasks.py"), self.folder)
        for name, text in dict(files).items():
            (self.folder / name).write_text(text)
        self.db = f"sqlite:///{folder}/kickoff.db"
        self.engine = Engine(self.db)
        self.server = Server(self.db, folder, "--definitions", self.folder, *options, env=env)

    def start(self, task, /, input=None, **fields):
        """Schedule a task, by default to run once, and return the schedule's name."""
        name = f"run-{next(_numbers)}"
        self.engine.schedule(name, task=task if ":" in task else f"served_tasks:{task}", input=input, **fields)
        return name

    def runs(self, name):
        return [item for item in self.engine.history(name).items[::-1] if item.outcome != "skipped"]

    def ended(self, name, count=1):
        """The schedule's run of this number, once it has ended."""
        eventually(lambda: len(self.runs(name)) >= count)
        return self.runs(name)[count - 1]

    def run(self, task, /, input=None, **fields):
        return self.ended(self.start(task, input, **fields))

    def log(self):
        return self.server.log.read_text()


@contextmanager
def serving(folder, *options, **more):
    served = Served(folder, *options, **more)
    with served.engine, served.server:
        yield served


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One node for all of a module's tests."""
    folder, env = tmp_path_factory.mktemp("served"), {"WORD": "hush-hush-hush"}
    with serving(folder, "--worker-memory", 50, files={"moving.py": MOVING}, env=env) as served:
        yield served


@pytest.fixture
def serve(tmp_path):
    return lambda *options, **more: serving(tmp_path, *options, **more)
