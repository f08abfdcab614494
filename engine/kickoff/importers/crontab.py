"""Crontab files, a user's or the system's."""

import os
import pwd
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from kickoff.importers.crontab_times import to_cron
from kickoff.model.contents import Contents, read_bytes
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.secrets import OPENING, literal
from kickoff.model.values import Fields
from kickoff.timing.moments import find_zone

MAX_JOBS = 10_000
MAX_VARIABLES_LENGTH = 16_000

_VARIABLE = re.compile(r"""(?:export\s+)?(['"]?)([A-Za-z_]\w*)\1\s*=\s*(.*)""")
# A leading dash, and the options -n, -q and -s, ask for less logging, less mail and no overlap. All of that holds here.
_OPTIONS = re.compile(r"^(?:-[nqs]+\s+)+")
_USER = re.compile(r"\w[\w.$-]*")
_SHELL_WORD = re.compile(r"cd|exec|command|export|source|eval|set|umask|ulimit|if|for|while|case|time|\w+=.*|[.({!]")
_JOB = re.compile(r"-?\s*(@\S+|(?:\S+\s+){4}\S+)\s+(.+)")
_NAME = re.compile(r"#\s*kickoff-name:\s*(.+)")
_UNDECODED = re.compile(r"[\udc80-\udcff]")
_UNESCAPED = re.compile(r"\\.|%")
_SECRET = re.compile(r"PASSW|SECRET|TOKEN|_PWD$|_KEY$", re.IGNORECASE)
_NOT_THE_PROGRAM = re.compile(
    r"cd|test|nice|ionice|env|flock|timeout|(ba|z)?sh|python[\d.]*|php|perl|ruby|node|\W.*|\d+"
)
_DEFAULT_SHELL = "/bin/sh"


class _Job(NamedTuple):
    line: int
    timing: str
    command: str
    variables: dict[str, str]
    name: str | None


def read_crontab(path: Path) -> Contents:
    # Old files have comments in other encodings, which cron does not mind.
    text, contents = read_bytes(path).decode("utf-8-sig", "surrogateescape"), Contents()
    jobs = [*islice(_jobs(text, contents), MAX_JOBS + 1)]
    if len(jobs) > MAX_JOBS:
        raise InvalidInput(f"a crontab may hold {MAX_JOBS:,} jobs at most; split it", line=jobs[-1].line)
    is_system_file = path.parent.name == "cron.d" or path.parts[-2:] == ("etc", "crontab")
    has_users = is_system_file or any(re.match(r"root\s+(-n\s+)?[^-\s]", job.command) for job in jobs)
    repeats = Counter[str]()
    for job in jobs:
        user, command = _split_user(job) if has_users else (None, job.command)
        name = job.name or _stable_name(path, job, command)
        repeats[name] += 1
        name = name if job.name or repeats[name] == 1 else f"{name}-{repeats[name]}"
        if job.timing == "@reboot":
            contents.at_start.add(name)
        fields = _timing(job, name, contents) | _action(job, user, _OPTIONS.sub("", command), contents)
        contents.add_schedule(name, fields, job.line)
        if not has_users:
            _note_possible_user(path, job, name, contents)
    return contents


def _jobs(text: str, contents: Contents) -> Iterator[_Job]:
    variables: dict[str, str] = {}
    name, length = None, 0
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
        if _UNDECODED.search(line) and (not line.startswith("#") or _NAME.fullmatch(line)):
            raise InvalidInput("this line is not UTF-8; save the file as UTF-8", line=number)
        if not line or line.startswith("#"):
            name = found[1] if (found := _NAME.fullmatch(line)) else name
        elif found := _VARIABLE.fullmatch(line):
            value = found[3][1:-1] if re.fullmatch(r"""(['"]).*\1""", found[3]) else found[3]
            length += len(value) - len(variables[found[2]]) if found[2] in variables else len(found[2] + value)
            variables[found[2]] = value
            if length > MAX_VARIABLES_LENGTH:
                raise InvalidInput(f"the variables pass the limit of {MAX_VARIABLES_LENGTH:,} characters", line=number)
            if cause := _check_variable(found[2], value, number):
                contents.warn(cause, found[2], line=number)
        elif found := _JOB.fullmatch(line):
            if re.match(r"[*?](\s|$)|[\d,/*-]+\s", found[2]):
                raise InvalidInput("has more than five time fields; for seconds, use a YAML schedule", line=number)
            yield _Job(number, " ".join(found[1].lower().split()), found[2], {**variables}, name)
            name = None
        else:
            raise InvalidInput(f"{quoted(line)} is neither NAME=value nor five time fields and a command", line=number)


def _check_variable(name: str, value: str, line: int) -> str | None:
    """What its author should know about a variable."""
    if name == "RANDOM_DELAY" and not re.fullmatch(r"[0-9]{0,6}", value):
        raise InvalidInput(f"{quoted(value)} should be a number of minutes", name, line=line)
    if name == "CRON_TZ" and value:
        try:
            find_zone(value)
        except InvalidInput as error:
            raise InvalidInput(error.cause, name, line=line) from None
    if name == "MAILTO" and value:
        local = ", and only to addresses with an @" if len(_recipients(value)) <= value.count(",") else ""
        return f"output is kept in the history; mail is sent only when a job starts failing or recovers{local}"
    if name in ("MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING"):
        return "has no effect on the mail that Kickoff sends"
    if name == "TZ":
        return "is given to the commands, but only CRON_TZ moves the times"
    if _SECRET.search(name) and value and OPENING not in value:
        return f"is stored and shown with the schedule; for a secret, write {name}=${{env:{name}}}"
    return None


def _recipients(addresses: str) -> list[str]:
    return [f"mailto:{address.strip()}" for address in addresses.split(",") if "@" in address]


def _split_user(job: _Job) -> tuple[str, str]:
    user, *rest = job.command.split(maxsplit=1)
    if not rest or not _USER.fullmatch(user):
        raise InvalidInput("other lines name a user, or this is a system crontab, so this needs one too", line=job.line)
    return user, rest[0]


def _note_possible_user(path: Path, job: _Job, name: str, contents: Contents) -> None:
    """Nothing in a crontab says whether it has a user column."""
    first, *rest = job.command.split(maxsplit=1)
    if not rest or not _USER.fullmatch(first):
        return
    second = _OPTIONS.sub("", rest[0]).split()[0]
    advice = "if it is a user, put this file in a folder cron.d"
    if not _is_program(first, job):
        if _account(first) or "/" in second or _is_program(second, job):
            contents.warn(f"{first} is taken for a program, though none is found here; {advice}", line=job.line)
    elif (_account(first) or first == Path(second).name) and _is_program(second, job):
        doubt = f"{first} could be a user or a program; {advice}, and if not, write its whole path"
        if path.name == "crontab":
            contents.make_unrunnable(name, doubt)
            contents.schedules[name] |= dict.fromkeys(("command", "stdin", "env", "cwd")) | {"shell": False}
        else:
            contents.warn(doubt, line=job.line)


def _is_program(word: str, job: _Job) -> bool:
    folders = os.pathsep.join((job.variables.get("PATH", os.defpath), os.environ.get("PATH", "")))
    return bool(_SHELL_WORD.fullmatch(word) or ("\0" not in word + folders and shutil.which(word, path=folders)))


def _stable_name(path: Path, job: _Job, command: str) -> str:
    """It depends on this line alone, so that others may come and go."""
    words = (word.rpartition("/")[2] for word in re.sub(r"\bcd\s+\S+|\w+=\S*", "", command[:1000]).split())
    program = next((word for word in words if word and not _NOT_THE_PROGRAM.fullmatch(word)), "job")
    identity = " ".join((job.timing, job.variables.get("CRON_TZ", ""), *job.command.split()))
    labels = [re.sub(r"[^\w-]+", "-", label.partition(".")[0])[:60] for label in (path.name, program)]
    return "-".join((*labels, sha256(identity.encode()).hexdigest()[:8]))


def _timing(job: _Job, name: str, contents: Contents) -> Fields:
    try:
        cron = to_cron(job.timing, name, lambda cause: contents.warn(cause, line=job.line))
    except InvalidInput as error:
        raise InvalidInput(error.cause, line=job.line) from None
    minutes = int(job.variables.get("RANDOM_DELAY") or 0)
    return {
        "cron": None if job.timing == "@reboot" else cron,
        "manual": cron is None,
        "timezone": job.variables.get("CRON_TZ") or None,
        "jitter": f"PT{minutes}M" if minutes else None,
    }


def _action(job: _Job, user: str | None, command: str, contents: Contents) -> Fields:
    # An unescaped % ends the command, and is a line break in the input that follows.
    text = _UNESCAPED.sub(lambda found: {"%": "\n", "\\%": "%"}.get(found[0], found[0]), command)
    script, has_input, stdin = literal(text).partition("\n")
    if has_input and script.endswith("+"):
        contents.warn(r"as in cron, % ends the command; write \% for a percent sign", line=job.line)
    shell, account = job.variables.get("SHELL") or _DEFAULT_SHELL, _account(user)
    if user and os.geteuid() not in (0, account and account.pw_uid):
        contents.warn(f"its runs will fault on a node that runs as neither {user} nor root", line=job.line)
    is_plain = shell == _DEFAULT_SHELL
    home = account.pw_dir if account and Path(account.pw_dir).is_dir() else None
    return {
        "command": script.rstrip() if is_plain else [shell, "-c", script.rstrip()],
        "user": user,
        "shell": is_plain,
        "stdin": stdin.removesuffix("\n") + "\n" if stdin else None,
        "env": job.variables or None,
        "cwd": job.variables.get("HOME") or home,
        "alert": _recipients(job.variables.get("MAILTO", "")) or None,
    }


def _account(name: str | None) -> pwd.struct_passwd | None:
    """The user of this name, or else our own."""
    try:
        return pwd.getpwnam(name) if name else pwd.getpwuid(os.geteuid())
    except (KeyError, ValueError):
        return None
