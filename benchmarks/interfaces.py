"""Looking and repairing through each interface, at a usual size and at ten times that.

Each feature fills a database, and gives its works: a title, a call in Python, a command, a route and a page.
"""

import logging
import re
import tempfile
from contextlib import ExitStack
from functools import partial
from html import unescape
from itertools import count
from pathlib import Path
from statistics import median

from click.testing import CliRunner

from benchmarks import report
from benchmarks.drivers import work
from kickoff import cli, receive, step, task, workflow
from kickoff.console.app import create_app
from kickoff.testing import Timeline
from tests.support import api
from tests.support.databases import new_database

EMPTY = "benchmarks.drivers.work:empty"
_QUICK_SECONDS = 0.3


@workflow
async def waiting(steps: int) -> None:
    for n in range(steps):
        await step(work.numbered, n)
    await receive("go")


def chatty(lines: int) -> None:
    for n in range(lines):
        logging.getLogger(__name__).warning("line %d", n)


def steps(at, size):
    id = at.engine.enqueue(waiting, size).id
    at.settle()
    path = f"/instances/{id}"
    yield "Steps: a page, of so many", lambda: at.engine.steps(id), f"steps {id}", f"GET {path}/steps", path
    yield "A workflow of so many steps", lambda: at.engine.instance(id), f"show {id}", f"GET {path}", None


def logs(at, size):
    id = at.engine.enqueue(chatty, size).id
    at.settle()
    path, read = f"/instances/{id}/logs", partial(at.engine.logs, id, last=True)
    yield "Logs: the last 100 lines, of so many", read, f"logs {id} --tail 100", f"GET {path}?last=true", path


def handles(at, size):
    jobs = at.engine.enqueue_many(work.numbered, range(size))
    at.settle()
    yield "Handles: so many results", lambda: [at.engine.handle(it.id).result() for it in jobs], None, None, None


def failures(at, size):
    at.engine.define("Split", {"sequence": [{"invoke": {"task": EMPTY}}, {"assign": {"share": "{{ 1 // 0 }}"}}]})
    id, *_ = [at.engine.start("Split").id for _ in range(size)]
    at.before = partial(at.advance, "PT1H")  # a command goes by the real clock
    path = f"/instances/{id}/resume"
    yield "Resume one, of so many", lambda: at.engine.resume(id), f"resume {id}", f"POST {path}", f"POST {path}"
    call, page = partial(at.engine.repairs.in_bulk, "resume", process="Split"), partial(_bulk, at)
    yield "Resume so many", call, "resume --process Split", 'POST /instances/bulk/resume {"process":"Split"}', page


def migrate(at, size):
    versions = count()
    at.before = lambda: at.engine.define(
        "Order", {"sequence": [{"receive": "paid"}, {"assign": {"n": next(versions)}}]}
    )
    at.before()
    for _ in range(size):
        at.engine.start("Order")
    at.settle()
    call = partial(at.engine.migrate, "Order")
    yield "Migrate so many", call, "migrate Order", "POST /processes/Order/migrate", "POST /migrate/Order"


def replay(at, size):
    at.engine.enqueue_many(waiting, [work.STEPS] * size)
    at.settle()
    (at.folder / "none.yaml").write_text("schedules: {}")
    call = partial(at.engine.definitions.deploy, at.folder / "none.yaml", dry_run=True)
    yield "Replay so many workflows of ten steps", call, f"deploy --dry-run {at.folder}/none.yaml", None, None


def pools(at, size):
    for n in range(size // 20):
        at.engine.pool(f"pool{n}", concurrency=1, per_key=n == 0)
        at.engine.pools.pause(f"pool{n}")
    for n in range(size):
        at.engine.enqueue(task(work.numbered).using(pool=f"pool{n // 20 * (n % 2)}", pool_key=str(n)), n)
    at.settle()
    yield "Pools: so many calls, 20 to a pool", at.engine.pools.list, "pools", "GET /pools", "/pools"
    call = partial(at.engine.pools.get, "pool0")
    yield "One pool, with half of them", call, "pools show pool0", "GET /pools/pool0", None


def calendars(at, size):
    days = (f"{2100 + n}-01-04" for n in count())
    at.engine.calendar("office", country="DE")
    at.engine.schedule_all({f"job{n}": _daily(n, calendar="office", businessDay=-1) for n in range(size)})
    yield "Schedules with a calendar, of so many", at.engine.schedules, "list", "GET /schedules", "/schedules"

    def put():
        at.send(at.rest, f'PUT /calendars/office {{"country":"DE","holidays":["{next(days)}"]}}')

    yield "Change their calendar", lambda: at.engine.calendar("office", holidays=[next(days)]), None, put, None


def after(at, size):
    names = [f"job{n}" for n in range(size)]
    at.engine.schedule_all({name: _daily(0) for name in names})
    at.engine.schedule("last", **_daily(1, after=names))
    at.advance("P1D")
    call, path = partial(at.engine.insight.dependencies, "last"), "/schedules/last"
    yield "A schedule `after` so many", call, "next last", f"GET {path}/dependencies", path


def home(at, size):
    failing = {"task": "benchmarks.interfaces:chatty", "input": {"lines": 0}, "interval": "P1D"}
    at.engine.schedule_all({f"job{n}": {**failing, "group": f"group{n % 2}"} for n in range(size)})
    at.fake(chatty, lambda *given, **named: 1 // 0)
    at.settle()
    yield "Home, with so many failing", at.engine.insight.attention, "status", "GET /attention", "/"
    at.log_in("member", ["group0"])
    yield "The same for one group of two", None, None, "GET /attention", "/"
    for listed in ("schedules", "instances", "history"):
        yield f"That group's {listed}", None, None, f"GET /{listed}", f"/{listed}"


FEATURES = {
    steps: 100,
    logs: 200,
    handles: 100,
    failures: 30,
    migrate: 30,
    replay: 20,
    pools: 100,
    calendars: 100,
    after: 10,
    home: 200,
}


def run(backends, rounds):
    logging.getLogger("kickoff").setLevel(logging.CRITICAL)
    logging.getLogger().addHandler(logging.NullHandler())
    report.heading("ms for", "Database", "Sizes", "Python", "Command line", "REST", "Console")
    for backend in backends:
        for feature, usual in FEATURES.items():
            with ExitStack() as cleanup:
                sites = {size: _Site(backend, cleanup) for size in (usual, 10 * usual)}
                for works in zip(*(feature(at, size) for size, at in sites.items()), strict=True):
                    cells = [_cell(sites.values(), works, interface, rounds) for interface in range(1, 5)]
                    report.row(works[0][0], report.DATABASES[backend], f"{usual:,} / {10 * usual:,}", *cells)


class _Site(Timeline):
    """Commands and requests run in this process, so no figure holds a start-up or a socket."""

    def __init__(self, backend, cleanup):
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.url = cleanup.enter_context(new_database(backend, self.folder))
        super().__init__(db=self.url)
        cleanup.enter_context(self)
        self.before = lambda: None
        self.app = create_app(self.engine)
        self.log_in("operator", [])

    def log_in(self, name, groups):
        access, role = self.engine.access, "operator" if groups else "admin"
        self.rest, self.browser = self.app.test_client(), self.app.test_client()
        self.rest.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {access.create_token(name, role, None, groups).token}"
        access.add_user(name, api.PASSWORD, role, groups)
        api.log_in(self.browser, name)
        self.csrf = {"csrf_token": api.csrf_token(self.browser.get("/account"))}

    def send(self, client, request):
        method, path, *body = request.split() if " " in request else ("GET", request)
        path, data = (f"/api{path}", "".join(body)) if client is self.rest else (path, self.csrf)
        reply = client.open(path, method=method, data=None if method == "GET" else data)
        assert reply.status_code < 400, (request, reply.text)

    def command(self, words):
        result = CliRunner().invoke(cli.main, [*words.split(), "--db", self.url], catch_exceptions=False)
        assert result.exit_code == 0 or words == "status", result.output

    def ms(self, interface, way):
        """What is quick is taken twice, since its first time may compile a template or a statement."""
        doer = {2: self.command, 3: partial(self.send, self.rest), 4: partial(self.send, self.browser)}.get(interface)
        for _ in range(2):
            self.before()
            if (seconds := report.seconds(way if callable(way) else partial(doer, way))) > _QUICK_SECONDS:
                break
        return 1000 * seconds


def _cell(sites, works, interface, rounds):
    if works[0][interface] is None:
        return ""
    ways = {at: partial(at.ms, interface, it[interface]) for at, it in zip(sites, works, strict=True)}
    return " / ".join(report.figure(median(it)) for it in report.interleaved(ways, rounds).values())


def _daily(n, **more):
    return {"cron": f"{n % 60} 9 * * *", "task": EMPTY, **more}


def _bulk(at):
    """The page counts first, and then does the work."""
    form = {**at.csrf, "action": "resume", "process": "Split"}
    hidden = re.findall(r'name="(_\w+)" value="([^"]*)"', at.browser.post("/bulk", data=form).text)
    at.browser.post("/bulk", data=form | {name: unescape(value) for name, value in hidden})
    assert not at.engine.instances(status="faulted", limit=1).items
