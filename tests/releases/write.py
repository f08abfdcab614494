"""Writes this release's database, which every later one must carry on: `python -m tests.releases.write`."""

import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from kickoff.languages.bpel.files.reader import read_bpel
from kickoff.management.deploying import store_documents
from kickoff.testing import Timeline
from tests.support import tasks
from tests.support.needs import ROOT
from tests.support.tasks import TASK

NINE = "2027-01-04T09:00:00Z"
PROCESSES = {
    "Child": {"sequence": [{"wait": {"for": "PT20M"}}], "output": "done"},
    "Parent": {"sequence": [{"invoke": {"process": "Child"}, "output": "answer"}], "output": "{{ answer }}"},
    "Branches": {
        "variables": {"total": 1},
        "sequence": [
            {
                "flow": [
                    [{"wait": {"for": f"PT{n}M"}}, {"assign": {"total": f"{{{{ total + {n} }}}}"}}] for n in (1, 10, 30)
                ]
            }
        ],
        "output": "{{ total }}",
    },
    "Approval": {
        "inputs": {"order": "integer"},
        "sequence": [{"receive": "approve", "match": {"order": "{{ order }}"}, "output": "approval"}],
        "output": "{{ approval.by }}",
    },
}


def fill(timeline):
    """Leaves the clock at 09:05, with everything in the middle of something."""
    engine = timeline.engine
    for name, process in PROCESSES.items():
        engine.define(name, process)
    tasks.current.on("retrying", tasks.fail)
    engine.schedule("retrying", interval="PT1H", task=TASK, retries=1, retry_delay="PT10M", timezone="UTC")
    engine.schedule("paused", cron="*/20 * * * *", timezone="Europe/Berlin")
    [bpel] = read_bpel(ROOT / "definitions" / "oracle" / "BpelKickoff.bpel").documents
    store_documents(engine.core, [replace(bpel, source=None)])
    engine.start("BpelKickoff", {"startDate": NINE, "interval": "PT45M"}, name="bpel")
    engine.start("Parent", name="parent")
    engine.start("Branches", name="branches")
    engine.start("Approval", {"order": 7}, name="approval")
    timeline.advance("PT5M")
    engine.pause("paused")


def main():
    with tempfile.TemporaryDirectory() as folder:
        with Timeline(NINE, db=f"sqlite:///{folder}/kickoff.db") as timeline:
            fill(timeline)
        with closing(sqlite3.connect(f"{folder}/kickoff.db")) as connection:
            dump = "".join(f"{statement}\n" for statement in connection.iterdump())
    Path(__file__).with_name(f"{version('timer-kickoff')}.sql").write_text(dump)


if __name__ == "__main__":
    main()
