"""Two `kickoff serve` processes on PostgreSQL, behind nginx with TLS and a path prefix."""

from contextlib import ExitStack

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from tests.support.browser import fill, follow, press
from tests.support.databases import new_database, sql
from tests.support.nginx import nginx, settings_behind
from tests.support.server import Server
from tests.support.web import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def deployed(open_console, tmp_path):
    """A page that is logged in, and the nodes, which take its requests in turn."""
    port = free_port()
    env = settings_behind(port)
    with ExitStack() as cleanup:
        db = cleanup.enter_context(new_database("postgres", tmp_path))
        servers = [cleanup.enter_context(Server(db, tmp_path, "--node", name, env=env)) for name in ("east", "west")]
        cleanup.enter_context(nginx(tmp_path, port, [server.port for server in servers]))
        page = open_console(f"{env['KICKOFF_PUBLIC_URL']}/")
        yield page, servers
        page.close()


def test_a_postgres_source_is_added_scheduled_and_run(deployed, tmp_path):
    page, _ = deployed
    cookies = [cookie for cookie in page.context.cookies() if cookie["name"] != "kickoff_zone"]
    assert {(it["secure"], it["httpOnly"], it["path"]) for it in cookies} == {(True, True, "/kickoff")}
    with new_database("postgres", tmp_path) as url:
        sql(url, "CREATE TABLE visits (n integer)")
        source = sa.make_url(url)
        follow(page, "Data services")
        follow(page, "Add a data source")
        address = f"postgresql://{source.host}:{source.port or 5432}/{source.database}"
        fill(page, name="shop", url=address, user=source.username, password=source.password or "unchecked")
        press(page, "Test the connection")
        expect(page.locator("#preview .ok")).to_contain_text("PostgreSQL")
        press(page, "Save")
        follow(page, "Add an operation")
        fill(page, service="Shop", name="visit", sql="insert into visits values (1)")
        press(page, "Save")
        follow(page, "Schedule")
        page.get_by_text("Repeats and end").click()
        fill(page, name="visiting", interval="1s", count="2")
        press(page, "Start")
        expect(page.locator("h1")).to_have_text("visiting finished")
        assert page.url.endswith("/kickoff/schedules/visiting")
        assert sql(url, "SELECT n FROM visits") == [(1,), (1,)]
    press(page, "Log out")
    expect(page.get_by_label("Username")).to_be_visible()


def test_a_node_that_is_killed_needs_attention_until_it_is_dismissed(deployed):
    page, (east, _) = deployed
    follow(page, "Nodes")
    expect(page.locator("#nodes .badge")).to_have_text(["live", "live"])
    east.kill()
    expect(page.locator("#nodes .badge")).to_have_text(["dead", "live"])
    follow(page, "Home")
    expect(page.locator("#attention")).to_contain_text("dead node")
    follow(page, "east")
    press(page, "Dismiss")
    follow(page, "Home")
    expect(page.locator("#attention")).to_contain_text("all is well")


def test_a_process_that_ends_at_once_has_its_page(deployed):
    page, (east, _) = deployed
    east.api("PUT", "/processes/Blink", {"empty": None}).raise_for_status()
    start = f"{page.url}start/Blink"
    token = {"csrf_token": page.locator("[name=csrf_token]").first.input_value()}
    answers = [page.request.post(start, form=token, headers={"Referer": start}) for _ in range(100)]
    assert {(answer.status, answer.url.split("/")[-2]) for answer in answers} == {(200, "instances")}
