"""The subprocess of an isolated task. It asks the node for whatever needs a database."""

import signal
import threading
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any, cast

from kickoff.activities.task.performer import PythonTask
from kickoff.model.context import Context, Host
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.values import Json, storable


class _RemoteContext(Context):
    node: Connection
    _turn = threading.Lock()

    def invoke_operation(
        self, service: str, operation: str, parameters: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    ) -> Json:
        self.raise_if_cancelled()
        with self._turn:
            self.node.send(("invoke", (service, operation, parameters)))
            result, error = self.node.recv()
        if error:
            raise error
        return result


def main(descriptor: int) -> None:
    node = Connection(descriptor)
    task, installation, instance, step, attempt, key, input = node.recv()
    context = _RemoteContext(cast(Host, SimpleNamespace(installation=installation)), instance, step, attempt, key)
    context.node, context.input = node, input

    def cancel(*signal_and_frame: object) -> None:
        # On a thread, since the interrupted code may hold a lock that a listener needs.
        threading.Thread(target=context.cancel, args=(Fault("cancelled", "its process was told to end"),)).start()

    signal.signal(signal.SIGTERM, cancel)
    outcome = _perform(task, context)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with suppress(ConnectionError):
        node.send(outcome)


def _perform(task: str, context: Context) -> tuple[str, Json | Fault]:
    performer = PythonTask(context.host)
    try:
        result = performer.perform({"task": task}, context)
        if context.noticed_cancellation:
            context.raise_if_cancelled()
        return "result", _portable(result)
    except SystemExit as exit:
        return ("fault", Fault("SystemExit", f"the task exited with {exit.code}")) if exit.code else ("result", None)
    except Fault as fault:
        trace = fault.trace or ("".join(traceback.format_exception(fault.__cause__)) if fault.__cause__ else None)
        return "fault", Fault(fault.name, fault.message, _portable(fault.data), trace)
    except Exception as error:
        return "fault", Fault(type(error).__name__, str(error), trace=traceback.format_exc())
    finally:
        performer.close()


def _portable(value: object) -> Json:
    """The node must not need the task's own classes to read it."""
    try:
        return storable(value)
    except InvalidInput as error:
        return f"The result was not kept: it {error}"
