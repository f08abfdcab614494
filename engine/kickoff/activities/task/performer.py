"""The activity `task`: Python code, found by its name each time."""

from kickoff.activities import Performer
from kickoff.activities.task.calls import call, find
from kickoff.activities.task.instances import Instances, execute_once
from kickoff.model.context import Context, Host
from kickoff.model.values import Fields, Json


class PythonTask(Performer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._instances = Instances()

    def perform(self, request: Fields, context: Context) -> Json:
        if request.get("isolate"):
            from kickoff.activities.task.isolation import run_isolated

            return run_isolated(request["task"], context)
        code = find(request["task"])
        if not isinstance(code, type):
            return call(code, context.input, context)
        if not context.instance.is_scheduled:
            return execute_once(code, context)
        return self._instances.execute(code, context)

    def close(self) -> None:
        self._instances.close()
