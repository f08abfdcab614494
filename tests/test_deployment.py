"""The files that a deployment starts from."""

import re
import subprocess

from tests.support.needs import ROOT, program
from tests.support.server import KICKOFF


def test_systemd_takes_the_unit_in_the_docs(tmp_path):
    unit = re.search(r"```text\n(\[Unit\].*?)```", (ROOT / "docs" / "operating.md").read_text(), re.DOTALL)[1]
    (file := tmp_path / "kickoff.service").write_text(unit.replace("/opt/kickoff/bin/kickoff", KICKOFF))
    checked = subprocess.run([program("systemd-analyze"), "verify", file], capture_output=True, text=True)
    assert (checked.returncode, "kickoff.service" in checked.stderr) == (0, False)
    assert {"OOMPolicy=continue", "Wants=network-online.target"} <= {*unit.splitlines()}
