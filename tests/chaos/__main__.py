"""Kills nodes and databases at random, then counts what was lost. Exits with 1 if a promise was broken."""

import argparse
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

from kickoff import Engine
from tests.chaos.fleet import Fleet
from tests.chaos.servers import MariaDB, PostgreSQL
from tests.chaos.trial import FULL, SHORT, Trial
from tests.support.web import WebServer

SERVERS = {"postgres": PostgreSQL, "mariadb": MariaDB}
SPARE_SECONDS = 400


def try_on(kind, plan, seed):
    with tempfile.TemporaryDirectory(prefix="kickoff-chaos-") as name:
        (folder := Path(name)).chmod(0o711)  # the database server may run as another user
        with kind(folder / "server") as server, WebServer() as web:
            db = server.create("kickoff")
            with Engine(db) as engine, Fleet(db, folder) as fleet:
                trial = Trial(plan, random.Random(seed), server, db, engine, fleet, web, folder)
                trial.run()
    return trial.figures, trial.problems


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    parser.add_argument("--short", action="store_true", help="a few faults only, for CI")
    parser.add_argument("--database", choices=SERVERS, help="both by default")
    parser.add_argument("--seed", type=int, default=1, help="decides the order of the faults")
    options = parser.parse_args()
    plan, has_failed = SHORT if options.short else FULL, False
    for number in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, lambda number, _: sys.exit(f"stopped: {signal.strsignal(number)}"))
    for name in [options.database] if options.database else SERVERS:
        signal.alarm(plan.seconds + SPARE_SECONDS)
        began = time.monotonic()
        figures, problems = try_on(SERVERS[name], plan, options.seed)
        figures |= {"took": f"{time.monotonic() - began:.0f} s", "violations": len(problems)}
        print(*(f"{label:50}{figure}" for label, figure in figures.items()), *problems[:30], "", sep="\n", flush=True)
        has_failed |= bool(problems)
    return has_failed


sys.exit(main())
