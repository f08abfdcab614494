"""Every other feature, at a usual size and at ten times that. The cost of one piece should stay level."""

import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks import report
from benchmarks.drivers import work
from kickoff import Engine, Trigger
from kickoff.testing import Timeline
from tests.support import bpel
from tests.support.databases import new_database, sql
from tests.support.server import KICKOFF, TOKEN, Server

EMPTY = "benchmarks.drivers.work:empty"
_MESSAGES = 200
_CLIENTS = 16


def deploy(url, folder, size):
    lines = (f"  job{n}: {{cron: '{n % 60} {n % 24} * * *', url: 'http://127.0.0.1:9/{n}'}}\n" for n in range(size))
    (folder / "jobs.yaml").write_text("schedules:\n" + "".join(lines))
    return report.seconds(_kickoff, url, "deploy", folder / "jobs.yaml") / size


def large_result(url, folder, size):
    digits = "(" + " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10)) + ")"
    tables = ", ".join(f"{digits} t{n}" for n in range(len(str(size)) - 1))
    sql(url, f"CREATE TABLE items AS SELECT t0.d AS id, 'an item of stock' AS name, t1.d AS quantity FROM {tables}")
    _deploy_service(url, folder, "select id, name, quantity from items")
    return report.seconds(_kickoff, url, "call", "Shop.work", "--json") / size


def receipts(url, folder, size):
    sql(url, "CREATE TABLE counters (id integer PRIMARY KEY, total integer)")
    sql(url, "INSERT INTO counters VALUES (1, 0)")
    _deploy_service(url, folder, "update counters set total = total + 1 where id = 1")
    with Engine(url) as engine:
        engine.schedule_all({f"job{n}": {"operation": "Shop.work"} for n in range(size)})
        seconds = _run(engine, size)
    assert sql(url, "SELECT total FROM counters") == [(size,)]
    return seconds / size


def catch_up_all(url, folder, size):
    with Engine(url) as engine:
        start = engine.now() - timedelta(hours=size)
        engine.schedule("job", start_date=start, interval="PT1H", count=size, catch_up="all", task=EMPTY)
        return _run(engine, size) / size


def rare_cron(url, folder, size):
    rules = [f"{n % 60} {n // 60 % 60} 0 {('29 2 ?', '? 2 6#5', 'LW 12 ?')[n % 3]}" for n in range(size // 10)]
    now = datetime.now(UTC)
    return report.seconds(lambda: [[*islice(Trigger(cron=it).slots_after(now), 10)] for it in rules]) / size


def for_each(url, folder, size):
    with Engine(url) as engine:
        body = {"invoke": {"task": EMPTY}}
        engine.define("Wide", {"forEach": "n", "in": f"{{{{ range({size}) }}}}", "parallel": True, "do": body})
        engine.start("Wide")
        work.done.clear()
        seconds = _run(engine, 1)
    assert len(work.done) == size
    return seconds / size


def message(url, folder, size):
    """From the sending until the instance has ended, among `size` that wait."""
    with Engine(url) as engine:
        wait = {"receive": "paid", "match": {"order": "{{ order }}"}}
        engine.define("Order", {"inputs": {"order": "integer"}, "sequence": [wait]})
        for n in range(size):
            engine.start("Order", {"order": n})
        with engine.running() as node:
            while sql(url, "SELECT count(*) FROM kickoff_waiters") != [(size,)]:
                time.sleep(0.5)
            orders = range(0, size, size // _MESSAGES)
            send = partial(engine.messages.send, "Order", "paid")
            return 1 / work.rate(
                _MESSAGES, lambda: [send({"order": n}) for n in orders], lambda: _completed(node) == _MESSAGES
            )


def soap(url, folder, size):
    bpel.write_process(folder / "definitions", bpel.BUY + bpel.copy("$in.body/s:id") + bpel.REPLY)
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "text/xml"}
    with Server(url, folder, "--definitions", folder / "definitions") as server:
        request = ("POST", "/services/P", bpel.envelope("<s:order><s:id>7</s:id></s:order>"), headers)
        return _in_parallel(server, [request] * size) / size


def rest(url, folder, size):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    body = '{"startDate": "2099-01-01", "interval": "PT30M"}'
    with Server(url, folder) as server:
        return _in_parallel(server, [("PUT", f"/api/schedules/job{n}", body, headers) for n in range(size)]) / size


def timeline(url, folder, size):
    with Timeline("2027-01-01") as played:
        played.engine.schedule("job", cron="30 2 * * *", timezone="Europe/Berlin", task=EMPTY)
        return report.seconds(played.advance, f"P{size}D") / size


WORKS = [
    ("`kickoff deploy`, a schedule", deploy, 1000, 10_000),
    ("`kickoff call --json`, a row", large_result, 10_000, 100_000),
    ("SQL write with a receipt, a run", receipts, 300, 3000),
    ("`catchUp: all` on one schedule, a slot", catch_up_all, 200, 2000),
    ("Rare cron rules, a slot", rare_cron, 1000, 10_000),
    ("Parallel forEach of tasks, a branch", for_each, 1000, 10_000),
    ("Message among waiting instances, a message", message, 1000, 100_000),
    ("BPEL over SOAP from 16 clients, a request", soap, 200, 2000),
    ("REST from 16 clients, a new schedule", rest, 200, 2000),
    ("`Timeline`, a day of a daily schedule", timeline, 365, 3650),
]


def run(backends, rounds):
    report.heading("µs for", "Database", "Usual size", "µs", "Large size", "µs", "Ratio")
    for title, measure, usual, large in WORKS:
        for backend in backends[:1] if measure in (rare_cron, timeline) else backends:
            sizes = {size: partial(_measure, measure, backend, size) for size in (usual, large)}
            results = report.interleaved(sizes, rounds)
            cells = [cell for size in sizes for cell in (f"{size:,}", median(results[size]) * 1e6)]
            report.row(title, report.DATABASES[backend], *cells, f"{report.ratio(results[large], results[usual]):.2f}x")


def _measure(measure, backend, size):
    with tempfile.TemporaryDirectory() as folder, new_database(backend, folder) as url:
        Engine(url).close()
        return measure(url, Path(folder), size)


def _kickoff(url, *words):
    subprocess.run([KICKOFF, *words, "--db", url], check=True, stdout=subprocess.DEVNULL)


def _deploy_service(url, folder, statement):
    (folder / "shop.yaml").write_text(f"dataServices:\n  Shop: {{url: '{url}', operations: {{work: '{statement}'}}}}\n")
    _kickoff(url, "deploy", folder / "shop.yaml")


def _completed(node):
    return node.metrics.runs["completed"]


def _run(engine, instances):
    node = engine.make_node()
    return 1 / work.rate(1, node.start, lambda: _completed(node) == instances)


def _in_parallel(server, requests):
    def send(share):
        connection = HTTPConnection("127.0.0.1", server.port)
        for request in share:
            connection.request(*request)
            reply = connection.getresponse()
            assert reply.status < 300, reply.read()
            reply.read()
        connection.close()

    with ThreadPoolExecutor(_CLIENTS) as clients:
        return report.seconds(lambda: [*clients.map(send, [requests[n::_CLIENTS] for n in range(_CLIENTS)])])
