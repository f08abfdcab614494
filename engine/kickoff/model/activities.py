"""The kinds of activity. Each is registered here with its fields, and performed by a module in `activities/`.

Files, forms, options, REST and the node's workers all follow from the registration. The fields stand apart from the
performer so that reading a schedule imports no client library.
"""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import AfterValidator, model_validator
from pydantic.alias_generators import to_camel

from kickoff.model.action_values import (
    Command,
    Folder,
    HeaderValue,
    Mail,
    OperationName,
    TaskName,
    Text,
    Token,
    Url,
    VariableName,
    checked_command,
)
from kickoff.model.inputs import Input, Line
from kickoff.model.values import Fields

_Model = TypeVar("_Model", bound=type[Input])


class Kind(NamedTuple):
    label: str
    """What forms call it."""
    fields: type[Input] | None
    """None if users cannot write it."""
    performer: str
    """`module:Class`, imported on first use. Empty if the interpreter sees to it."""
    timeout: str | None = None
    """For requests that give none."""
    wind_down: float = 0
    """The seconds for which a call that is out of time may clean up, before its thread is abandoned."""
    runs_users_code: bool = False
    """If so, its own field names the code, and it may be performed in a worker process, where there is no host."""


KINDS: dict[str, Kind] = {}
"""By the field whose presence says that this kind is meant."""


def kind_of(request: Fields) -> str | None:
    for kind in KINDS:
        if kind in request:
            return kind
    return None


def activity(
    label: str, performer: str, timeout: str | None = None, wind_down: float = 0, runs_users_code: bool = False
) -> Callable[[_Model], _Model]:
    """Register a kind. The model's first field names it; the others have a meaning only beside that one."""

    def register(fields: _Model) -> _Model:
        model: type[Input] = fields
        KINDS[to_camel(next(iter(model.model_fields)))] = Kind(
            label, fields, performer, timeout, wind_down, runs_users_code
        )
        return fields

    return register


@activity("Web request", "kickoff.activities.http.call:HttpCall", timeout="PT5M")
class HttpFields(Input):
    url: Url | None = None
    """Call this URL. A status of 400 or more is a fault."""
    method: Annotated[Token, AfterValidator(str.upper)] | None = None
    """The HTTP method: GET, or POST if there is a body."""
    headers: dict[Token, HeaderValue] | None = None
    """Further HTTP headers."""
    body: Any = None
    """The HTTP body: text as it is, anything else as JSON."""


@activity("Python", "kickoff.activities.task.performer:PythonTask", runs_users_code=True)
class TaskFields(Input):
    task: TaskName | None = None
    """Run this Python code: module:function or module:Class."""
    isolate: bool | None = None
    """True gives each run a process of its own. False keeps the task in the node's process."""


@activity("Data operation", "kickoff.dataservices.running.operation:Operation", wind_down=5)
class OperationFields(Input):
    operation: OperationName | None = None
    """Run this operation of a data service: Service.Operation."""


@activity("Command", "kickoff.activities.command:Command", wind_down=10)
class CommandFields(Input):
    command: Command | None = None
    """Run this command: a list of arguments, or text that is split as a shell would split it."""
    shell: bool = False
    """Hand the command to a shell."""
    env: dict[VariableName, Text] | None = None
    """Further environment variables for the command."""
    stdin: str | None = None
    """Text for the command's standard input."""
    cwd: Folder | None = None
    """The folder in which the command runs."""
    user: Line | None = None
    """The account under which the command runs. Only a node that is root can switch to another."""

    @model_validator(mode="after")
    def _check_command(self) -> Self:
        if self.command is not None:
            self.command = checked_command(self.command, shell=self.shell)
        return self


@activity("Process", performer="")
class ProcessFields(Input):
    process: Line | None = None
    """Run this deployed process and wait for its end."""


@activity("Mail", "kickoff.activities.mail:Mail", timeout="PT5M")
class MailFields(Input):
    mail: Mail | None = None
    """Send this mail."""


@activity("Celery", "kickoff.activities.celery:CeleryTask", timeout="PT1M")
class CeleryFields(Input):
    celery: Line | None = None
    """Send the Celery task of this name and wait for its result."""
    args: list[Any] | None = None
    """The Celery task's positional arguments. Its keyword arguments are the input."""
    queue: Line | None = None
    """The Celery queue, if not the default one."""


# Only a BPEL process's invoke compiles to this.
KINDS["soap"] = Kind("SOAP", None, "kickoff.activities.soap.call:SoapCall", timeout="PT5M")
# A Python workflow's own call, which lets its coroutine go on to its next commands.
KINDS["workflow"] = Kind(
    "Workflow", None, "kickoff.languages.python.performer:WorkflowTurn", "PT5M", runs_users_code=True
)
