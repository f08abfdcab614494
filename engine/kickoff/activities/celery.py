"""The activity `celery`: send a task by name, then ask for its result on durable timers."""

import logging
import os
from contextlib import suppress
from itertools import count
from typing import Any

from kickoff.activities import Performer
from kickoff.interpreter.invoke import timed_out
from kickoff.model.clock import DAY, MILLISECOND, SECOND
from kickoff.model.context import Context, Host, Poll
from kickoff.model.errors import Fault, InvalidInput, quoted
from kickoff.model.inputs import MAX_NAME_LENGTH
from kickoff.model.values import Fields, Json, loads
from kickoff.timing.durations import parse_duration

log = logging.getLogger("kickoff")

BROKER = "KICKOFF_CELERY_BROKER"
BACKEND = "KICKOFF_CELERY_BACKEND"
SETTINGS = "KICKOFF_CELERY_SETTINGS"
# Celery never reports a task that it has lost, so every wait has an end.
DEFAULT_TIMEOUT = "P1D"
FIRST_DELAY = 100 * MILLISECOND
LONGEST_DELAY = 10 * SECOND

_SOCKET_SECONDS = 10
_LONGEST_EXPIRY = 3650 * DAY  # RabbitMQ's
_FAILED = ("FAILURE", "REVOKED")


class CeleryTask(Performer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        try:
            from celery import Celery
        except ImportError:
            raise Fault("missingExtra", "Celery is not installed; install Kickoff with its extra `celery`") from None
        broker, backend, settings = os.environ.get(BROKER), os.environ.get(BACKEND), _settings()
        if not broker or not backend:
            raise Fault("celeryNotConfigured", f"set {BROKER} and {BACKEND} on this node, as the workers have them")
        if backend.startswith("rpc:"):
            raise Fault("celeryNotConfigured", f"{BACKEND} must store results, which rpc:// does not")
        self._urls = broker, backend
        self._has_seen_a_result = False
        # An app that sends with a backend subscribes to every result, and never lets go of those it does not await.
        self._sender = Celery(backend="disabled", set_as_current=False, fixups=())
        transport = {"max_retries": 0, "socket_timeout": _SOCKET_SECONDS, "confirm_publish": True}
        transport |= settings.get("broker_transport_options", {})
        self._sender.conf.update(settings, broker_write_url=broker, broker_transport_options=transport)
        self._results = Celery(backend=backend, set_as_current=False, fixups=())
        self._results.conf.update(redis_socket_timeout=_SOCKET_SECONDS, redis_socket_connect_timeout=_SOCKET_SECONDS)
        if serializer := settings.get("result_serializer"):
            self._results.conf.result_accept_content = [serializer]
        self._results.conf.update(settings)

    def perform(self, request: Fields, context: Context) -> Json | Poll:
        for url in self._urls:
            context.secrets.remember(url)
        if "waited" in request:
            return self._poll(request, context)
        if "revoke" in request:
            self._revoke(request["revoke"])
            return None
        limit = request.get("timeout", DEFAULT_TIMEOUT)
        try:
            id = self._send(request, context.idempotency_key, limit)
        except Exception as error:
            raise Fault("celeryUnavailable", f"cannot send {request['celery']}: {error}") from None
        if context.cancellation:  # nothing will wait for it
            self._revoke(id)
            context.raise_if_cancelled()
        # What is stored for the wait holds nothing of the input, whose secrets are resolved by now.
        return _wait({"celery": context.masked(request["celery"]), "id": id, "limit": limit, "waited": 0})

    def close(self) -> None:
        self._sender.close()
        self._results.close()

    def _send(self, request: Fields, key: str, limit: str) -> str:
        """An earlier attempt had the same id. Its success counts, and its failure must not be taken for ours."""
        id, repeats = key, count(2)
        while (status := self._status(id)) == "REVOKED":  # workers would discard that id
            id = f"{key}-{next(repeats)}"
        if status == "FAILURE":
            self._results.backend.forget(id)
        if status != "SUCCESS":
            name, args, kwargs = request["celery"], request.get("args"), request.get("input")
            route = self._sender.amqp.router.route({"queue": request["queue"]} if "queue" in request else {}, name)
            with self._sender.producer_or_acquire() as producer:
                _require_queue(producer.connection, queue := route["queue"])
                # Declaring a queue fails unless it is with the very arguments that the workers gave.
                options = {"declare": [], "confirm_timeout": _SOCKET_SECONDS, "producer": producer}
                # A worker that was away when the task was revoked must not begin it afterwards.
                expires = min(parse_duration(limit).length, _LONGEST_EXPIRY) / SECOND
                self._sender.send_task(name, args, kwargs, task_id=id, queue=queue, expires=expires, **options)
        return id

    def _status(self, id: str) -> str:
        return str(self._results.backend.get_task_meta(id, cache=False)["status"])

    def _poll(self, request: Fields, context: Context) -> Json | Poll:
        from kombu.exceptions import SerializationError, SerializerNotInstalled

        id = request.get("id", context.idempotency_key)
        try:
            meta = self._results.backend.get_task_meta(id, cache=False)
        except (SerializationError, SerializerNotInstalled) as error:
            raise _mismatch(f"cannot read the task's result ({error})", "result_serializer") from None
        except Exception as error:
            # The task is out there, and a fault would have it sent again.
            log.warning("%s: cannot ask for the Celery result: %s", context.name, context.masked(str(error)))
            meta = {"status": "UNKNOWN"}
        self._has_seen_a_result |= meta["status"] not in ("PENDING", "UNKNOWN")
        if meta["status"] == "SUCCESS":
            return meta["result"]
        if meta["status"] in _FAILED:
            raise Fault(type(meta["result"]).__name__, str(meta["result"]), trace=meta.get("traceback"))
        waited = request["waited"]
        is_over = waited >= parse_duration(request["limit"]).length
        has_doubled = waited.bit_length() > max(waited - LONGEST_DELAY, LONGEST_DELAY).bit_length()
        if not self._has_seen_a_result and (is_over or has_doubled):
            self._look_under_other_prefixes(id)
        if is_over:
            try:
                self._revoke(id)
            except Exception as error:
                log.warning("%s: cannot revoke the Celery task: %s", context.name, context.masked(str(error)))
            raise timed_out(request["limit"])
        return _wait({**request, "id": id})

    def _look_under_other_prefixes(self, id: str) -> None:
        """It reads all of Redis's keys, and so is done seldom, and only until a result has shown ours to be right."""
        ending, found = f"celery-task-meta-{id}", None
        with suppress(Exception):  # another kind of backend, or one that is away
            backend = self._results.backend
            found = next(backend.client.scan_iter(f"*{ending}", 10_000), None)
        if found and found != backend.get_key_for_task(id):
            prefix = found.decode(errors="replace").removesuffix(ending)
            raise _mismatch(f"the result is under the prefix {quoted(prefix)}", "result_backend_transport_options")

    def _revoke(self, id: str) -> None:
        self._sender.control.revoke(id, terminate=True)
        if self._status(id) not in ("SUCCESS", "FAILURE"):
            self._results.backend.mark_as_revoked(id, "revoked by Kickoff")


def _settings() -> Fields:
    try:
        settings = loads(os.environ.get(SETTINGS, "").strip() or "{}")
    except InvalidInput as error:
        raise Fault("celeryNotConfigured", f"{SETTINGS}: {error}") from None
    if not isinstance(settings, dict):
        raise Fault("celeryNotConfigured", f"{SETTINGS} should be a JSON object of Celery's settings")
    return settings


def _mismatch(cause: str, setting: str) -> Fault:
    return Fault("celeryNotConfigured", f"{cause}; give the workers' {setting} in {SETTINGS}")


def _require_queue(connection: Any, queue: Any) -> None:
    """RabbitMQ drops a message for a queue that it lacks."""
    if connection.transport.driver_type == "amqp":
        from amqp.exceptions import NotFound

        def look(channel: Any) -> None:
            with channel.connection.channel() as own:  # a refusal closes it
                try:
                    own.queue_declare(queue.name, passive=True)
                except NotFound:
                    raise LookupError(f"the broker has no queue {quoted(queue.name)}; start a worker for it") from None

        connection.autoretry(look, max_retries=1, interval_start=0)()  # a kept connection may have been closed


def _wait(request: Fields) -> Poll:
    waited = request["waited"]
    delay = min(max(waited // 2, FIRST_DELAY), LONGEST_DELAY, parse_duration(request["limit"]).length - waited)
    task = request["celery"]
    revocation = {"name": f"revoking {task}"[:MAX_NAME_LENGTH], "celery": task, "revoke": request["id"], "retries": 8}
    return Poll({**request, "waited": waited + delay}, delay, revocation)
