"""What a test needs from the machine."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def lacking(reason):
    """Skip, except in CI, where everything must be there."""
    (pytest.fail if os.environ.get("KICKOFF_TEST_STRICT") else pytest.skip)(reason)


def program(*names):
    """The path of the first of these programs that is installed."""
    found = next(filter(None, map(shutil.which, names)), None)
    return found or lacking(f"{names[0]} is not installed")


def outside_suite(name):
    """A folder of other people's test files, which are not part of this project."""
    path = Path(os.environ.get("KICKOFF_TEST_SUITES", ROOT.parent / "shared" / "suites")) / name
    if not path.exists():
        pytest.skip(f"the outside suite {name} is absent; KICKOFF_TEST_SUITES names the folder that holds it")
    return path


def unpacked_suite(name, tmp_path_factory):
    """An outside suite that comes as an archive, in a temporary folder."""
    folder = tmp_path_factory.mktemp(name)
    shutil.unpack_archive(outside_suite(f"{name}.tar.xz"), folder, filter="data")
    return folder / name
