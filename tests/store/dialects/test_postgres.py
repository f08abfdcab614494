from contextlib import closing

import pytest
import sqlalchemy as sa

from kickoff.store.database import Database
from kickoff.store.url import parse_url
from tests.support.databases import sql
from tests.support.web import free_port


@pytest.fixture
def backend():
    return "postgres"


def test_a_url_with_several_hosts_uses_the_one_that_answers(db):
    url = sa.make_url(db)
    hosts = f"127.0.0.1:{free_port()},{url.host}:{url.port or 5432}"
    several = url._replace(host="HOSTS", port=None).render_as_string(False).replace("HOSTS", hosts)
    with closing(Database(several)) as database:
        assert database.write(lambda tx: tx.sql("SELECT current_database()").scalar()) == url.database
        assert f"@127.0.0.1,{url.host}/{url.database}" in database.address


def test_of_several_hosts_a_standby_is_passed_over(blank_db):
    url = sa.make_url(blank_db)
    sql(blank_db, f"ALTER DATABASE {url.database} SET default_transaction_read_only = on")
    with pytest.raises(Exception, match="session is read-only"):
        Database(url.set(host=f"{url.host},{url.host}").render_as_string(False))


@pytest.mark.parametrize(
    ("url", "password", "hosts", "ports"),
    [
        ("postgresql://me:a,b@one:5432,two:5433/jobs?sslmode=require", "a,b", "one,two", "5432,5433"),
        ("postgres://one,two:6432/jobs", None, "one,two", "5432,6432"),
        ("postgresql://me:a,b/c@[::1]:1,[::2]:2/jobs", "a,b/c", "::1,::2", "1,2"),
        ("postgresql://me:a,b/c@one/jobs", "a,b/c", None, None),
    ],
)
def test_hosts_are_read_as_libpq_reads_them(url, password, hosts, ports):
    parsed = parse_url(url)
    assert (parsed.password, parsed.query.get("host"), parsed.query.get("port")) == (password, hosts, ports)


def test_statements_are_prepared_on_a_direct_connection(db):
    with closing(Database(db)) as database, database.reading() as tx:
        counts = [tx.sql("SELECT count(*) FROM pg_prepared_statements WHERE name <> ?", "").scalar() for _ in range(9)]
    assert counts[-1] > 0


def test_a_long_list_of_values_is_planned_each_time(db):
    statement = f"SELECT count(*) FROM pg_prepared_statements WHERE name NOT IN ({','.join('?' * 500)})"
    with closing(Database(db)) as database, database.reading() as tx:
        assert [tx.sql(statement, *map(str, range(500))).scalar() for _ in range(9)] == [0] * 9


def test_a_transaction_reads_what_is_committed_whatever_the_default(blank_db):
    sql(blank_db, f"ALTER DATABASE {sa.make_url(blank_db).database} SET default_transaction_isolation = serializable")
    with closing(Database(blank_db)) as database:
        assert database.write(lambda tx: tx.sql("SHOW transaction_isolation").scalar()) == "read committed"


def test_frequent_statements_do_not_pile_up_on_the_server(db):
    with closing(Database(db)) as database, database.reading() as tx:
        for number in range(450):
            assert [tx.sql(f"SELECT {number} - ?", -n).scalar() for n in range(4)] == [number + n for n in range(4)]
        assert tx.sql("SELECT count(*) FROM pg_prepared_statements").scalar() <= 200
