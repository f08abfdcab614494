from textwrap import dedent

import pytest

from tests.support.orders import TASK, Shop, call, order


@pytest.fixture
def shop(timeline, kickoff, monkeypatch):
    monkeypatch.setattr("kickoff.engine.Clock", lambda: timeline.clock)
    with Shop(timeline) as shop:
        yield shop


def test_resume_sets_a_variable_or_skips_the_step(kickoff, shop):
    first, second = shop.start(), shop.start()
    assert "set.town: there is no such variable" in kickoff("resume", first, "--set", "town=Roma", fails=2)
    assert kickoff("resume", first, "--set", "city=Roma") == f"{first}: waiting\n"
    kickoff("resume", second, "--skip", "--result", '"by hand"')
    shop.away.clear()
    shop.timeline.settle()
    assert [shop.engine.instance(id).output for id in (first, second)] == ["mail ship Roma", "mail by hand"]


def test_bulk_counts_and_names_those_that_are_left(kickoff, shop):
    resumable, undone = shop.start(), shop.start(order(more=f", faultHandlers: {{away: [{call('tell')}, rethrow]}}"))
    assert kickoff("resume", "--process", "Order", "--dry-run") == f"2 instances match: {resumable} {undone}\n"
    kickoff("resume", "--fault", "away", fails=2)
    assert shop.engine.instance(resumable).status == "waiting"
    assert kickoff("retry", "--since", "PT1H") == "1 instance matches: 1 done\n"
    assert kickoff("abort", "--process", "Order", "--json")["done"] == 2
    assert "give a name or an id" in kickoff("abort", fails=2)
    assert "either names and ids" in kickoff("abort", undone, "--dry-run", fails=2)


def test_deploy_tells_of_instances_on_older_versions_and_migrate_moves_them(kickoff, shop, tmp_path):
    text = dedent("""
        processes:
          Parent:
            sequence: [{name: rest, wait: {for: P1D}}, {invoke: {process: Child, input: {n: 1}}}]
          Child: {inputs: {n: integer}, empty: null}
        """)
    (tmp_path / "a.yaml").write_text(text)
    kickoff("deploy", "a.yaml")
    shop.engine.start("Parent")
    (tmp_path / "a.yaml").write_text(text.replace("{n: ", "{m: "))
    [warning] = kickoff("deploy", "a.yaml", "--dry-run", "--json")["warnings"]
    assert warning["message"].endswith(
        "version 1 (1) may still call Child with the input 'n', which it no longer takes"
    )
    for _ in range(2):
        assert "Parent has 1 live instance on older versions" in kickoff("deploy", "a.yaml")
    assert kickoff("migrate", "Parent", "--dry-run") == "Parent: 1 would move to version 2\n"
    assert kickoff("migrate", "Parent") == "Parent: 1 moved to version 2\n"
    assert "older versions" not in kickoff("deploy", "a.yaml")


def test_a_schedules_failures_backfills_and_end(kickoff, shop):
    shop.engine.schedule("job", cron="0 * * * *", timezone="UTC", task=TASK, input={"step": "ship"})
    shop.timeline.advance("PT2H")
    assert kickoff("unrepaired", "job").count("away: ship is away") == 2
    assert kickoff("retry", "--schedule", "job") == "2 instances match: 2 done\n"
    assert kickoff("dismiss", "job") == "job: 2 dismissed\n"
    id = kickoff("backfill", "job", "--from", "2027-01-03", "--to", "2027-01-03", "--json")["id"]
    assert "cancelled" in kickoff("backfills", "job", "--cancel", id)
    assert kickoff("delete", "job") == "job: deleted\n"


def test_kept_messages_are_listed_and_dropped(kickoff, shop):
    shop.define("receive: go")
    assert kickoff("send", "Order", "go", "n=7").startswith("Kept until an instance waits")
    [kept] = kickoff("messages", "--json")["items"]
    kickoff("messages", "--drop", str(kept["id"]))
    assert kickoff("messages") == "There are none.\n"


def test_faulted_instances_are_dismissed_in_bulk(kickoff, shop):
    for _ in range(2):
        shop.start()
    assert "2 are unrepaired" in kickoff("status")
    assert kickoff("dismiss", "--process", "Order") == "2 instances match: 2 done\n"
    assert "Nothing needs attention" in kickoff("status")
