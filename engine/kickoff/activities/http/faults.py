"""Why an HTTP call failed, in a few words that name the host but nothing else of the URL."""

import socket
import ssl
from collections.abc import Iterator

import requests
from urllib3.exceptions import ConnectTimeoutError, NewConnectionError, ReadTimeoutError

from kickoff.model.errors import Fault


def explain(error: Exception, host: str, read_seconds: float) -> Fault:
    causes = [*_causes(error)]
    root = causes[-1]
    reason = getattr(root, "strerror", None) or str(root)

    def caused_by(kind: type[Exception]) -> bool:
        return any(isinstance(cause, kind) for cause in causes)

    if isinstance(error, requests.exceptions.ProxyError):
        return Fault("connectionFailed", f"the proxy gave no connection to {host}: {reason}")
    if caused_by(socket.gaierror):
        return Fault("unknownHost", f"cannot look up {host}: {reason}")
    if caused_by(ConnectionRefusedError):
        return Fault("connectionRefused", f"{host} refused the connection")
    if caused_by(NewConnectionError):
        return Fault("connectionFailed", f"cannot connect to {host}: {reason}")
    if caused_by(ConnectTimeoutError):
        return Fault("timeout", f"connecting to {host} timed out")
    if caused_by(ReadTimeoutError):
        return Fault("timeout", f"reading timed out: {host} sent nothing for {read_seconds:g} seconds")
    if caused_by(ssl.SSLError):
        return Fault("tlsError", f"TLS with {host} failed: {getattr(root, 'verify_message', reason)}")
    return Fault("connectionFailed", f"{host} gave no complete reply: {reason}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
