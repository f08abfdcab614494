import sys
from textwrap import dedent

import pytest

from kickoff.activities.task.folder_code import FolderCode
from kickoff.management.files import loading


class Folder:
    """A definitions folder."""

    def __init__(self, path):
        self.path = path
        path.mkdir()

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return file

    def serve(self, timeline):
        report = timeline.engine.definitions.serve(self.path, timeline.node)
        timeline.settle()
        return report

    def check(self):
        return loading.check([self.path], 0)

    def errors(self):
        return self.tell(self.check().errors)

    def warnings(self):
        report = self.check()
        assert report.errors == []
        return self.tell(report.warnings)

    def tell(self, problems):
        return [str(problem).replace(f"{self.path}/", "") for problem in problems]

    def schedules(self):
        """The fields of each, as they would be stored."""
        loaded = loading.load([self.path], 0)
        assert loaded.report([]).errors == []
        return {schedule.name: schedule.declared for file in loaded.files for schedule in file.schedules}

    @staticmethod
    def watch(timeline, seconds=6):
        for _ in range(seconds):
            timeline.advance("1s")
            timeline.do_chores()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    monkeypatch.setattr(FolderCode, "installed", ())
    yield Folder(tmp_path / "definitions")
    for name, module in sys.modules.copy().items():
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
