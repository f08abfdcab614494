import pytest

from tests.support.bpel import Shop


@pytest.fixture(autouse=True)
def _deployed_in_berlin(monkeypatch):
    monkeypatch.setattr("kickoff.languages.bpel.files.reader.local_zone_name", lambda: "Europe/Berlin")


@pytest.fixture
def shop(timeline, tmp_path):
    return Shop(timeline, tmp_path)
