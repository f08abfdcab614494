from kickoff.store import groups
from tests.support.tasks import TASK


def test_pruning_forgets_only_chains_of_which_nothing_is_left(each_timeline):
    engine = each_timeline.engine
    made = [engine.schedule(name, task=TASK, interval="P1D", group="sales") for name in ("one", "two")]
    live, write = [int(it.instance.partition(".")[0]) for it in made], engine.core.database.write
    write(lambda tx: groups.add(tx, [(live[-1] + 1, "sales")]))

    assert write(lambda tx: groups.prune(tx, 0, 2)) == (live[-1], False)
    assert write(lambda tx: groups.prune(tx, live[-1], 2)) == (0, True)
    assert write(lambda tx: tx.sql("SELECT chain FROM kickoff_groups ORDER BY chain").scalars()) == live
