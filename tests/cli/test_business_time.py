from tests.support.needs import ROOT


def test_pools_are_set_listed_and_paused(kickoff):
    kickoff("pools", "set", "vendor", "--concurrency", "4", "--rate", "10", "--per-key")
    assert "4 at once and 10 per PT1S, for each key" in kickoff("pools", "pause", "vendor")
    [pool] = kickoff("pools", "--json")["items"]
    assert (pool["paused"], pool["running"], pool["waiting"]) == (True, 0, 0)
    assert "did you mean 'vendor'" in kickoff("pools", "resume", "vendr", fails=2)


def test_next_and_backfill_name_the_holiday(kickoff):
    rule = ("--cron", "0 18 L * *", "--timezone", "America/New_York", "--calendar", "market=NYSE")
    shown = kickoff("next", *rule, "--on-holiday", "before", "--after", "2027-05-01", "-n", "1")
    assert "Fri  2027-05-28 18:00:00-04:00  moved from Mon 31 May (Memorial Day)" in shown
    kickoff("schedule", "close", *rule)
    kickoff("schedule", "payroll", *rule[2:], "--cron", "0 9 * * *", "--business-day", "3")
    assert [row.rpartition("  ")[2] for row in kickoff("list").splitlines()[1:]] == [
        "0 9 * * *, working day 3",
        "0 18 L * *, working days",
    ]
    counted = kickoff("backfill", "close", "--from", "2021-04-01", "--to", "2021-06-30", "--dry-run", "--json")
    assert (counted["count"], counted["note"]) == (2, "Left out: Mon 31 May (Memorial Day)")


def test_the_month_end_example_closes_after_its_extracts(kickoff):
    example = str(ROOT / "definitions" / "month_end.yaml")
    items = kickoff("simulate", example, "--from", "2027-05-28", "--to", "2027-06-01T12:00", "--json")["items"]
    ran = [(item["name"], item["slot"][:10]) for item in items if item["outcome"] == "completed"]
    assert ran == [(name, "2027-05-28") for name in ("extract-ledger", "extract-rates", "close-the-books")]
    assert items[-1]["note"] == "Memorial Day"
