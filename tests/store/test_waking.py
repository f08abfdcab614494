import gc
import multiprocessing
import sys
import threading
import time
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

from kickoff.store.channels import LocalChannel
from kickoff.store.database import Database
from kickoff.store.waking import WORK, Waking
from tests.support.pgbouncer import pgbouncer
from tests.support.proxy import Proxy
from tests.support.web import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, processes on one machine poll")


class Recorder:
    def __init__(self):
        self.sent = []
        self.send = self.sent.append

    def listen(self, hear, stopped):
        self.hear = hear


@contextmanager
def listening(url, key=WORK):
    """An event that is set at each ring, once PostgreSQL's listener has said that it may have missed some."""
    rung = threading.Event()
    with closing(Database(url)) as database, database.waking.listening(key, rung.set):
        rung.wait(1 if url.startswith("postgres") else 0)
        rung.clear()
        yield rung


def ring(url, *keys):
    with closing(Database(url)) as database:
        database.write(lambda tx: tx.ring(*keys))


@pytest.fixture
def machines_apart(monkeypatch):
    monkeypatch.setattr(LocalChannel, "send", lambda *_: None)


def test_a_commit_in_another_process_wakes_every_listener(db):
    with listening(db) as first, listening(db) as second:
        writer = multiprocessing.get_context("fork").Process(target=ring, args=[db, "other", WORK])
        writer.start()
        assert (first.wait(30), second.wait(30)) == (True, True)
        writer.join()


def test_only_a_commit_rings_and_only_its_keys(database):
    woken = []
    with database.waking.listening("a", lambda: woken.append(threading.current_thread())):
        with pytest.raises(ZeroDivisionError):
            database.write(lambda tx: (tx.ring("a"), 1 / 0))
        database.write(lambda tx: tx.ring("b"))
        assert threading.current_thread() not in woken
        database.write_alone(lambda tx: tx.ring("a"))
        assert woken.count(threading.current_thread()) == 1


@pytest.mark.parametrize("backend", ["postgres"])
def test_notify_reaches_other_machines_also_after_the_connection_was_cut(db, machines_apart, monkeypatch):
    monkeypatch.setattr("kickoff.store.channels._RETRY", 0.01)
    with Proxy(db) as proxy, listening(proxy.url) as rung:
        proxy.hang_up()
        assert rung.wait(30), "it may have missed something"
        rung.clear()
        ring(db, WORK)
        assert rung.wait(30)


@pytest.mark.parametrize("backend", ["postgres"])
def test_notify_passes_a_pooler_if_the_url_says_where_to_listen(db, machines_apart):
    direct = sa.make_url(db)
    with (
        pgbouncer(db, sessions=1) as url,
        listening(f"{url}?listen_host={direct.host}&listen_port={direct.port or 5432}") as rung,
    ):
        ring(url, WORK)
        assert rung.wait(30)


def test_a_flood_of_rings_is_a_few_messages_and_the_last_key_is_among_them():
    waking, other, woken = Waking(sent := Recorder(), None), Waking(heard := Recorder(), None), []
    began = time.monotonic()
    for _ in range(20_000):
        waking.ring([WORK])
    waking.ring(["last"])
    waking.close()
    assert len(sent.sent) <= 2 + (time.monotonic() - began) * 1000

    with other.listening("last", lambda: woken.append(True)):
        for message in [*sent.sent, *sent.sent, "not ours"]:
            heard.hear(message)
    assert woken == [True]


def test_a_wait_ends_at_the_ring_and_without_one_at_a_poll_or_the_deadline(monkeypatch):
    waking = Waking(Recorder(), None)
    assert waking.wait_for("a", iter([None, None, 0]).__next__, time.monotonic() + 30) == 0
    assert waking.wait_for("a", lambda: None, time.monotonic() + 0.01) is None

    def look():
        waking.ring(["a"])
        return next(answers)

    answers = iter([None, "found"])
    monkeypatch.setattr("kickoff.store.waking._FIRST_POLL", 3600)
    assert waking.wait_for("a", look, time.monotonic() + 3600) == "found"


def test_a_database_that_is_forgotten_stops_listening(db):
    before = set(threading.enumerate())
    with Database(db).waking.listening(WORK, lambda: None):
        listeners = set(threading.enumerate()) - before
    gc.collect()
    assert listeners
    eventually(lambda: not any(thread.is_alive() for thread in listeners))
