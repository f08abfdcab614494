"""A real `kickoff serve` process."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import requests

from tests.support.needs import ROOT
from tests.support.web import eventually, free_port

KICKOFF = str(Path(sys.executable).with_name("kickoff"))
PASSWORD = "correct horse battery"
TOKEN = "test-token-0123456789abcdef"


def csrf_token(page):
    return re.search(r'name="csrf_token"[^>]* value="([^"]+)"', page)[1]


class Server:
    def __init__(self, db, folder, *options, command=KICKOFF, env=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = Path(folder) / f"server-{self.port}.log"
        self._folder = folder
        self._command = [command, "serve", "--db", db, "--port", str(self.port), *map(str, options)]
        secrets = {"KICKOFF_ADMIN_PASSWORD": PASSWORD, "KICKOFF_API_TOKEN": TOKEN}
        self._env = {**os.environ, "PYTHONPATH": str(ROOT), **secrets, **(env or {})}
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.kill()

    def start(self, wait=True):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, cwd=self._folder, env=self._env, stdout=log, stderr=log)
        try:
            eventually(lambda: not wait or self.is_ready())
        except BaseException:
            self.kill()
            raise
        return self

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return requests.get(f"{self.url}/readyz", timeout=30).ok
        except requests.ConnectionError:
            return False

    def kill(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.process.wait(90)

    def log_in(self):
        """An HTTP session of the admin."""
        session = requests.Session()
        form = {"csrf_token": csrf_token(session.get(f"{self.url}/login").text), "username": "admin"}
        session.post(f"{self.url}/login", {**form, "password": PASSWORD}).raise_for_status()
        return session

    def api(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        return requests.request(method, f"{self.url}/api{path}", json=body, headers=headers, timeout=60)
