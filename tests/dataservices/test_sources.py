"""URLs, passwords, and services that are made in the console."""

import secrets
import sqlite3
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import sqlalchemy as sa

from kickoff import Engine
from kickoff.dataservices.database_url import parse_address, split_password
from kickoff.management.data_services import OperationFailed
from kickoff.model.context import Context
from kickoff.model.errors import Conflict, InvalidInput, NotFound, StoreError
from tests.chaos.servers import MariaDB
from tests.support.databases import connect, server_url, sql
from tests.support.history import story
from tests.support.needs import program
from tests.support.tls import certify

PASSWORD = "t0p-s3cret"


@pytest.mark.parametrize(
    ("url", "bare", "password"),
    [
        ("mysql://u:p%40ss@h:3306/d", "mysql://u@h:3306/d", "p@ss"),
        ("mysql://u:p@s/s:?x@h/d", "mysql://u@h/d", "p@s/s:?x"),
        ("mysql://u:1234@h/d?x=a@b", "mysql://u@h/d?x=a@b", "1234"),
        ("jdbc:mysql://h:3306/d?user=a@b&password=p@ss&x=1", "jdbc:mysql://h:3306/d?user=a@b&x=1", "p@ss"),
        ("postgresql://${env:U}:${env:P}@${env:H}/d", "postgresql://${env:U}@${env:H}/d", "${env:P}"),
        ("jdbc:mysql://h/d?keyStorePassword=x", "jdbc:mysql://h/d?keyStorePassword=***", None),
        ("postgresql://u@h:5432/d", "postgresql://u@h:5432/d", None),
        ("sqlite:///a:b@c.db", "sqlite:///a:b@c.db", None),
    ],
)
def test_the_password_is_taken_out_of_a_url(url, bare, password):
    assert split_password(url) == (bare, password)


def test_jdbc_urls():
    assert parse_address("jdbc:sqlite:/var/a.db") == ("sqlite", "////var/a.db", [])
    assert parse_address("jdbc:mariadb://h/d?autoReconnect=true&odd=1") == ("mysql", "//h/d", ["odd"])
    assert parse_address("jdbc:postgresql://h/d?sslmode=require&ssl=true").location == "//h/d?sslmode=require"


@pytest.fixture
def login(mariadb):
    """A URL with no credentials, and a user whose password is `PASSWORD`."""
    url, name = sa.make_url(mariadb), f"kickoff_{secrets.token_hex(4)}"
    for host in ("localhost", "%"):
        sql(mariadb, f"grant all on {url.database}.* to {name}@'{host}' identified by '{PASSWORD}'")
    yield f"jdbc:mysql://{url.host}:{url.port or 3306}/{url.database}", name
    sql(mariadb, f"drop user {name}@'localhost', {name}@'%'")


def stored(db):
    return str(sql(db, "select * from kickoff_definitions"))


@pytest.mark.parametrize("name", ["S.yaml", "S.dbs"])
def test_a_literal_password_stays_in_its_file(deploy, login, sqlite_db, tmp_path, name):
    url, user = login
    text = f"dataServices: {{S: {{url: '{url}?user={user}&password={PASSWORD}', operations: {{get: select 1 as n}}}}}}"
    if name == "S.dbs":
        text = f"""<data name="S"><config><property name="url">{url}</property>
          <property name="username">{user}</property><property name="password">{PASSWORD}</property></config>
          <query id="q"><sql>select 1 as n</sql></query>
          <operation name="get"><call-query href="q"/></operation></data>"""
    services = deploy(text=text, name=name)
    assert services.call("S.get") == {"rows": [{"n": 1}]}
    assert PASSWORD not in stored(sqlite_db) + services.get("S").model_dump_json()
    services.close()
    (tmp_path / name).unlink()
    with pytest.raises(OperationFailed, match=f"its password is in .*{name}"):
        services.call("S.get")


def test_a_service_made_in_the_console(deploy, login, sqlite_db, monkeypatch):
    services = deploy("sqlite://", get="select 1")
    fields = {"url": login[0], "user": login[1]}
    assert "Access denied" in services.test_source({**fields, "password": "wrong"}).message
    monkeypatch.setenv("KICKOFF_SECRET_KEY", "one key")
    assert services.save_source("main", {**fields, "password": PASSWORD}).password == "encrypted"
    services.save_source("main", {**fields, "maxConnections": 2})
    assert services.test_source(name="main").ok
    assert services.test_source({**fields, "url": f"{login[0]}?connect_timeout=5"}, name="main").ok
    services.save_operation("New", "get", {"sql": "select :n as n", "source": "main"})
    assert services.call("New.get", {"n": 2}) == {"rows": [{"n": 2}]}
    assert PASSWORD not in stored(sqlite_db)
    monkeypatch.setenv("KICKOFF_SECRET_KEY", "another key")
    assert "a key that this node lacks" in services.test_source(name="main").message

    with pytest.raises(Conflict, match="comes from the file"):
        services.save_operation("S", "get", {"sql": "select 2", "source": "main"})
    with pytest.raises(InvalidInput, match="source: there is no data source 'mian'"):
        services.save_operation("New", "other", {"sql": "select 2", "source": "mian"})
    with pytest.raises(Conflict, match="still uses"):
        services.remove_source("main")
    services.remove_operation("New", "get")
    services.remove_source("main")
    assert ([service.name for service in services.list()], services.sources()) == (["S"], [])
    with pytest.raises(NotFound):
        services.call("New.get")


def test_the_key_file_is_private(deploy, login, sqlite_db, monkeypatch):
    monkeypatch.delenv("KICKOFF_SECRET_KEY", raising=False)
    services = deploy("sqlite://", get="select 1")
    services.save_source("main", {"url": login[0], "user": login[1], "password": PASSWORD})
    assert services.test_source(name="main").ok
    assert Path(sa.make_url(sqlite_db).database).with_suffix(".key").stat().st_mode & 0o777 == 0o600


def test_a_mistyped_sqlite_file_is_not_created(deploy, tmp_path):
    with pytest.raises(OperationFailed, match="there is no file"):
        deploy(f"sqlite:///{tmp_path}/typo.db", get="select 1").call("S.get")
    assert not (tmp_path / "typo.db").exists()


def test_a_mysql_password_may_hold_any_character(deploy, login, mariadb):
    url, user = login
    for host in ("localhost", "%"):
        sql(mariadb, f"alter user {user}@'{host}' identified by 'grüß€'")
    url = url.replace("jdbc:mysql://", f"mysql://{user}:grüß€@")
    assert deploy(url, get="select 1 as n").call("S.get") == {"rows": [{"n": 1}]}
    Engine(url).close()


def test_a_run_waits_while_its_user_has_too_many_connections(deploy, login, mariadb, timeline, monkeypatch):
    url, user = login
    sql(mariadb, f"alter user {user}@'localhost', {user}@'%' with max_user_connections 1")
    url = url.replace("jdbc:mysql://", f"mysql://{user}:{PASSWORD}@")
    deploy(url, get="select 1")
    with ExitStack() as other:
        other.enter_context(connect(url))
        monkeypatch.setattr(Context, "sleep", lambda *_: other.close())
        timeline.engine.schedule("job", operation="S.get")
        timeline.settle()
    assert story(timeline.engine, "job") == ["08:55:00 completed"]


def test_postgres_gives_text_from_a_database_with_no_encoding(deploy):
    server, name = server_url("postgres"), f"kickoff_test_{secrets.token_hex(6)}"
    sql(server, f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'")
    try:
        url = sa.make_url(server).set(database=name).render_as_string(False)
        assert deploy(url, get="select 'grüß' as t").call("S.get") == {"rows": [{"t": "grüß"}]}
    finally:
        sql(server, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
def test_a_write_leaves_a_connection_that_has_become_read_only(deploy, target, timeline):
    sql(target, "create table t (n integer)")
    deploy(target, add="insert into t values (1)")
    demotion = "SET SESSION TRANSACTION READ ONLY" if "mysql" in target else "SET default_transaction_read_only = on"
    pending = [demotion]

    def demote(connection, *_):
        if pending and not isinstance(connection, sqlite3.Connection):
            connection.cursor().execute(pending.pop())

    sa.event.listen(sa.Pool, "checkout", demote)
    try:
        timeline.engine.schedule("job", operation="S.add")
        timeline.settle()
    finally:
        sa.event.remove(sa.Pool, "checkout", demote)
    assert (story(timeline.engine, "job"), sql(target, "select n from t")) == (["08:55:00 completed"], [(1,)])
    assert not pending


class SecureMariaDB(MariaDB):
    def command(self):
        return [*super().command(), f"--ssl-cert={self.folder.parent}/server.pem"]


@pytest.fixture(scope="module")
def secure():
    """The port of a private server whose certificate names only 127.0.0.1, and that certificate's file."""
    program("mariadb-install-db")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)  # the server may run as another user
        certify(folder / "server.pem")
        with SecureMariaDB(folder / "server") as server:
            yield server.port, folder / "server.pem"


@pytest.mark.parametrize(
    ("url", "is_trusted"),
    [
        ("jdbc:mysql://{at}/mysql?user=root&sslMode=VERIFY_IDENTITY", True),
        ("jdbc:mysql://{at}/mysql?user=root&sslMode=VERIFY_IDENTITY&useSSL=true", True),
        ("mysql://root@{at}/mysql?ssl_ca={pem}&ssl_disabled=false", False),
        ("mysql://root@{at}/mysql?ssl_ca={pem}&ssl_verify_identity=true", False),
        ("mysql://root@{at}/mysql?ssl_ca={pem}&ssl_verify_cert=true&ssl_verify_identity=true", False),
    ],
)
def test_mysql_checks_the_servers_name(timeline, secure, monkeypatch, url, is_trusted):
    port, pem = secure
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    test = timeline.engine.data_services.test_source
    assert test({"url": url.format(at=f"127.0.0.1:{port}", pem=pem)}).ok
    assert "Hostname mismatch" in test({"url": url.format(at=f"localhost:{port}", pem=pem)}).message


def test_the_store_checks_the_servers_name_too(secure):
    port, pem = secure
    with pytest.raises(StoreError, match="Hostname mismatch"):
        Engine(f"mysql://root@localhost:{port}/mysql?ssl_ca={pem}&ssl_disabled=false")


def test_mysql_refuses_an_unknown_certificate_only_if_asked_to(timeline, secure):
    url, test = f"mysql://root@127.0.0.1:{secure[0]}/mysql", timeline.engine.data_services.test_source
    for option in ("ssl_verify_cert", "ssl_verify_identity"):
        assert "certificate verify failed" in test({"url": f"{url}?{option}=true"}).message
        assert test({"url": f"{url}?{option}=false"}).ok
