from kickoff.store import groups
from tests.support.tasks import TASK


def test_pruning_forgets_only_chains_of_which_nothing_is_left(each_timeline):
    engine = each_timeline.engine
    for name in ("one", "two"):
        engine.schedule(name, task=TASK, interval="P1D", group="sales")
    write = engine.core.database.write
    write(lambda tx: groups.add(tx, [(1000, "sales")]))

    last_live, has_found = write(lambda tx: groups.prune(tx, 0, 2))
    assert (last_live > 0, has_found) == (True, False)
    assert write(lambda tx: groups.prune(tx, last_live, 2)) == (0, True)
    assert write(lambda tx: tx.sql("SELECT count(*), max(chain) FROM kickoff_groups").one()) == (2, last_live)
