"""Times Kickoff. With no names, it does all the work that peers do too. The other benchmarks take longer."""

import argparse
import compileall
import os
from importlib import import_module
from pathlib import Path

from benchmarks import against_peers, chart, contenders, report

_ALONE = ("scale", "soak", "nodes", "round_trips", "workers", "wide", "interfaces", "folder", "workflows", "pools")

available = [
    name for name in report.DATABASES if name == "sqlite" or os.environ.get(f"KICKOFF_TEST_{name.upper()}_URL")
]
parser = argparse.ArgumentParser(prog="make bench ARGS=...", description=__doc__)
parser.add_argument("names", nargs="*", help=", ".join([*against_peers.WORKS, "start-up", *_ALONE]))
parser.add_argument("--db", action="append", choices=available, help="by default, all that the environment names")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--chart", type=Path, help="draw the bursts in this SVG file")
arguments = parser.parse_args()

# An installed package has its bytecode, as the peers do. A checkout may not.
compileall.compile_dir(contenders.ROOT / "engine", quiet=1)

names, backends = arguments.names or [*against_peers.WORKS, "start-up"], arguments.db or available
if unknown := set(names) - {*against_peers.WORKS, "start-up", *_ALONE}:
    parser.error(f"unknown: {', '.join(unknown)}")
if works := [name for name in names if name in against_peers.WORKS]:
    bursts = against_peers.run(works, backends, arguments.rounds)
    if arguments.chart:
        arguments.chart.write_text(chart.draw(bursts))
if "start-up" in names:
    against_peers.start_up(arguments.rounds)
for name in _ALONE:
    if name in names:
        import_module(f"benchmarks.{name}").run(backends, arguments.rounds)
