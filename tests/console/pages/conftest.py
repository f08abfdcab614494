import threading
from contextlib import ExitStack, contextmanager

import pytest
from jinja2 import FileSystemBytecodeCache
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from kickoff import Engine
from kickoff.console import create_app
from kickoff.management import passwords
from kickoff.testing import Timeline
from tests.conftest import START
from tests.support.needs import program
from tests.support.nginx import nginx, settings_behind
from tests.support.server import PASSWORD
from tests.support.visitors import BrowserVisitor, Visitor
from tests.support.web import free_port

QUIET_BROWSER = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
)
REFUSED_FORM = "Failed to load resource: the server responded with a status of 400"


class TwoNodes(Timeline):
    """They take turns at being the first to see what is due."""

    def __init__(self, start, *, db, **options):
        super().__init__(start, db=db, **options)
        self.other_engine = self._cleanup.enter_context(Engine(db, clock=self.clock))
        self._other_node = self.other_engine.make_node("other")

    def settle(self, until=None):
        super().settle(until)
        self.node, self._other_node = self._other_node, self.node
        super().settle(until)


def pytest_generate_tests(metafunc):
    if "site" in metafunc.fixturenames:
        places = [pytest.param(False, id="alone"), pytest.param(True, id="deployed", marks=pytest.mark.slow)]
        metafunc.parametrize("is_deployed", places)


@pytest.fixture
def is_deployed():
    """Each test of a `site` also runs on PostgreSQL with two nodes, behind nginx with TLS and a path prefix."""
    return False


@pytest.fixture
def timeline(is_deployed, sqlite_db, migrated, calls):
    kind, db = (TwoNodes, migrated("postgres")) if is_deployed else (Timeline, sqlite_db)
    with kind(START, db=db, patience=30) as timeline:
        yield timeline
        calls.released.set()


@pytest.fixture
def engine(timeline, monkeypatch):
    monkeypatch.setattr(passwords, "METHOD", "scrypt:128:8:1")
    timeline.engine.access.add_user("admin", PASSWORD, "admin")
    timeline.settle()
    return timeline.engine


@pytest.fixture(scope="session")
def compiled_templates(tmp_path_factory):
    return FileSystemBytecodeCache(tmp_path_factory.mktemp("templates"))


@pytest.fixture
def make_app(compiled_templates):
    def make(engine):
        app = create_app(engine)
        app.jinja_env.bytecode_cache = compiled_templates
        return app

    return make


@pytest.fixture
def app(engine, make_app):
    return make_app(engine)


@pytest.fixture
def visit(app):
    """A function that gives a new visitor, who has not logged in."""
    return lambda app=app: Visitor(app)


@pytest.fixture
def admin(visit):
    visitor = visit()
    assert visitor.log_in("admin").text("//h1") == "Home"
    return visitor


@pytest.fixture(scope="module")
def browser():
    """One for all the tests that need it. It must not outlive them: Playwright runs an event loop on this thread."""
    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET_BROWSER)


@pytest.fixture
def new_context(browser):
    """A function that gives a browser with no cookies. The test fails if a page writes to the browser's console."""
    contexts, complaints = [], []

    def note(message):
        if message.type != "verbose" and not message.text.startswith(REFUSED_FORM):
            complaints.append(message.text)

    def new(**options):
        contexts.append(context := browser.new_context(**{"timezone_id": "UTC", **options}, ignore_https_errors=True))
        context.on("console", note)
        context.on("weberror", lambda error: complaints.append(str(error.error)))
        context.on("dialog", lambda dialog: dialog.accept())
        return context

    yield new
    for context in contexts:
        context.close()
    assert complaints == []


@pytest.fixture
def open_console(new_context):
    """A function that logs in to a console."""

    def open_at(url, **options):
        page = new_context(**options).new_page()
        page.goto(url)
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.get_by_role("navigation", name="Console")).to_be_visible()
        return page

    return open_at


@pytest.fixture
def chromium(open_console, site):
    """Like `admin`, in a real browser."""
    page = open_console(f"{site}/account")
    return BrowserVisitor(page.context, site)


@contextmanager
def serving(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        yield server.server_port
        server.shutdown()


@pytest.fixture
def site(is_deployed, engine, timeline, make_app, browser, monkeypatch, tmp_path):
    """The address at which the console is served."""
    with ExitStack() as cleanup:
        if is_deployed:
            settings = settings_behind(port := free_port())
            for name, value in settings.items():
                monkeypatch.setenv(name, value)
            ports = [cleanup.enter_context(serving(make_app(it))) for it in (engine, timeline.other_engine)]
            cleanup.enter_context(nginx(tmp_path, port, ports))
            yield settings["KICKOFF_PUBLIC_URL"]
        else:
            yield f"http://127.0.0.1:{cleanup.enter_context(serving(make_app(engine)))}"
        for context in browser.contexts:
            context.close()  # a page that outlived its server would complain of refused connections
