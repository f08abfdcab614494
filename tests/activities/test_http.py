"""The activity `url`, against real servers on loopback."""

import gzip
import itertools
import json
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kickoff.activities.http import connections
from kickoff.activities.http.call import HttpCall
from kickoff.model.context import Unkept
from kickoff.model.errors import Fault
from kickoff.model.values import MAX_VALUE_BYTES
from tests.support.activities import new_context
from tests.support.tls import certify
from tests.support.web import WebServer, eventually, free_port

LATIN_XML = "<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>"


@pytest.fixture
def call(monkeypatch):
    monkeypatch.setattr(connections, "MAX_IDLE_SECONDS", 60)  # however busy the machine is
    performer = HttpCall(None)
    yield lambda context=None, **request: performer.perform(request, context or new_context())
    performer.close()


def fault_of(call, **request):
    with pytest.raises(Fault) as raised:
        call(**request)
    return raised.value


def test_a_get_carries_the_key_and_the_slot_and_its_reply_reaches_the_history(run, web):
    web.respond = lambda request: (200, {"Set-Cookie": "session=hush", "X-Job": "7"}, b"x" * 10_000)
    item = run(url=f"{web.url}/transfer?a=1 2")

    (request,) = web.requests
    assert (request.method, request.path) == ("GET", "/transfer?a=1%202")
    assert request.headers["Kickoff-Slot"] == "2027-01-04T08:55:00Z"
    assert request.headers["Idempotency-Key"]
    assert (item.outcome, item.output["status"], item.output["headers"]["x-job"]) == ("completed", 200, "7")
    assert item.output["body"] == "x" * 10_000
    assert "hush" not in item.model_dump_json()


def test_an_error_status_is_a_fault_and_a_retry_keeps_the_key(timeline, web):
    web.respond = lambda request: (503, {}, b"busy")
    timeline.engine.schedule("job", url=web.url, retries=1)
    timeline.advance("PT10S")

    item = timeline.engine.history("job").items[0]
    assert (item.reason, item.output["body"], item.attempts) == ("httpError: 503 Service Unavailable", "busy", 2)
    assert len({request.headers["Idempotency-Key"] for request in web.requests}) == 1


@pytest.mark.parametrize(
    ("fields", "sent"),
    [
        ({"body": "grüß"}, ("POST", "text/plain; charset=utf-8", "grüß".encode())),
        ({"body": {"a": [1]}}, ("POST", "application/json", b'{"a":[1]}')),
        ({"body": False}, ("POST", "application/json", b"false")),
        ({"body": "<a/>", "method": "put", "headers": {"content-type": "text/xml"}}, ("PUT", "text/xml", b"<a/>")),
        ({"method": "DELETE"}, ("DELETE", None, b"")),
    ],
)
def test_method_and_body(run, web, fields, sent):
    run(url=web.url, **fields)
    (request,) = web.requests
    assert (request.method, request.headers["Content-Type"], request.body) == sent


@pytest.mark.parametrize(
    ("headers", "content", "expected"),
    [
        ({"Content-Type": "application/json"}, b'{"a": 1}', {"body": '{"a": 1}', "json": {"a": 1}}),
        ({"Content-Type": "application/problem+json"}, b"\xef\xbb\xbf[]", {"body": "[]", "json": []}),
        ({"Content-Type": "application/json"}, b"", {"body": ""}),
        (
            {"Content-Type": "application/json"},
            b'{"a":1,"a":2}',
            {"body": '{"a":1,"a":2}', "jsonError": "the key 'a' is given twice in one object"},
        ),
        ({"Content-Type": "text/plain"}, "é".encode(), {"body": "é"}),
        ({"Content-Type": 'text/plain; charset="ISO-8859-1"'}, b"\xe9", {"body": "é"}),
        ({"Content-Type": "text/plain; charset=nonsense"}, b"a\0", {"body": "a\0"}),
        ({"Content-Type": "text/plain; charset=unicode_escape"}, rb"\x41", {"body": r"\x41"}),
        ({"Content-Type": "text/plain"}, b"\xffab", {"base64": "/2Fi"}),
        ({"Content-Type": "text/xml"}, LATIN_XML.encode("latin-1"), {"body": LATIN_XML}),
        ({"Content-Type": "text/xml; charset=utf-8"}, LATIN_XML.encode(), {"body": LATIN_XML}),
        ({"Content-Type": "application/xml"}, "<a>é</a>".encode("utf-16"), {"body": "<a>é</a>"}),
        ({"Content-Encoding": "gzip"}, gzip.compress(b"packed"), {"body": "packed"}),
    ],
    ids=itertools.count(),
)
def test_replies_are_decoded(call, web, headers, content, expected):
    web.respond = lambda request: (200, headers, content)
    reply = call(url=web.url)
    del reply["headers"]
    assert reply == {"status": 200, **expected}


@pytest.mark.parametrize(("length", "has_text"), [(300_000, True), (MAX_VALUE_BYTES - 1000, False)])
def test_a_large_reply_keeps_its_json(timeline, web, length, has_text):
    web.respond = lambda request: (200, {"Content-Type": "application/json"}, json.dumps("x" * length).encode())
    steps = [{"invoke": {"url": web.url}, "output": "reply"}]
    timeline.engine.define("fetch", {"sequence": steps, "output": "{{ [reply.json | length, 'body' in reply] }}"})
    started = timeline.engine.start("fetch")
    timeline.settle()
    assert timeline.engine.instance(started.id).output == [length, has_text]


def test_a_reply_that_is_too_large_is_not_kept_rather_than_cut(call, web):
    for content in (itertools.repeat(b"x" * 10_000), b'"' * (MAX_VALUE_BYTES // 2)):
        web.respond = lambda request, content=content: (200, {}, content)
        assert call(url=web.url) == Unkept("the reply, of status 200, takes more than 8,388,608 bytes")
    web.respond = lambda request: (500, {}, itertools.repeat(b"x" * 10_000))
    assert fault_of(call, url=web.url).data.keys() == {"status", "headers"}


def test_a_long_header_comes_whole(call, web):
    web.respond = lambda request: (201, {"Location": "/" + "x" * 5000}, b"")
    assert len(call(url=web.url)["headers"]["location"]) == 5001


@pytest.mark.parametrize(
    ("status", "header", "seconds"),
    [
        (429, "120", 120),
        (503, "0.5", 1),
        (503, "Sun, 06 Nov 1994 08:49:37 GMT", 0),
        (429, "soon", None),
        (429, "-1", None),
        (429, "1e999", None),
        (500, "120", None),
    ],
)
def test_a_busy_server_says_when_to_come_back(call, web, status, header, seconds):
    web.respond = lambda request: (status, {"Retry-After": header}, b"")
    assert fault_of(call, url=web.url).data.get("retryAfter") == seconds


def test_a_date_to_come_back_at_is_counted_from_the_servers_clock(call, web, monkeypatch):
    monkeypatch.setattr(web.RequestHandlerClass, "date_time_string", lambda _: "Sun, 06 Nov 1994 08:49:37 GMT")
    web.respond = lambda request: (429, {"Retry-After": "Sun, 06 Nov 1994 08:51:07 GMT"}, b"")
    assert fault_of(call, url=web.url).data["retryAfter"] == 90


def test_connections_are_kept_but_cookies_and_netrc_are_not_used(call, web, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password hush")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    web.respond = lambda request: (200, {"Set-Cookie": "session=1"}, b"")
    for _ in range(3):
        call(url=web.url)
    sent = {
        (request.client_port, request.headers["Cookie"], request.headers["Authorization"]) for request in web.requests
    }
    assert sent == {(web.requests[0].client_port, None, None)}


def test_a_long_idle_connection_is_replaced(call, web, monkeypatch):
    monkeypatch.setattr(connections, "MAX_IDLE_SECONDS", 0)
    call(url=web.url)
    call(url=web.url)
    assert len({request.client_port for request in web.requests}) == 2


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE", "GET"])
def test_a_call_is_sent_once_though_a_kept_connection_closes_before_the_reply(call, web, method):
    call(url=web.url)
    web.respond = lambda request: 1 / 0
    assert fault_of(call, url=web.url, method=method).name == "connectionFailed"
    assert [request.client_port for request in web.requests] == [web.requests[0].client_port] * 2


def test_a_kept_connection_that_the_server_has_closed_faults_nothing(call):
    with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as server:
        for _ in range(2):
            reply = pool.submit(call, url=f"http://127.0.0.1:{server.getsockname()[1]}", method="POST")
            with server.accept()[0] as connection:
                connection.recv(4096)
                connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
                assert reply.result()["status"] == 204


def test_a_call_that_was_answered_unreadably_is_not_sent_again(call, web):
    call(url=web.url)
    web.respond = lambda request: (200, {f"X-{n}": n for n in range(200)}, b"")
    assert fault_of(call, url=web.url, body="x").name == "connectionFailed"
    assert len(web.requests) == 2


@pytest.mark.parametrize("interim", [100, 102, 103])
def test_an_interim_reply_is_not_the_answer(call, web, interim):
    final = b"HTTP/1.1 500 Broken\r\nContent-Length: 2\r\n\r\nno"
    web.respond = lambda request: (interim, {}, iter([final]))
    fault = fault_of(call, url=web.url)
    assert (fault.message, fault.data["body"]) == ("500 Broken", "no")


def test_the_url_reaches_no_log(run, web, caplog, monkeypatch):
    caplog.set_level("DEBUG")
    monkeypatch.setenv("TOKEN", "hush")
    web.respond = lambda request: (200, {"Not a name": "x"}, b"")
    assert run(url=web.url + "/?token=${env:TOKEN}").outcome == "completed"
    assert "hush" not in caplog.text


def test_a_new_connection_that_is_dropped_is_a_fault(call, web):
    web.respond = lambda request: 1 / 0
    assert fault_of(call, url=web.url).name == "connectionFailed"
    assert len(web.requests) == 1


def test_a_reply_that_ends_early_is_a_fault(call, web):
    web.respond = lambda request: (200, {"Content-Length": 10}, iter([b"half"]))
    assert "gave no complete reply" in fault_of(call, url=web.url).message


def test_private_headers_stay_with_their_host(call, web):
    with WebServer() as other:
        web.respond = lambda request: (307, {"Location": "/b" if request.path == "/a" else other.url}, b"moved")
        url = web.url.replace("//", "//me:p%40ss@") + "/a"
        assert call(url=url, headers={"X-Key": "hush"}, body={"n": 1})["body"] == "ok"

    sent = [(it.headers["X-Key"], it.headers["Authorization"], it.body) for it in web.requests + other.requests]
    assert sent == [("hush", "Basic bWU6cEBzcw==", b'{"n":1}')] * 2 + [(None, None, b'{"n":1}')]


@pytest.mark.parametrize(
    ("method", "status", "location", "then"),
    [
        *[(method, 302, "/b", method) for method in ("PUT", "PATCH", "DELETE")],
        *[("POST", status, "/b", "POST") for status in (301, 307, 308)],
        ("POST", 302, "/b", "GET"),
        ("POST", 302, "/a", "GET"),
        ("POST", 302, "/a/", "POST"),
        ("PUT", 303, "/b", "GET"),
    ],
)
def test_the_method_after_a_redirect(call, web, method, status, location, then):
    web.respond = lambda request: (200, {}, b"") if web.requests[1:] else (status, {"Location": location}, b"")
    call(url=f"{web.url}/a", method=method, body="x")
    assert (web.requests[1].method, web.requests[1].body) == (then, b"" if then == "GET" else b"x")


@pytest.mark.parametrize(
    ("location", "name"),
    [
        ("/", "tooManyRedirects"),
        ("file:///nothing", "invalidRedirect"),
        ("http://[", "invalidRedirect"),
        (None, "invalidRedirect"),
    ],
)
def test_bad_redirects(call, web, location, name):
    web.respond = lambda request: (302, {"Location": location}, b"")
    assert fault_of(call, url=web.url).name == name


def test_a_refused_connection_names_the_host_but_not_the_password(run):
    port = free_port()
    item = run(url=f"http://me:hush@127.0.0.1:{port}/?token=hush")
    assert item.reason == item.error == f"connectionRefused: 127.0.0.1:{port} refused the connection"


def test_an_unknown_host(call, monkeypatch):
    def fail(*arguments):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    fault = fault_of(call, url="http://reports.invalid/")
    assert str(fault) == "unknownHost: cannot look up reports.invalid: Name or service not known"


def test_a_header_cannot_smuggle_another(call, web):
    assert fault_of(call, url=web.url, headers={"X-Key": "a\r\nX-Admin: 1"}).name == "invalidRequest"
    assert not web.requests


def test_the_proxy_of_the_environment_is_used(call, web, monkeypatch):
    monkeypatch.setenv("http_proxy", web.url)
    monkeypatch.setenv("no_proxy", "")
    url = f"http://127.0.0.1:{free_port()}/report"
    call(url=url)
    assert web.requests[0].path == url


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_tls_is_verified(call, web, tmp_path, monkeypatch, variable):
    for other in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(other, raising=False)
    pem = tmp_path / "server.pem"
    tls = certify(pem)
    accept = web.get_request
    web.get_request = lambda: (lambda sock, address: (tls.wrap_socket(sock, server_side=True), address))(*accept())
    url = web.url.replace("http", "https")

    fault = fault_of(call, url=url)
    assert (fault.name, "signed certificate" in fault.message) == ("tlsError", True)

    monkeypatch.setenv(variable, str(tmp_path / "missing.pem"))
    with pytest.raises(Fault, match=f"tlsError: cannot read the certificates of {variable}"):
        HttpCall(None).perform({"url": url}, new_context())

    monkeypatch.setenv(variable, str(pem))
    trusting = HttpCall(None)
    with pytest.raises(Fault, match=r"tlsError.*mismatch"):
        trusting.perform({"url": url.replace("127.0.0.1", "localhost")}, new_context())
    assert [trusting.perform({"url": url}, new_context())["body"] for _ in range(2)] == ["ok", "ok"]
    assert web.requests[0].client_port == web.requests[1].client_port
    trusting.close()


def test_a_silent_server_times_out(call):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        fault = fault_of(call, url=f"http://127.0.0.1:{silent.getsockname()[1]}", timeout="PT0.1S")
    assert (fault.name, fault.message.endswith("sent nothing for 0.1 seconds")) == ("timeout", True)


@pytest.mark.parametrize("begun", [b"", b"HTTP/1.0 200 OK\r\n\r\nthe start"])
@pytest.mark.parametrize(("ending", "outcome"), [("abort", "aborted"), ("time", "faulted")])
def test_cancelling_hangs_up(timeline, begun, ending, outcome):
    with socket.create_server(("127.0.0.1", 0)) as server:
        timeline.engine.schedule("job", url=f"http://127.0.0.1:{server.getsockname()[1]}")
        timeline.settle(until=lambda: True)
        with server.accept()[0] as connection:
            connection.settimeout(20)
            assert connection.recv(4096).startswith(b"GET")
            connection.sendall(begun)
            timeline.engine.abort("job") if ending == "abort" else timeline.clock.advance("PT5M")
            timeline.settle()
            assert connection.recv(4096) == b""
    assert timeline.engine.history("job").items[0].outcome == outcome


def test_cancelling_hangs_up_on_a_tls_proxy(tmp_path, monkeypatch):
    tls, context = certify(tmp_path / "server.pem"), new_context()
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "server.pem"))
    monkeypatch.setenv("no_proxy", "")
    with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"https://127.0.0.1:{proxy.getsockname()[1]}"
        monkeypatch.setenv("https_proxy", url)
        reply = pool.submit(HttpCall(None).perform, {"url": url}, context)
        with tls.wrap_socket(proxy.accept()[0], server_side=True) as tunnel:
            assert tunnel.recv(4096).startswith(b"CONNECT")
            tunnel.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            assert read_through(tunnel, tls).startswith(b"GET")
            context.cancel(Fault("aborted"))
            assert reply.exception(20).name == "aborted"


def read_through(tunnel, tls):
    """What a client first sends over TLS inside another TLS connection."""
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    inner = tls.wrap_bio(incoming, outgoing, server_side=True)
    while True:
        try:
            return inner.read()
        except ssl.SSLWantReadError:
            tunnel.sendall(outgoing.read())
            incoming.write(tunnel.recv(4096))


def test_a_late_cancellation_spares_the_next_user_of_the_connection(call, web):
    earlier, may_answer, replies = new_context(), threading.Event(), []
    call(earlier, url=web.url)
    web.respond = lambda request: may_answer.wait(20) and (200, {}, b"ok")
    later = threading.Thread(target=lambda: replies.append(call(url=web.url)))
    later.start()
    eventually(lambda: len(web.requests) == 2)
    earlier.cancel(Fault("aborted"))
    may_answer.set()
    later.join()
    assert (replies[0]["body"], len(web.requests)) == ("ok", 2)
