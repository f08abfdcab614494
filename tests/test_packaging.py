"""Kickoff works where users install it: outside the checkout."""

import shutil
import site
import subprocess
import sys
import zipfile

import pytest

from tests.support.needs import ROOT
from tests.support.server import Server
from tests.support.web import eventually

FOLDERS = {"engine/kickoff": "kickoff", "workflows": "kickoff/workflows", "migrations": "kickoff/migrations"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in ("engine", "workflows", "migrations"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_and_serves_a_schedule(wheel, tmp_path, web):
    expected = {
        f"{package}/{path.relative_to(ROOT / folder)}"
        for folder, package in FOLDERS.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert expected == {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}

    # The dependencies are borrowed by path. That leaves out the checkout, which only a .pth file leads to.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    python = tmp_path / "venv" / "bin" / "python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-compile", wheel]
    subprocess.run(install, check=True, capture_output=True)
    borrowed = {"PYTHONPATH": site.getsitepackages()[0]}
    with Server(f"sqlite:///{tmp_path}/k.db", tmp_path, command=python.with_name("kickoff"), env=borrowed) as server:
        server.api("PUT", "/schedules/job", {"interval": "PT30M", "url": web.url}).raise_for_status()
        eventually(lambda: server.api("GET", "/schedules/job").json()["runs"] == 1)
        assert server.api("POST", "/schedules/job/abort").json()["status"] == "aborted"
    assert len(web.requests) == 1
