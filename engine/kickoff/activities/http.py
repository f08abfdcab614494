"""The activity `url`."""

import threading

import requests

from kickoff.activities import Performer
from kickoff.model.clock import to_iso
from kickoff.model.context import Context, Host
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json


class HttpCall(Performer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._local = threading.local()

    def perform(self, request: Fields, context: Context) -> Json:
        session = self._local.__dict__.setdefault("session", requests.Session())
        headers = {"Idempotency-Key": context.idempotency_key, **request.get("headers", {})}
        if context.instance.slot is not None:
            headers["Kickoff-Slot"] = to_iso(context.instance.slot)
        response = session.request(request.get("method", "GET"), request["url"], headers=headers, timeout=30)
        reply = {"status": response.status_code, "body": response.text}
        if not response.ok:
            raise Fault("httpError", f"{response.status_code} {response.reason}", reply)
        return reply
