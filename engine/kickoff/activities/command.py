"""The activity `command`."""

import codecs
import os
import pwd
import re
import selectors
import shlex
import subprocess
import tempfile
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from kickoff.activities import Performer
from kickoff.activities.process_group import POLL_SECONDS, ProcessGroup, describe_exit, discard_output
from kickoff.model.clock import to_iso
from kickoff.model.context import Context, Unkept
from kickoff.model.errors import Fault, quoted
from kickoff.model.redaction import credentials_in
from kickoff.model.secrets import REFERENCE, masked
from kickoff.model.values import MAX_VALUE_BYTES, Fields, clean, dumps, shorten

GRACE_SECONDS = 5.0

_EXCERPT_BYTES = 64 * 1024
_CHUNK = 64 * 1024
_CHUNKS_IN_A_PIPE = 16
_SHELL_PART = re.compile(rf"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|{REFERENCE.pattern}""", re.DOTALL)


class Command(Performer):
    def before_secrets(self, request: Fields) -> Fields:
        """A secret's value is never split, and never read by a shell as part of its script."""
        if not request.get("shell"):
            return {**request, "command": _arguments(request)}
        script = _arguments(request)[-1]
        variables = {f"SECRET_{found[1]}": found[0] for found in REFERENCE.finditer(script) if found[1]}
        return {
            **request,
            "command": _SHELL_PART.sub(_use_variables, script),
            "env": request.get("env", {}) | variables,
        }

    def perform(self, request: Fields, context: Context) -> Fields | Unkept:
        with _start(request, context) as group, _Output(group.leader, context) as output:
            cancellation = None
            while group.leader.poll() is None:
                if cancellation := context.cancellation:
                    group.end(GRACE_SECONDS, output.wait)
                else:
                    output.wait(POLL_SECONDS)
            output.finish()
        stderr = output.stderr.excerpt()
        result = {"exitCode": group.leader.returncode, **_whole(output.stdout), "stderr": stderr}
        if is_too_large := output.stdout.dropped or len(dumps(result).encode()) > MAX_VALUE_BYTES:
            result = {"exitCode": group.leader.returncode, "stderr": stderr}
        if cancellation:
            raise Fault(cancellation.name, cancellation.message, result)
        if group.leader.returncode:
            # They go into the node's log and into alerts.
            shown = masked(context.masked(stderr), [*credentials_in({"env": request.get("env")})])
            last_words = shorten(shown.strip().rpartition("\n")[2], 300)
            raise Fault(
                "commandFailed", f"it {describe_exit(group.leader.returncode)}{last_words and ': '}{last_words}", result
            )
        return Unkept(f"its output takes over {MAX_VALUE_BYTES:,} bytes as JSON") if is_too_large else result


def _whole(stdout: "_Stream") -> Fields:
    try:
        return {"stdout": stdout.kept.decode()}
    except UnicodeDecodeError:
        return {"base64": b64encode(stdout.kept).decode()}


def _arguments(request: Fields) -> list[str]:
    command = request["command"]
    if request.get("shell"):
        return ["/bin/sh", "-c", command if isinstance(command, str) else command[0]]
    return shlex.split(command) if isinstance(command, str) else command


def _use_variables(part: re.Match[str]) -> str:
    # ${A+"$A"} is one word both inside and outside double quotes.
    quote = "'" if part[0].startswith("'") else ""
    return REFERENCE.sub(
        lambda found: f'{quote}${{SECRET_{found[1]}+"$SECRET_{found[1]}"}}{quote}' if found[1] else found[0], part[0]
    )


def _start(request: Fields, context: Context) -> ProcessGroup:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("KICKOFF_")}
    environment |= {"RUN_NAME": context.name, "RUN_ATTEMPT": str(context.attempt), "RUN_KEY": context.idempotency_key}
    if context.traceparent:
        environment["TRACEPARENT"] = context.traceparent
    if context.instance.slot is not None:
        environment["RUN_SLOT"] = to_iso(context.instance.slot)
    identity = _become(request["user"], environment) if "user" in request else {}
    arguments, folder = _arguments(request), request.get("cwd") and str(Path(request["cwd"]).expanduser())
    # A file, unlike a pipe, never waits for a command that does not read.
    with tempfile.TemporaryFile() if request.get("stdin") else open(os.devnull, "r+b") as stdin:  # noqa: PTH123
        stdin.write((request.get("stdin") or "").encode())
        stdin.seek(0)
        try:
            return ProcessGroup(
                arguments,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=environment | request.get("env", {}),
                **identity,
            )
        except (OSError, ValueError) as error:
            program, place = context.masked([arguments[0], folder])
            is_the_folder = folder is not None and getattr(error, "filename", None) == folder
            what = f"enter the folder {quoted(place)}" if is_the_folder else f"run {quoted(program)}"
            raise Fault("commandNotStarted", f"cannot {what}: {getattr(error, 'strerror', error)}") from None


def _become(user: str, environment: dict[str, str]) -> Fields:
    """Adds what a login would to `environment`, and gives the options for the switch."""
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        raise Fault("commandNotStarted", f"this node's machine has no user {quoted(user)}") from None
    environment.update(HOME=account.pw_dir, USER=user, LOGNAME=user)
    if account.pw_uid == os.geteuid():
        return {}
    if os.geteuid() != 0:
        raise Fault(
            "commandNotStarted", f"it is to run as {quoted(user)}, and only a node that is root can switch users"
        )
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": os.getgrouplist(user, account.pw_gid)}


class _Stream:
    """What was written or, past `limit` bytes, its start and its end. All of it goes to the run's log."""

    def __init__(self, log: Callable[[str], object], limit: int) -> None:
        self._log = log
        self._limit = limit
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.kept = bytearray()
        self.dropped = 0

    def add(self, chunk: bytes) -> None:
        self._log(self._decoder.decode(chunk))
        self.kept += chunk
        if len(self.kept) > self._limit:
            self._limit = _EXCERPT_BYTES
            self.dropped += len(self.kept) - self._limit
            del self.kept[self._limit // 2 : -self._limit // 2]

    def excerpt(self) -> str:
        gap = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        middle = self._limit // 2
        return clean((self.kept[:middle] + gap + self.kept[middle:]).decode(errors="replace"))


class _Output(selectors.PollSelector):
    def __init__(self, process: subprocess.Popen[bytes], context: Context) -> None:
        super().__init__()
        self._process = process
        self.stdout = _Stream(partial(context.log, "stdout"), MAX_VALUE_BYTES)
        self.stderr = _Stream(partial(context.log, "stderr"), _EXCERPT_BYTES)
        for pipe, stream in ((process.stdout, self.stdout), (process.stderr, self.stderr)):
            assert pipe
            self.register(pipe, selectors.EVENT_READ, stream)

    def wait(self, seconds: float) -> None:
        """Until there is output, or the command ends."""
        if self.get_map() or self._process.returncode is not None:
            self._read(seconds)
        else:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)

    def finish(self) -> None:
        """Take what the pipes hold, but wait for nothing that the command left in the background."""
        for _ in range(_CHUNKS_IN_A_PIPE):
            self._read(0)
        for key in self.get_map().values():
            discard_output(key.fd)

    def _read(self, seconds: float) -> None:
        for key, _ in self.select(seconds):
            if chunk := os.read(key.fd, _CHUNK):
                key.data.add(chunk)
            else:
                self.unregister(key.fileobj)
