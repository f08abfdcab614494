"""A new activity is one file and one registration."""

import json
import subprocess
import sys

PERFORMER = """
from kickoff.activities import Performer

class Shout(Performer):
    def perform(self, request, context):
        return request["shout"].upper() + "!" * request.get("exclamationMarks", 1)
"""

REGISTRATION = '''
from kickoff.model.activities import activity
from kickoff.model.inputs import Input

@activity("Shouting", "shouting:Shout", timeout="PT1M")
class ShoutFields(Input):
    shout: str | None = None
    """Say this loudly."""
    exclamation_marks: int = 1
'''

PROCESS = "processes: {Greet: {sequence: [{invoke: {shout: '{{ 6 * 7 }}nd'}, output: said}]}}"

USE = """
import json
from click.testing import CliRunner
from flask import Flask
from kickoff.cli import main
from kickoff.console.pages.schedule_form import ScheduleForm
from kickoff.testing import Timeline

def command(line):
    return CliRunner().invoke(main, [*line.split(), "--db", "sqlite:///k.db"]).output

with Timeline("2027-01-04T08:55:00Z", db="sqlite:///k.db") as timeline, Flask("form").test_request_context():
    command("schedule hello --start-date 2027-01-04T09:00Z --shout hello --exclamation-marks 3")
    command("deploy greet.yaml")
    greeting = timeline.engine.start("Greet")
    timeline.advance("PT10M")
    print(json.dumps({
        "schedule": timeline.engine.history("hello").items[0].output,
        "process": timeline.engine.instance(greeting.id).status,
        "form": ScheduleForm({}, with_name=True).kinds["shout"],
        "stray": command("schedule stray --exclamation-marks 3").strip(),
    }))
"""


def test_a_new_activity_works_in_schedules_processes_options_and_forms(tmp_path):
    (tmp_path / "shouting.py").write_text(PERFORMER)
    (tmp_path / "greet.yaml").write_text(PROCESS)
    done = subprocess.run([sys.executable, "-c", REGISTRATION + USE], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "schedule": "HELLO!!!",
        "process": "completed",
        "form": ["Shouting", ["shout", "exclamationMarks"]],
        "stray": "Error: exclamationMarks: has a meaning only beside shout",
    }
