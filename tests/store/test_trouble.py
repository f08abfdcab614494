"""A database that cannot be used gets a clear message, and loses nothing."""

import secrets
import traceback

import pytest
import sqlalchemy as sa

from kickoff import Engine
from kickoff.model.errors import InvalidInput, StoreError
from tests.support.databases import server_url, sql
from tests.support.history import story
from tests.support.tasks import TASK
from tests.support.web import free_port


@pytest.fixture
def file(tmp_path):
    with Engine(f"sqlite:///{tmp_path}/kickoff.db") as engine:
        engine.schedule("job", interval="PT1H")
    return tmp_path / "kickoff.db"


def make_read_only(engine, backend):
    engine.core.database.waking.close()  # a ring that is still on its way would have a connection of its own
    with engine.core.database.reading() as tx:
        tx.sql("SET SESSION TRANSACTION READ ONLY" if backend == "mysql" else "SET default_transaction_read_only = on")


def refusal(url):
    """All that a user could come to see of why `url` cannot be opened."""
    with pytest.raises((StoreError, InvalidInput)) as caught:
        Engine(url)
    return "".join(traceback.format_exception(caught.value))


def test_a_full_disk_delays_results_and_repeats_no_run(timeline, calls, caplog):
    def fill_the_disk(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")  # that is, no more pages than it has

    database = timeline.engine.core.database
    timeline.engine.schedule("job", interval="PT1H", task=TASK, input={"text": "x" * 100_000})
    sql(database.address, "VACUUM")
    sa.event.listen(database.engine, "checkout", fill_the_disk)
    timeline.settle(until=lambda: timeline.node.trouble)
    timeline.settle(until=lambda: True)

    assert timeline.node.trouble == f"cannot use the database {database.address}: database or disk is full"
    with pytest.raises(StoreError, match="disk is full"):
        timeline.engine.schedule("other", task=TASK, input={"text": "x" * 100_000})

    sa.event.remove(database.engine, "checkout", fill_the_disk)
    database.close()
    timeline.settle()
    assert (story(timeline.engine, "job"), len(calls)) == (["08:55:00 completed"], 1)
    assert [record.message.split(":")[0] for record in caplog.records] == [
        "Scheduling waits for the database",
        "The database answers again",
    ]


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
def test_a_node_leaves_connections_that_have_become_read_only(each_timeline, backend):
    each_timeline.engine.schedule("job", interval="PT1H", task=TASK)
    make_read_only(each_timeline.engine, backend)
    each_timeline.node.turn()
    assert "read" in each_timeline.node.trouble.lower()
    each_timeline.node.turn()
    assert each_timeline.node.trouble is None
    each_timeline.settle()
    assert story(each_timeline.engine, "job") == ["08:55:00 completed"]


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
def test_a_new_schedule_is_refused_on_a_read_only_connection_and_then_gets_another(db, backend):
    with Engine(db) as engine:
        engine.schedule("first", manual=True)
        make_read_only(engine, backend)
        with pytest.raises(StoreError, match=r"(?i)read.only"):
            engine.schedule("job", manual=True)
        assert engine.put_schedule("job", {"manual": True})[0] == "created"


def test_a_read_only_file_can_be_read_and_says_why_it_cannot_be_written(file):
    # Permissions do not bind root. This byte of the header makes SQLite treat the file as read-only for anyone.
    content = file.read_bytes()
    file.write_bytes(content := content[:18] + b"\3" + content[19:])
    with Engine(f"sqlite:///{file}") as engine:
        assert engine.get_schedule("job").status == "waiting"
        with pytest.raises(StoreError, match=r"kickoff\.db: attempt to write a readonly database"):
            engine.abort("job")
    assert file.read_bytes() == content


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"schedules: {}\n" * 100, "file is not a database"),
        (lambda content: content[: len(content) // 2], "database disk image is malformed"),
    ],
)
def test_a_damaged_file_is_named_and_left_as_it_is(file, damage, cause):
    file.write_bytes(content := damage(file.read_bytes()))
    assert f"cannot use the database sqlite:///{file}: {cause}" in refusal(f"sqlite:///{file}")
    assert file.read_bytes() == content


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
def test_a_refused_login_names_the_user_and_never_the_password(backend):
    password = secrets.token_hex(8)
    url = sa.make_url(server_url(backend)).set(username="kickoff_stranger", password=password)
    for variant in (url, url.set(password=None, query={"password": password}), url.set(port=free_port())):
        shown = refusal(variant.render_as_string(hide_password=False))
        assert "cannot use the database" in shown
        assert "kickoff_stranger" in shown
        assert password not in shown


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://me:top@s3cret@127.0.0.1/jobs", "write an @ in the password as %40"),
        ("postgresql://me:top@x/s3cret@127.0.0.1/jobs", "write an @ in the password as %40"),
        ("mysql://me:s3cret@127.0.0.1", "should end with the name of a database"),
        ("mysql://me:s3cret/jobs", "should be a URL like"),
        ("oracle://me:s3cret@127.0.0.1/jobs", "should be a URL like"),
        ("sqlite://kickoff.db", "needs three slashes"),
        ("sqlite:///kickoff.db?timeout=soon", "one of the options timeout: "),
        ("mysql://me:s3cret@127.0.0.1/jobs?connect_timeout=soon", "one of the options connect_timeout: "),
        ("mysql://me:s3cret@127.0.0.1/jobs?useSSL=false", "unexpected keyword argument 'useSSL'"),
        ("mysql://me:s3cret@127.0.0.1/jobs?ssl_ca=missing.pem", "No such file"),
        ("sqlite://", "a database in memory would lose every schedule"),
    ],
)
def test_a_mistyped_url_is_explained_without_its_password(url, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = refusal(url)
    assert cause in shown
    assert "s3cret" not in shown


@pytest.mark.parametrize("option", ["sslmode=require", "ssl=true", "ssl_verify_identity=true"])
def test_a_tls_option_that_mysqls_driver_would_misread_is_refused(migrated, option):
    assert "give ssl_ca=FILE" in refusal(f"{migrated('mysql')}?{option}")


def test_postgres_must_be_able_to_store_any_text():
    server, name = server_url("postgres"), f"kickoff_test_{secrets.token_hex(6)}"
    sql(server, f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
    try:
        assert "encoding is LATIN1" in refusal(sa.make_url(server).set(database=name).render_as_string(False))
    finally:
        sql(server, f"DROP DATABASE {name} WITH (FORCE)")
