"""The CPU time that loading and watching a folder take, on SQLite."""

import tempfile
import time
from pathlib import Path

from benchmarks import report
from kickoff.testing import Timeline

SCHEDULE = "  s{0}:\n    startDate: 2030-01-01\n    interval: PT30M\n    url: http://127.0.0.1:9000/{0}\n"
IDLE_SECONDS = 100


def measure(schedules, files):
    with tempfile.TemporaryDirectory() as folder, Timeline("2027-01-04T00:00Z") as timeline:
        for file in range(files):
            entries = map(SCHEDULE.format, range(file, schedules, files))
            Path(folder, f"{file}.yaml").write_text("schedules:\n" + "".join(entries))
        began = time.process_time()
        deployed = timeline.engine.definitions.serve(folder, timeline.node)
        loaded = time.process_time()
        assert len(deployed.definitions) == schedules, deployed.errors
        for _ in range(IDLE_SECONDS):
            timeline.clock.advance("1s")
            timeline.node.housekeeping.do_due()
        idle = (time.process_time() - loaded) / IDLE_SECONDS
        report.row(f"{schedules:,}", f"{files:,}", f"{loaded - began:.1f} s", f"{idle:.2%}")


def run(backends, rounds):
    report.heading("Schedules", "Files", "Loading", "Watching and other housekeeping, of one core")
    for size in ((1_000, 1), (10_000, 1), (100_000, 1), (10_000, 10_000)):
        measure(*size)
