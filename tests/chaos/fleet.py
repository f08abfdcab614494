"""Three `kickoff serve` processes, and a supervisor that starts them again."""

import signal
import time

from tests.support.server import Server
from tests.support.web import eventually

NAMES = ("one", "two", "three")


class Fleet:
    def __init__(self, db, folder):
        self._db = db
        self._folder = folder
        self.servers = {}
        self.frozen_until = {}
        self.problems = []

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for server in self.servers.values():
            server.kill()
            if failure:
                print(f"{server.log.name}:\n{server.log.read_text()[-3000:]}")

    def tend(self):
        """Thaw the nodes whose time is up, and start those that are missing. Returns the names of those at work."""
        for name in NAMES:
            server = self.servers.get(name)
            if server is None or server.process.poll() is not None:
                # One that starts while the database is away says so and exits. One that has started must never.
                if server and _has_started(server):
                    self.problems.append(f"node {name} exited: {server.log.read_text()[-1000:]}")
                elif server and "cannot use the database" not in server.log.read_text():
                    raise SystemExit(f"node {name} cannot start: {server.log.read_text()}")
                self.servers[name] = Server(self._db, self._folder, "--no-console", "--node", name)
                self.servers[name].log = self._folder / f"{name}-{time.monotonic_ns()}.log"
                self.servers[name].start(wait=False)
            elif name in self.frozen_until and self.frozen_until[name] <= time.monotonic():
                del self.frozen_until[name]
                server.process.send_signal(signal.SIGCONT)
        return [name for name in NAMES if name not in self.frozen_until and _has_started(self.servers[name])]

    def await_all(self):
        eventually(lambda: len(self.tend()) == len(NAMES), 120)

    def kill(self, name):
        self.servers.pop(name).kill()

    def freeze(self, name, seconds):
        self.servers[name].process.send_signal(signal.SIGSTOP)
        self.frozen_until[name] = time.monotonic() + seconds

    def drain(self):
        for name, server in self.servers.items():
            if code := server.kill(signal.SIGTERM):
                self.problems.append(f"node {name} exited with {code} on SIGTERM")
        for log in self._folder.glob("*.log"):
            if "Traceback" in (text := log.read_text()):
                self.problems.append(f"{log.name} has a {text[text.index('Traceback') :][:6000]}")


def _has_started(server):
    return "is running on" in server.log.read_text()
