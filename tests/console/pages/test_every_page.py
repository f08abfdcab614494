"""What holds for all pages, found by following every link."""

import pytest
import sqlalchemy as sa

from kickoff.model.errors import Fault
from tests.support.databases import sql
from tests.support.server import PASSWORD
from tests.support.tasks import TASK, fail

MARKUP = '<evil a="1">\'" evil=1 &{{ 7*7 }}?#%41'
SECRET = "s3cr3t-value"


def endpoints_of(app, pages):
    routes = app.url_map.bind("localhost")
    return {routes.match(page.path)[0] for page in pages}


def test_markup_shows_as_text(app, admin, engine, timeline, calls, tmp_path):
    def throw(context):
        raise Fault(MARKUP, MARKUP, {MARKUP: MARKUP})

    calls.on(MARKUP, lambda context: print(MARKUP) or {MARKUP: MARKUP})
    calls.on(f"2{MARKUP}", throw)
    for name in (MARKUP, f"2{MARKUP}"):
        engine.schedule(name, interval="PT1H", task=TASK, input={MARKUP: MARKUP}, group=MARKUP, description=MARKUP)
    steps = [{"assign": {"b": "{{ a }}"}}, {"name": MARKUP, "receive": "go"}]
    engine.define(MARKUP, {"description": MARKUP, "inputs": {"a": {"description": MARKUP}}, "sequence": steps})
    engine.start(MARKUP, {"a": MARKUP}, name=f"3{MARKUP}")
    engine.define(MARKUP, {"description": MARKUP, "inputs": {"a": {"description": MARKUP}}, "sequence": steps[1:]})
    engine.access.add_user(MARKUP, PASSWORD)
    engine.access.create_token(MARKUP)
    engine.access.record(MARKUP, MARKUP, MARKUP)
    engine.data_services.save_source(MARKUP, {"url": f"sqlite:///{tmp_path}/data.db"})
    engine.data_services.save_operation(MARKUP, MARKUP, {"source": MARKUP, "sql": "select '<evil>' as `<evil>`"})
    (tmp_path / "<evil>.yaml").write_text("<evil>: 1")
    engine.definitions.serve(tmp_path, timeline.node)
    timeline.settle()
    engine.pause(MARKUP, MARKUP)

    pages = admin.crawl()
    readable = {rule.endpoint for rule in app.url_map.iter_rules() if "GET" in rule.methods}
    assert {it for it in readable if it.startswith("pages.")} - endpoints_of(app, pages) == {"pages.login"}
    assert {page.status for page in pages} == {200}
    [trial] = [page for page in pages if page.tree.xpath("//button[. = 'Run it']")]
    refused = admin.open("/start/TimerKickoff").press("Start", interval=MARKUP, description=f"</textarea>{MARKUP}")
    for page in (*pages, trial.press("Run it"), refused, admin.open("/schedules/<evil>")):
        assert not page.tree.xpath("//evil | //@evil | //@style | //style | //script[not(@src)]"), page.url
    assert f"{MARKUP} paused" in [page.text("//h1") for page in pages]


def test_a_secrets_value_is_on_no_page(admin, engine, timeline, web, monkeypatch):
    monkeypatch.setenv("REPORT_KEY", SECRET)
    web.respond = lambda request: (int(request.path[1:4]), {}, f"{request.path} {request.headers['X-Key']}".encode())
    for status in (200, 500):
        url, headers = f"{web.url}/{status}?key=${{env:REPORT_KEY}}", {"X-Key": "${env:REPORT_KEY}"}
        engine.schedule(f"job-{status}", interval="PT1H", url=url, headers=headers)
    timeline.settle()
    assert [request.headers["X-Key"] for request in web.requests] == [SECRET, SECRET]
    form, address = admin.open("/data/source"), f"127.0.0.1:{web.server_port}"
    web.shutdown()
    web.server_close()
    answers = [
        form.press(button, name=name, **typed)
        for typed in ({"url": f"mysql://{address}/a", "password": SECRET}, {"url": f"mysql://me:{SECRET}@{address}/a"})
        for button, name in (("Test the connection", "a"), ("Save", "a/b"), ("Save", f"source-{len(typed)}"))
    ]
    assert len(engine.data_services.sources()) == 2
    assert [page.url for page in (*answers, *admin.crawl()) if SECRET in page.html] == []


@pytest.mark.parametrize(
    ("table", "column"), [("instances", "state"), ("schedules", "resolved"), ("schedules", "declared")]
)
def test_a_damaged_row_breaks_no_page(admin, engine, timeline, sqlite_db, table, column):
    engine.schedule_all({name: {"interval": "PT1H"} for name in ("good", "damaged")})
    sql(sqlite_db, f"UPDATE kickoff_{table} SET {column} = 'not JSON' WHERE name = 'damaged'")
    timeline.settle()
    pages = admin.crawl()
    assert [page.url for page in pages if page.status != 200] == []
    assert {"/schedules/damaged", "/instances/damaged"} <= {page.path for page in pages}


def test_no_page_asks_more_of_the_database_as_schedules_multiply(admin, engine, timeline, calls):
    def add(numbers):
        for n in numbers:
            calls.on(f"job-{n}", fail if n % 3 == 0 else lambda context: None)
        engine.schedule_all({f"job-{n}": {"interval": "PT1H", "task": TASK, "group": f"g{n % 2}"} for n in numbers})
        timeline.settle()
        for n in numbers[::4]:
            engine.pause(f"job-{n}")

    def count_queries(url):
        statements = []
        sa.event.listen(database, "before_cursor_execute", note := lambda *arguments: statements.append(arguments[2]))
        admin.open(url)
        sa.event.remove(database, "before_cursor_execute", note)
        return len(statements)

    database = engine.core.database.engine
    add(range(2))
    urls = [page.url for page in admin.crawl()]
    few = {url: count_queries(url) for url in urls}
    add(range(2, 80))
    assert {url: count_queries(url) for url in urls} == few
    assert 0 < min(few.values()) <= max(few.values()) < 45
