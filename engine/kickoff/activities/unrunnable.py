"""The task of a job whose file asks for something that is not there."""

from kickoff.model.context import Context
from kickoff.model.errors import Fault


def fault(context: Context) -> None:
    raise Fault("notRunnable", context.input["reason"])
