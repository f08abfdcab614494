import pytest

from tests.support.databases import sql


@pytest.fixture
def services(engine, tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db"
    sql(url, "CREATE TABLE stock (name text)")
    engine.data_services.save_source("shop", {"url": url, "maxConnections": 3, "isolation": "serializable"})
    engine.data_services.save_operation("Stock", "list", {"source": "shop", "sql": "select name from stock"})
    return engine.data_services


def test_adding_never_replaces_what_has_the_name(admin, services):
    before = services.sources(), services.list()
    source = admin.open("/data/source").press("Save", name="shop", url="sqlite:///other.db")
    operation = admin.open("/data/operation?service=Stock").press("Save", name="list", sql="select 1")
    for page in (source, operation):
        assert page.text("//*[@id='about-name']/p").endswith("already")
    assert (services.sources(), services.list()) == before


def test_saving_an_untouched_source_changes_nothing(admin, engine, services):
    services.save_source("main", {"url": "mysql://127.0.0.1:9/a", "user": "me", "password": "${env:MAIN_PASSWORD}"})
    for name in ("shop", "main"):
        assert f"Saved {name}." in admin.open(f"/data/source/{name}").press("Save").text()
        assert engine.definitions.get("dataSource", name).version == 1


def test_editing_a_url_keeps_the_password_or_asks_for_it(admin, services, monkeypatch):
    monkeypatch.setenv("KICKOFF_SECRET_KEY", "a key")
    services.save_source("main", {"url": "mysql://127.0.0.1:9/a", "user": "me", "password": "t0p-s3cret"})

    def save(**fields):
        page = admin.open("/data/source/main").press("Save", **fields)
        return page.text(), services.sources()[0].url, services.sources()[0].password

    edited = "jdbc:mysql://127.0.0.1:10/b?useSSL=true"
    assert save(url=edited, user="you")[1:] == (edited, "encrypted")
    for elsewhere in ("mysql://127.0.0.2:9/a", "mysql://127.0.0.1:9/a?host=127.0.0.2"):
        text, url, password = save(url=elsewhere)
        assert ("type it again" in text, url, password) == (True, edited, "encrypted")
    assert save(url=elsewhere, noPassword="true")[1:] == (elsewhere, "none")


def test_an_operation_is_edited_tried_and_removed(admin, services):
    admin.open("/data/operation/Stock/list").press("Save", sql="select nome from stock")
    assert "no such column: nome" in admin.open("/data/services/Stock/list/try").press("Run it").text(
        "//*[@role='alert']"
    )
    assert "still uses 'shop'" in admin.open("/data/source/shop").press("Remove").text()
    admin.open("/data/operation/Stock/list").press("Remove")
    admin.open("/data/source/shop").press("Remove")
    assert (services.sources(), services.list()) == ([], [])


@pytest.mark.parametrize("setting", [{"timeout": "PT5S"}, {"resource": "GET stock"}])
def test_an_edit_that_would_lose_a_setting_is_refused(admin, services, setting):
    before = services.save_operation("Stock", "list", {"source": "shop", "sql": "select 1", **setting})
    page = admin.open("/data/operation/Stock/list").press("Save", sql="select 2")
    assert "has settings that this form would lose" in page.text("//*[@role='alert']")
    assert services.get("Stock") == before
