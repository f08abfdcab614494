"""What the runtime relies on, and every database must give."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from kickoff.model.clock import HOUR, SECOND, Clock
from kickoff.store import claims, history, instances, marks, nodes, schedules
from kickoff.store.history import Record
from kickoff.store.moves import Claimed, Created, Ended, GotMail, Saved, Unblocked
from kickoff.store.nodes import Member
from kickoff.store.schedules import Schedule


def add(database, **columns):
    return database.write(lambda tx: instances.create(tx, [Created("P", 1, "{}", 10)._replace(**columns)]))[0]


def claim(database, node, limit=100, label="a", lane="", now=100):
    return [row.id for row in database.write(lambda tx: claims.claim(tx, Claimed(node, now), label, lane, limit))]


def row(database, id):
    with database.reading() as tx:
        return instances.by_row(tx, [id])[id]


# SQLite has one writer at a time, and no row locks.
on_servers = pytest.mark.parametrize("backend", ["postgres", "mysql"])


def test_a_claim_takes_due_rows_of_its_lane_earliest_first_and_once(database):
    late, early, _future, _asleep = (add(database, wake_at=wake_at) for wake_at in (100, 20, 101, None))
    other_lane = add(database, lane="url")

    assert [claim(database, 1, limit=1), claim(database, 2), claim(database, 3)] == [[early], [late], []]
    assert claim(database, 3, lane="url") == [other_lane]
    assert (row(database, late).owner, row(database, late).claimed_at) == (2, 100)


def test_a_claim_reads_what_is_out_of_the_ordinary(database):
    add(database, crashes=1, has_mail=1, origin="run")
    [claimed] = database.write(lambda tx: claims.claim(tx, Claimed(1, 100), "a", "", 10))
    assert (claimed.crashes, claimed.has_mail, claimed.origin, claimed.claimed_at) == (1, 1, "run", None)


def test_a_pinned_row_goes_only_to_a_node_of_exactly_that_name(database):
    id = add(database, pinned=claims.pin(["web-10", "db%"]))
    for label in ("web-1", "WEB-10", "db1", "%"):
        assert claim(database, 1, label=label) == []
        assert database.write(partial(claims.look_ahead, label=label, lanes=("",)))().wakes == {}
    assert claim(database, 1, label="db%") == [id]


@on_servers
def test_a_claim_skips_rows_that_another_is_taking(database):
    first, second = add(database, wake_at=1), add(database, wake_at=2)
    with database.writing() as tx:
        assert [row.id for row in claims.claim(tx, Claimed(1, 100), "a", "", 1)] == [first]
        assert claim(database, 2) == [second]


def test_racing_nodes_never_share_a_row(database):
    database.write(lambda tx: instances.create(tx, [Created("P", 1, "{}", n % 7) for n in range(200)]))

    def claim_all(node):
        return [id for batch in iter(partial(claim, database, node, 7), []) for id in batch]

    with ThreadPoolExecutor(4) as pool:
        taken = [id for ids in pool.map(claim_all, range(1, 5)) for id in ids]
    assert len(taken) == len({*taken}) == 200


def test_removing_a_node_fences_it(database):
    id = add(database)
    database.write(partial(nodes.join, member=Member(7, "a", None, 1, 0, 0, 0)))
    claim(database, 7)
    assert database.write(lambda tx: [nodes.beat(tx, 7, 1, 100)(), nodes.beat(tx, 7, 1, 100)()]) == [True, True]

    database.write(lambda tx: (nodes.remove(tx, 7), claims.release_all(tx, 7, crashed=True)))

    assert not database.write(lambda tx: nodes.beat(tx, 7, 2, 100)())
    assert database.write(lambda tx: claims.revisions(tx, [id], lock=True)) == {id: (1, 1)}
    assert claim(database, 8, now=500) == [id]
    assert row(database, id).claimed_at == 100, "the next node must be able to take the same first steps"


def test_a_row_is_a_suspect_after_its_second_crash(database):
    id, seen = add(database), []
    for crashed in (True, False, True):
        claim(database, 7)
        database.write(partial(claims.release_all, node=7, crashed=crashed))
        seen.append((row(database, id).crashes, row(database, id).lane))
    assert seen == [(1, ""), (1, ""), (2, claims.SUSPECT)]


@on_servers
def test_a_node_inside_a_transaction_cannot_be_taken_over(database):
    database.write(partial(nodes.join, member=Member(7, "a", None, 1, 0, 0, 0)))
    with database.writing() as tx:
        nodes.beat(tx, 7, 1, 100)()
        assert database.write(partial(nodes.last_turn, node=7, wait=False)) is None
    assert database.write(partial(nodes.last_turn, node=7, wait=False)) == 1


@on_servers
def test_a_deadlock_is_tried_again(database):
    ids, both_hold_one, attempts = [add(database), add(database)], threading.Barrier(2), []

    def lock_both(tx, first, second):
        if database.engine.name == "postgresql":
            tx.sql("SET LOCAL deadlock_timeout = '20ms'")
        attempts.append(first)
        instances.current(tx, first, lock=True)
        if len(attempts) <= 2:
            both_hold_one.wait(30)
        instances.move(tx, instances.current(tx, second, lock=True), GotMail(1))

    with ThreadPoolExecutor(2) as pool:
        [*pool.map(lambda a, b: database.write(partial(lock_both, first=a, second=b)), ids, ids[::-1])]
    assert len(attempts) > 2
    assert [row(database, id).revision for id in ids] == [1, 1]


@on_servers
def test_a_clock_follows_the_servers_and_ignores_steps_of_the_systems(database, monkeypatch):
    clock, real_time = Clock(), time.time_ns
    for hours in (1, 0, 24 * 365):
        monkeypatch.setattr(time, "time_ns", lambda hours=hours: real_time() + hours * HOUR * 1000)
        if hours != 1:
            assert abs(clock.now() - real_time() // 1000) < 60 * SECOND
            assert clock.needs_aligning
        database.write(partial(nodes.align, clock=clock))
        assert abs(clock.now() - real_time() // 1000) < 60 * SECOND


def test_a_move_is_refused_from_a_status_that_it_does_not_lead_from(database):
    waiting = row(database, add(database))
    with pytest.raises(AssertionError, match="waiting cannot be Unblocked"):
        database.write(lambda tx: instances.move(tx, waiting, Unblocked(1)))
    database.write(lambda tx: instances.move(tx, waiting, Ended()))
    assert database.write(lambda tx: instances.current(tx, waiting.id)) is None


def test_ids_are_never_reused(database):
    last = add(database)
    database.write(lambda tx: instances.delete(tx, [last]))
    database.close()
    assert add(database) > last


def test_names_are_compared_exactly(database):
    names = ["Report", "report", "réport", "re\N{COMBINING ACUTE ACCENT}port", "ß", "ss", "🚀", "🎉", "𠮷" * 190, "?%s"]
    ids = {name: id for id, name in enumerate(names, 1)}
    database.write(lambda tx: schedules.create(tx, [Schedule(id, name, "", "P", 1, 0) for name, id in ids.items()]))
    with database.reading() as tx:
        assert [{it: row.id for it, row in schedules.named(tx, [name]).items()} for name in names] == [
            {name: id} for name, id in ids.items()
        ]


@pytest.mark.parametrize("count", [1, 2])
def test_large_and_awkward_states_come_back_as_they_were(database, count):
    state = "🚀 %s ? '\\\"{},NULL" + ('\\"' * 3_999_000 if count == 1 else "")
    ids = [add(database) for _ in range(count)]
    records = [Record(id, 2**40, 1, "completed", 2**62, None, 0, None, detail=state) for id in ids]
    database.write(lambda tx: instances.save_all(tx, [(id, Saved(state, None, "", 0, None, 0, 0)) for id in ids]))
    database.write(lambda tx: history.append(tx, records))

    with database.reading() as tx:
        assert all(instances.current(tx, id).state == state for id in ids)
        assert all(history.of_instance(tx, record.chain, 2**40) == record for record in records)


def test_a_failed_transaction_leaves_nothing(database):
    def fail(tx):
        instances.create(tx, [Created("P", 1, "{}", 10)])
        raise KeyError

    with pytest.raises(KeyError):
        database.write(fail)
    assert database.write(lambda tx: instances.where(tx, "1 = 1")) == []


def test_a_mark_is_set_once_and_goes_with_its_instance(database):
    head = add(database)
    run = add(database, run_of=head, generation=2)

    def mark(generation, token):
        return database.write(lambda tx: marks.set_once(tx, (head, generation), "1.1", token))

    assert [mark(1, 5), mark(1, 5), mark(1, 6), mark(2, 6)] == [True, True, False, True]
    assert database.write(partial(marks.prune, limit=10)) == 0
    database.write(lambda tx: instances.delete(tx, [run]))
    assert database.write(partial(marks.prune, limit=10)) == 1
    assert [mark(1, 6), mark(2, 7)] == [False, False]
