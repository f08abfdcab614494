import threading
from urllib.parse import parse_qs

import lxml.html
import pytest
from jinja2 import FileSystemBytecodeCache
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from kickoff.console import create_app
from kickoff.management import passwords
from tests.support.needs import program
from tests.support.server import PASSWORD

QUIET_BROWSER = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
)


class Page:
    def __init__(self, visitor, response):
        self.visitor, self.status, self.html = visitor, response.status_code, response.text
        self.url, self.path = response.request.url, response.request.path
        self.tree = lxml.html.fromstring(self.html.replace("\r\n", "\n"))

    def text(self, xpath="//main"):
        return " ".join(" ".join(element.text_content() for element in self.tree.xpath(xpath)).split())

    def form(self, button):
        return self._button(button).xpath("ancestor::form")[0]

    def press(self, button, fields=None, /, **more):
        """Send a button's form as a browser would, with some fields changed. None leaves one out."""
        form, pressed = self.form(button), self._button(button)
        values = {**dict(form.form_values()), **{it.name: it.value for it in form.iter("textarea")}}
        values |= {**(fields or {}), **more, pressed.get("name"): pressed.get("value")}
        sent = {name: value for name, value in values.items() if name and value is not None}
        reply = self.visitor.client.post(form.action, data=sent, headers={"Referer": self.url}, follow_redirects=True)
        return Page(self.visitor, reply)

    def _button(self, label):
        [button] = self.tree.xpath("//button[normalize-space() = $label]", label=label)
        return button


class Visitor:
    """A browser with no JavaScript."""

    def __init__(self, app):
        self.client = app.test_client()

    def open(self, url):
        return Page(self, self.client.get(url, follow_redirects=True))

    def crawl(self, start="/"):
        """Every page that links lead to. Of the variants that a query makes of a list, one is enough."""
        pages, waiting = {}, [start]
        while waiting:
            url = waiting.pop().partition("#")[0]
            path, _, query = url.partition("?")
            if url and (key := (path, *parse_qs(query))) not in pages:
                pages[key] = self.open(url)
                waiting += pages[key].tree.xpath("//a/@href")
        return [*pages.values()]

    def log_in(self, name, at="/"):
        return self.open(at).press("Log in", username=name, password=PASSWORD)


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
def app(engine, compiled_templates):
    app = create_app(engine)
    app.jinja_env.bytecode_cache = compiled_templates
    return app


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
def open_console(browser):
    """A function that logs in to a console. The test fails if a page writes anything to the browser's console."""
    contexts, complaints = [], []

    def open_at(url, **options):
        contexts.append(browser.new_context(**{"timezone_id": "UTC", **options}))
        page = contexts[-1].new_page()
        page.on("console", lambda message: complaints.append(message.text) if message.type != "verbose" else None)
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.get_by_role("navigation", name="Console")).to_be_visible()
        return page

    yield open_at
    for context in contexts:
        context.close()
    assert complaints == []


@pytest.fixture
def site(app, browser):
    """The address at which `app` is served."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    for context in browser.contexts:
        context.close()  # a page that outlived its server would complain of refused connections
    server.shutdown()
    server.server_close()
