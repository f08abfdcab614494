"""What touches the world. An activity is one module here, and one line in `ACTIVITIES`."""

from typing import NamedTuple

from kickoff.model.context import Context, Host, Poll
from kickoff.model.values import Fields, Json


class Performer:
    """Performs one kind of activity. A node makes one, and calls it from many threads."""

    def __init__(self, host: Host) -> None:
        self.host = host

    def before_secrets(self, request: Fields) -> Fields:
        """A request that holds `${env:NAME}` references, as it should be when they are resolved."""
        return request

    def perform(self, request: Fields, context: Context) -> Json | Poll:
        """`request` is an action's fields, with secrets resolved. Fails with a `Fault`, whose data the trail keeps."""

    def close(self) -> None:
        """The node has stopped."""


class Kind(NamedTuple):
    performer: str
    """Imported on first use."""
    timeout: str | None = None
    """For requests that give none."""
    wind_down: float = 0
    """The seconds for which a call that is out of time may clean up, before its thread is abandoned."""


ACTIVITIES = {
    "url": Kind("kickoff.activities.http.call:HttpCall", timeout="PT5M"),
    "task": Kind("kickoff.activities.task.performer:PythonTask"),
    "operation": Kind("kickoff.dataservices.running.operation:Operation", wind_down=5),
    "command": Kind("kickoff.activities.command:Command", wind_down=10),
    "mail": Kind("kickoff.activities.mail:Mail", timeout="PT5M"),
    "celery": Kind("kickoff.activities.celery:CeleryTask", timeout="PT1M"),
    "soap": Kind("kickoff.activities.soap.call:SoapCall", timeout="PT5M"),
}
