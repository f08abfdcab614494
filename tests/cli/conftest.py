import json

import pytest
from click.testing import CliRunner

from kickoff.cli import main


@pytest.fixture
def kickoff(sqlite_db, tmp_path, monkeypatch):
    """Runs a command, and returns what it printed: parsed with --json, and its message if it `fails`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KICKOFF_DB", sqlite_db)

    def run(*words, fails=None):
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == (fails or 0), result.output
        return result.stderr if fails else json.loads(result.stdout) if "--json" in words else result.stdout

    return run
