"""The activity `celery`: send a task by name, then ask for its result on durable timers."""

import logging
import os

from kickoff.activities import Performer
from kickoff.interpreter.invoke import timed_out
from kickoff.model.clock import MILLISECOND, SECOND
from kickoff.model.context import Context, Host, Poll
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json
from kickoff.timing.durations import parse_duration

log = logging.getLogger("kickoff")

BROKER = "KICKOFF_CELERY_BROKER"
BACKEND = "KICKOFF_CELERY_BACKEND"
# Celery never reports a task that it has lost, so every wait has an end.
DEFAULT_TIMEOUT = "P1D"
FIRST_DELAY = 100 * MILLISECOND
LONGEST_DELAY = 10 * SECOND

_SOCKET_SECONDS = 10
_FAILED = ("FAILURE", "REVOKED")


class CeleryTask(Performer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        try:
            from celery import Celery
        except ImportError:
            raise Fault("missingExtra", "Celery is not installed; run pip install 'timer-kickoff[celery]'") from None
        broker, backend = os.environ.get(BROKER), os.environ.get(BACKEND)
        if not broker or not backend:
            raise Fault("celeryNotConfigured", f"set {BROKER} and {BACKEND} on this node, as the workers have them")
        if backend.startswith("rpc:"):
            raise Fault("celeryNotConfigured", f"{BACKEND} must store results, which rpc:// does not")
        self._urls = broker, backend
        # An app that sends with a backend subscribes to every result, and never lets go of those it does not await.
        self._sender = Celery(backend="disabled", set_as_current=False, fixups=())
        self._sender.conf.update(
            broker_write_url=broker, broker_transport_options={"max_retries": 0, "socket_timeout": _SOCKET_SECONDS}
        )
        self._results = Celery(backend=backend, set_as_current=False, fixups=())
        self._results.conf.update(redis_socket_timeout=_SOCKET_SECONDS, redis_socket_connect_timeout=_SOCKET_SECONDS)

    def perform(self, request: Fields, context: Context) -> Json | Poll:
        for url in self._urls:
            context.secrets.remember(url)
        if "waited" in request:
            return self._poll(request, context)
        self._send(request, context)
        # What is stored for the wait holds nothing of the input, whose secrets are resolved by now.
        return _wait(
            {"celery": context.masked(request["celery"]), "limit": request.get("timeout", DEFAULT_TIMEOUT), "waited": 0}
        )

    def close(self) -> None:
        self._sender.close()
        self._results.close()

    def _send(self, request: Fields, context: Context) -> None:
        backend, task_id = self._results.backend, context.idempotency_key
        try:
            # An earlier attempt had the same id: its success counts, and its failure must not be taken for ours.
            status = backend.get_task_meta(task_id, cache=False)["status"]
            if status in _FAILED:
                backend.forget(task_id)
            if status != "SUCCESS":
                self._sender.send_task(
                    request["celery"],
                    request.get("args"),
                    request.get("input"),
                    task_id=task_id,
                    queue=request.get("queue"),
                )
        except Exception as error:
            raise Fault("celeryUnavailable", f"cannot send {request['celery']}: {error}") from None

    def _poll(self, request: Fields, context: Context) -> Json | Poll:
        try:
            meta = self._results.backend.get_task_meta(context.idempotency_key, cache=False)
        except Exception as error:
            # The task is out there, and a fault would have it sent again.
            log.warning("%s: cannot ask for the Celery result: %s", context.name, context.masked(str(error)))
            return _wait(request)
        if meta["status"] in _FAILED:
            raise Fault(type(meta["result"]).__name__, str(meta["result"]), trace=meta.get("traceback"))
        return meta["result"] if meta["status"] == "SUCCESS" else _wait(request)


def _wait(request: Fields) -> Poll:
    waited = request["waited"]
    left = parse_duration(request["limit"]).length - waited
    if left <= 0:
        raise timed_out(request["limit"])
    delay = min(max(waited // 2, FIRST_DELAY), LONGEST_DELAY, left)
    return Poll({**request, "waited": waited + delay}, delay)
