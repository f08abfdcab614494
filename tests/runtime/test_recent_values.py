from kickoff.interpreter.packing import NOTHING, Stored
from kickoff.runtime.node.recent_values import RecentValues
from kickoff.store import large_values


def test_loops_that_take_turns_on_a_node_do_not_read_their_items_again_and_again(timeline, monkeypatch):
    engine, reads, read = timeline.engine, [], large_values.read
    monkeypatch.setattr(large_values, "read", lambda *arguments: reads.append(arguments) or read(*arguments))
    engine.define(
        "P", {"inputs": {"items": "list"}, "forEach": "n", "in": "{{ items }}", "do": {"wait": {"for": "PT1S"}}}
    )
    for _ in range(20):
        engine.start("P", {"items": [str(n) * 1000 for n in range(10)]})
    timeline.advance("PT1M")
    assert ([item.outcome for item in timeline.history()], reads) == (["completed"] * 20, [])


def test_the_oldest_go_once_they_take_too_much_memory():
    recent = RecentValues()
    for chain in range(100):
        recent.keep((chain, 1), Stored(size=100_000))
    assert [chain for chain in range(100) if recent.take((chain, 1)) is not NOTHING] == [*range(60, 100)]
