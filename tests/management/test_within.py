"""Requests in a transaction of the caller's."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import django
import pytest
import sqlalchemy as sa
from django.conf import settings
from django.db import connections, transaction
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from kickoff import InvalidInput, NotFound, task
from tests.support.shop import ORDER, fulfil, note
from tests.support.web import eventually


class RolledBack(Exception):
    pass


@pytest.fixture
def host(db):
    """The application's own engine."""
    engine = sa.create_engine(_url(db))
    yield engine
    engine.dispose()


def _url(db, sqlite="sqlite"):
    url = sa.make_url(db)
    drivers = {"sqlite": sqlite, "postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql"}
    return url.set(drivername=drivers[url.get_backend_name()])


@contextmanager
def _session(host):
    with Session(host) as session, session.begin():
        yield session


@contextmanager
def _django(host):
    if not settings.configured:
        settings.configure()
        django.setup()
    if host.name == "mysql":
        pytest.importorskip("pymysql").install_as_MySQLdb()
    url, backend = host.url, host.name.replace("sqlite", "sqlite3")
    own = {"ENGINE": f"django.db.backends.{backend}", "NAME": url.database, "USER": url.username or ""}
    own |= {"HOST": url.host or "", "PORT": url.port or "", "PASSWORD": url.password or ""}
    connections.settings["within"] = connections.configure_settings({"default": own})["default"]
    try:
        with transaction.atomic(using="within"):
            yield connections["within"]
    finally:
        connections["within"].close()
        del connections["within"], connections.settings["within"]


@pytest.fixture(params=[_session, sa.Engine.begin, _django], ids=["session", "connection", "django"])
def begin(request, host):
    return lambda: request.param(host)


def ask_for_everything(within):
    handle = within.enqueue(task(note).using(key="one"), "job")
    assert within.enqueue(task(note).using(key="one"), "job") == handle
    within.enqueue_many(note, ["a", "b"])
    within.start("Waiter", name="named")
    within.schedule("new", interval="P1D", start_date="2030-01-01")
    within.schedule("old", interval="PT2H", start_date="2030-01-01")
    within.messages.send("Waiter", "go", "100% ?")
    return handle


def test_all_is_committed_or_rolled_back_with_it(each_timeline, begin):
    timeline, engine = each_timeline, each_timeline.engine
    engine.define("Waiter", {"receive": "go", "output": "said"})
    engine.schedule("old", interval="PT1H", start_date="2030-01-01")
    with suppress(RolledBack), begin() as ongoing:
        lost = ask_for_everything(engine.within(ongoing))
        with pytest.raises(NotFound, match="not committed yet"):
            lost.result()
        raise RolledBack
    timeline.do_chores()
    assert [it.name for it in engine.instances().items] == ["old"]
    assert engine.get_schedule("old").fields["interval"] == "PT1H"
    other = engine.enqueue(note, "another, which on SQLite gets the same id")
    with pytest.raises(NotFound, match="rolled back"):
        lost.abort()

    with begin() as ongoing:
        handle = ask_for_everything(engine.within(ongoing))
    eventually(lambda: timeline.settle() or engine.handle("named").status == "completed")
    assert (handle.result(), engine.handle("named").result(), other.status) == ("job", "100% ?", "completed")
    assert {it.name: it.fields["interval"] for it in engine.schedules().items} == {"new": "P1D", "old": "PT2H"}
    assert len(engine.instances(process="tests.support.shop:note", status="completed").items) == 4


@pytest.mark.parametrize("link", [{"pool": "vendor"}, {"after": ["first"]}, {"calendar": "office"}, {"dueBy": "PT1H"}])
def test_a_schedule_with_links_is_stored_by_schedule_and_refused_by_start(each_timeline, host, link):
    engine, daily = each_timeline.engine, {"interval": "P1D", "startDate": "2030-01-01"}
    engine.pool("vendor", concurrency=1)
    engine.calendar("office", weekend=["SUN"])
    engine.schedule("ended", **daily)
    with host.begin() as ongoing:
        engine.within(ongoing).start("TimerKickoff", daily, name="first")
    engine.edit("ended", **link)
    engine.abort("ended")
    with _session(host) as ongoing:
        for name, fields in (("second", daily | link), ("ended", daily)):
            with pytest.raises(InvalidInput, match=r"use within\(\).schedule"):
                engine.within(ongoing).start("TimerKickoff", fields, name=name)
        engine.within(ongoing).schedule("second", **daily, **link)
    assert engine.get_schedule("second").fields.items() >= link.items()


def test_a_node_does_not_wait_for_an_open_transaction(each_timeline, host, backend):
    if backend == "sqlite":
        pytest.skip("SQLite has one writer")
    timeline, engine = each_timeline, each_timeline.engine
    engine.define("Waiter", {"receive": "go", "output": "said"})
    engine.schedule("old", interval="PT1M", task=note, input={"what": "tick"})
    waiter = engine.start("Waiter")
    timeline.settle()
    with _session(host) as session:
        ask_for_everything(engine.within(session))
        engine.messages.send("Waiter", "go", "first")
        timeline.advance("PT1M")
        assert (engine.handle(waiter.id).result(timeout=0), len(timeline.history("old"))) == ("first", 2)


def test_racing_transactions_with_one_key_leave_one_job(each_timeline, host):
    def enqueue(_):
        with _session(host) as session:
            session.execute(sa.text("SELECT count(*) FROM kickoff_instances"))  # on MySQL this fixes what it sees
            handle = each_timeline.engine.within(session).enqueue(fulfil.using(key="order-7"), ORDER)
            assert session.execute(sa.text("SELECT 1")).scalar() == 1
        return handle

    with ThreadPoolExecutor(10) as threads:
        assert len({*threads.map(enqueue, range(40))}) == len(each_timeline.engine.instances().items) == 1


def test_an_async_session_is_awaited(each_timeline, db, backend):
    if backend == "mysql":
        pytest.skip("no async driver for MySQL is installed")

    async def enqueue():
        host = create_async_engine(_url(db, sqlite="sqlite+aiosqlite"))
        async with AsyncSession(host) as session:
            await each_timeline.engine.within(session).enqueue(note, "lost")
            await session.rollback()
        async with host.begin() as connection:
            handle = await each_timeline.engine.within(connection).enqueue(note, "kept")
        await host.dispose()
        return handle

    handle = asyncio.run(enqueue())
    each_timeline.settle()
    assert [item.output for item in each_timeline.history()] == [handle.result()] == ["kept"]


def test_a_connection_to_another_database_is_refused(each_timeline, blank_db):
    other = sa.create_engine(_url(blank_db))
    with other.begin() as connection:
        with pytest.raises(InvalidInput, match="needs a connection to"):
            each_timeline.engine.within(connection).enqueue(note, "x")
        assert connection.execute(sa.text("SELECT 1")).scalar() == 1
    other.dispose()
    with pytest.raises(InvalidInput, match="not Engine"):
        each_timeline.engine.within(other)
    assert each_timeline.engine.instances().items == []
