import pytest

from kickoff import InvalidInput

SHARED = "pools: {vendor: {concurrency: 4, rate: 10, per: 1s}}\ncalendars: {office: {holidays: [%s]}}"
JOBS = """
schedules:
  report: {cron: 0 2 * * *, timezone: UTC, after: [close], dueBy: 06:00}
  close: {cron: 0 1 L * *, timezone: UTC, calendar: office, onHoliday: before, pool: vendor, url: "http://127.0.0.1:1"}
"""


def test_a_changed_calendar_moves_the_pending_slots_of_its_schedules(timeline, folder):
    engine = timeline.engine
    folder.write("jobs.yaml", JOBS)
    folder.write("shared.yaml", SHARED % "")
    assert folder.serve(timeline).errors == []
    engine.schedule("payroll", cron="0 9 * * *", calendar="office", business_day=-1, timezone="UTC")

    def days():
        return [engine.get_schedule(name).next_slot.day for name in ("close", "payroll")]

    assert (days(), engine.pools.get("vendor").limits) == ([29, 29], "4 at once and 10 per PT1S")
    folder.write("shared.yaml", SHARED % "2027-01-29")
    folder.serve(timeline)
    assert days() == [28, 28]
    assert "day off (weekend), so it is moved to Thu 28 Jan" in engine.insight.why("close", "2027-01-31 01:00").answer
    engine.calendar("office", weekend=[])
    assert days() == [31, 31]
    with pytest.raises(InvalidInput, match="the schedule 'close' cannot follow it"):
        engine.calendar("office", weekend="MON TUE WED THU FRI SAT SUN", extra_workdays="2027-02-01")


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (
            "schedules:\n  a: {pool: vendr}",
            "a.yaml:2: schedules.a.pool: there is no pool 'vendr'; did you mean 'vendor'?",
        ),
        (
            "processes:\n  P:\n    invoke: {task: 'os:getpid', pool: x}",
            "a.yaml:3: processes.P.invoke.pool: there is no",
        ),
        ("schedules:\n  a: {cron: '@daily', calendar: ofice}", "a.yaml:2: schedules.a.calendar: there is no calendar"),
        ("schedules:\n  a: {after: b}", "a.yaml:2: schedules.a.after: there is no schedule 'b'"),
        ("schedules:\n  a: {after: a}", "a.yaml:2: schedules.a.after: they would wait for one another: a after a"),
        ("pools:\n  p: {per: PT1S}", "a.yaml:2: pools.p.per: has a meaning only beside rate"),
        ("calendars:\n  c:\n    market: NYES", "a.yaml:3: calendars.c.market: 'NYES' is not a market"),
    ],
)
def test_check_names_the_line(folder, content, error):
    folder.write("shared.yaml", SHARED % "")
    folder.write("a.yaml", content)
    [found] = folder.errors()
    assert found.startswith(error)


def test_check_warns_of_a_wait_for_yesterdays_slot(folder):
    folder.write("a.yaml", "schedules:\n  a: {cron: 0 3 * * *}\n  b: {cron: 0 2 * * *, after: a}")
    [warning] = folder.warnings()
    assert warning.startswith("a.yaml:3: schedules.b.after: its 02:00 slot waits for yesterday's slot of a")


def test_a_file_that_names_what_a_refused_file_defines_is_not_loaded(timeline, folder):
    folder.write("jobs.yaml", JOBS)
    folder.write("shared.yaml", SHARED % "" + "\nschedules: {broken: {after: nothing}}")
    assert len({problem.file for problem in folder.serve(timeline).errors}) == 2
    assert timeline.engine.schedules().items == []
