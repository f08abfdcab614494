"""The examples in the docs work, and their links lead somewhere."""

import re
import shlex
import subprocess
import sys

import click
import pytest

from kickoff.cli import main
from kickoff.management.files import loading
from kickoff.model.clock import Clock
from tests.support.needs import ROOT

PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])


def examples(language):
    return [
        pytest.param(match[1], id=f"{page.relative_to(ROOT)}:{text.count(chr(10), 0, match.start()) + 1}")
        for page in PAGES
        for text in [page.read_text()]
        for match in re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    ]


@pytest.mark.parametrize("example", examples("yaml"))
def test_yaml_examples_can_be_deployed(example, tmp_path):
    (tmp_path / "example.yaml").write_text(example)
    assert loading.check([tmp_path], Clock().now()).errors == []


@pytest.mark.parametrize("example", examples("python"))
def test_python_examples_run(example, tmp_path):
    (tmp_path / "example.py").write_text(example)
    result = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("example", [it for it in examples("sh") if "kickoff " in it.values[0]])
def test_shell_examples_use_real_commands_and_options(example):
    for line in re.findall(r"^(?:\w+=\S+ )*kickoff ([^|>;\n]*)", example.replace("\\\n", " "), re.MULTILINE):
        command, words = main, shlex.split(line, comments=True)
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        command.make_parser(click.Context(command)).parse_args(words)


def test_the_quick_start_commands_work_in_order(tmp_path):
    text = (ROOT / "docs" / "quick-start.md").read_text()
    lines = [line for line in re.findall(r"^kickoff .*", text, re.MULTILINE) if not line.startswith("kickoff serve")]
    assert len(lines) > 4
    for line in lines:
        subprocess.run([sys.executable, "-m", *shlex.split(line, comments=True)], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], file


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if page.name != "README.md" and str(page.relative_to(ROOT)) not in readme] == []
