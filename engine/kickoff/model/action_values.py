"""The types of an action's fields, each of which reads its value as people write it."""

import inspect
import re
import shlex
import sys
from contextlib import suppress
from datetime import timedelta
from operator import attrgetter
from pathlib import PurePath
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.inputs import MAX_NAME_LENGTH, Input, Line
from kickoff.model.secrets import OPENING

MAX_COMMAND_LENGTH = 100_000
FUNCTION_NAME = re.compile(r"[\w.-]+:[\w.]+")
_HTTP_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\{env:\w*\}""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"\|+|&&|[<>`]+|[;&](?!\S)|\$[({]|\$[A-Za-z_]\w*|\n")
_IN_QUOTES = r'"(?:\\.|[^"\\])*+"?'
_ADDRESS = re.compile(rf"(?:{_IN_QUOTES}|[^,;])++")
_BARE_ADDRESS = re.compile(rf"(?:{_IN_QUOTES}|\S)++")


def duration_text(value: object) -> object:
    if not isinstance(value, timedelta):
        return value
    return f"PT{value.total_seconds():f}".rstrip("0").removesuffix(".") + "S"


def name_of_code(code: object) -> str:
    """The `module:name` under which a node finds this very function, method or class."""
    module, name = getattr(code, "__module__", ""), getattr(code, "__qualname__", "<anonymous>")
    if inspect.ismethod(code) and isinstance(owner := code.__self__, type):
        module, name = owner.__module__, f"{owner.__qualname__}.{code.__name__}"  # perhaps a subclass
    if "<" in name or (inspect.ismethod(code) and not isinstance(code.__self__, type)):
        raise ValueError(
            f"{module}:{name} could not be found again after a restart; define it at the top level of a module"
        )
    with suppress(KeyError, AttributeError):
        if attrgetter(name)(sys.modules[module]) != code:
            raise ValueError(f"{module}:{name} is other code than this; give this one's name as text, module:name")
    return f"{module}:{name}"


def _task_name(task: object) -> object:
    return name_of_code(task) if callable(task) else str(task)


def _check_task(task: str) -> str:
    if not FUNCTION_NAME.fullmatch(task):
        raise ValueError(f"{quoted(task)} should be module:function or module:Class")
    return task


def _check_url(url: str) -> str:
    if not url.startswith(OPENING):
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"{quoted(url)} should begin with http:// or https:// and a host")
        port = parts.netloc.rpartition("@")[2].rpartition("]")[2].partition(":")[2]
        if port and OPENING not in parts.netloc and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16):
            hint = "; in a password, write / ? # as %2F %3F %23" if "@" in url else ""
            raise ValueError(f"its port should be a number from 1 to 65535{hint}")
    return url


def _check_token(word: str) -> str:
    if not _HTTP_TOKEN.fullmatch(word):
        raise ValueError(f"{quoted(word)} holds a character that HTTP does not allow here")
    return word


def _check_variable(name: str) -> str:
    if not name or "=" in name:
        raise ValueError(f"{quoted(name)} is not the name of a variable")
    return name


def _check_operation(operation: str) -> str:
    if not all(operation.rpartition(".")):
        raise ValueError(f"{quoted(operation)} should be Service.Operation")
    return operation


def _check_header(value: str) -> str:
    if not value.strip().isprintable():
        raise ValueError("may not hold a line break or a control character")  # not quoted, as it may be a secret
    return value.strip()


def _as_text(value: object) -> object:
    """YAML reads `true` and `5` as a boolean and a number even where only text makes sense."""
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _as_command(value: object) -> object:
    command = _as_text(value)
    if isinstance(command, str) and len(command) > MAX_COMMAND_LENGTH:
        raise ValueError(f"has {len(command):,} characters; the limit is {MAX_COMMAND_LENGTH:,}")
    for word in command if isinstance(command, list) else [command]:
        if isinstance(word, dict | list | None):
            raise ValueError(f"{quoted(word)} should be text; in YAML, put it in quotes")
    return command


def checked_command(command: str | list[str], *, shell: bool) -> str | list[str]:
    if isinstance(command, str) and not shell:
        # A shell drops a backslash that ends a line, where `shlex` would make an argument of the line break.
        command = _QUOTED.sub(lambda found: "" if found[0] == "\\\n" else found[0], command)
    try:
        words = shlex.split(command) if isinstance(command, str) and not shell else command
    except ValueError as error:
        raise InvalidInput(f"cannot be split into arguments: {str(error).lower()}", "command") from None
    if not "".join(words).strip():
        raise InvalidInput("is empty", "command")
    if "\0" in "".join(words):
        raise InvalidInput("may not hold a NUL character", "command")
    unquoted = _QUOTED.sub("_", command).strip() if isinstance(command, str) and not shell else ""
    if found := _SHELL_SYNTAX.search(unquoted):
        syntax = "several lines" if found[0] == "\n" else quoted(found[0])
        cause = f"only a shell understands {syntax}; set shell to true, or quote it if it is plain text"
        raise InvalidInput(cause, "command")
    if shell and isinstance(command, list) and len(command) > 1:
        raise InvalidInput("is one text, not a list of arguments, when it is handed to a shell", "command")
    return command


def _fault_names(value: object) -> object:
    faults = [value] if isinstance(value, type) else split_words(value)
    return [it.__name__ if isinstance(it, type) else it for it in faults] if isinstance(faults, list | tuple) else value


def split_words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def split_addresses(text: str) -> list[str]:
    """Commas and semicolons part them, and so do spaces unless there is a name, as in `Ops <ops@example.com>`."""
    parts = _ADDRESS.findall(text)
    return [one for part in parts for one in ([part.strip()] if "<" in part else _BARE_ADDRESS.findall(part))]


def _check_address(address: str) -> str:
    if "@" not in address and OPENING not in address:
        raise ValueError(f"{quoted(address)} is not a mail address")
    return address


def _as_addresses(value: object) -> object:
    return split_addresses(value) if isinstance(value, str) else value


DurationText = Annotated[str, BeforeValidator(duration_text)]
Text = Annotated[str, BeforeValidator(_as_text)]
Token = Annotated[Line, AfterValidator(_check_token)]
Url = Annotated[Line, AfterValidator(_check_url)]
HeaderValue = Annotated[Text, AfterValidator(_check_header)]
TaskName = Annotated[Line, AfterValidator(_check_task), BeforeValidator(_task_name)]
FaultNames = Annotated[list[Line], BeforeValidator(_fault_names)]
OperationName = Annotated[Line, AfterValidator(_check_operation)]
Command = Annotated[str | list[str], BeforeValidator(_as_command)]
VariableName = Annotated[Line, AfterValidator(_check_variable)]
Name = Annotated[Line, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Folder = Annotated[Line, BeforeValidator(_as_text)]


class Mail(Input):
    to: Annotated[
        list[Annotated[Line, AfterValidator(_check_address)]], BeforeValidator(_as_addresses), Field(min_length=1)
    ]
    subject: str = ""
    body: str = ""
