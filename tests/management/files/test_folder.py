"""The definitions folder, at start and when it changes."""

import shutil
import threading

import pytest

from kickoff import Engine, KickoffError
from kickoff.model.errors import NotFound
from tests.support.history import next_slot, story

HOURLY = "{startDate: 2027-01-04T09:00Z, interval: PT1H}"


def hourly(*names):
    return "schedules:\n" + "".join(f"  {name}: {HOURLY}\n" for name in names)


def statuses(timeline):
    return {schedule.name: schedule.status for schedule in timeline.engine.schedules().items}


def changes(report):
    return {it.name: it.change for it in report.definitions}


def test_a_weekly_schedule_survives_daily_redeploys(each_timeline, folder):
    timeline, engine = each_timeline, each_timeline.engine
    folder.write("jobs.yaml", "schedules:\n  weekly: {interval: P7D}\n  held: {interval: P7D}")
    folder.serve(timeline)
    engine.pause("held", "not this month")
    for day in range(5, 20):
        timeline.outage(until=f"2027-01-{day:02}T12:00Z")
        assert set(changes(folder.serve(timeline)).values()) == {"unchanged"}
    assert [item.slot.day for item in timeline.history("weekly")] == [4, 11, 18]
    held = engine.get_schedule("held")
    assert (held.status, held.reason, held.runs) == ("paused", "not this month", 1)


def test_loading_again_revives_nothing(timeline, folder):
    folder.write("jobs.yaml", "schedules:\n  twice: {interval: PT1S, count: 2}\n  doomed: {interval: PT1H}")
    folder.serve(timeline)
    timeline.engine.abort("doomed")
    timeline.advance("1m")
    timeline.outage(until="2027-01-05T00:00Z")
    folder.serve(timeline)
    assert statuses(timeline) == {"twice": "finished", "doomed": "aborted"}
    assert len(story(timeline.engine, "twice")) == 2


def test_changes_are_taken_up(timeline, folder):
    folder.write("jobs.yaml", hourly("a"))
    folder.serve(timeline)
    folder.write("jobs.yaml", hourly("a").replace("09:00", "10:30"))
    folder.write("deep/down/more.YML", hourly("b"))
    folder.watch(timeline, 2)
    assert [next_slot(timeline.engine, name) for name in "ab"] == ["01-04 10:30:00", "01-04 09:00:00"]


def test_what_is_gone_is_paused_until_it_returns(each_timeline, folder):
    timeline, engine = each_timeline, each_timeline.engine
    one, two = folder.write("one.yaml", hourly("kept", "cut", "held")), folder.write("two.yaml", hourly("deleted"))
    folder.serve(timeline)
    engine.pause("held", "by the operator")
    folder.write("one.yaml", hourly("kept"))
    two.unlink()
    folder.watch(timeline)
    assert {it.name: it.reason for it in engine.schedules(status="paused").items} == {
        "cut": f"it is no longer defined in {one}",
        "deleted": f"it is no longer defined in {two}",
        "held": "by the operator",
    }
    timeline.advance_to("2027-01-04T10:30Z")
    folder.write("three.yaml", hourly("cut", "held", "deleted"))
    folder.watch(timeline)
    assert statuses(timeline) == {"kept": "waiting", "cut": "waiting", "deleted": "waiting", "held": "paused"}
    assert story(engine, "cut") == ["09:00:00-10:00:00 skipped 2 paused"]


def test_an_operator_may_adopt_a_schedule_whose_file_is_gone(timeline, folder):
    file = folder.write("jobs.yaml", hourly("a"))
    folder.serve(timeline)
    file.unlink()
    folder.watch(timeline)
    timeline.engine.resume("a")
    folder.serve(timeline)
    assert statuses(timeline) == {"a": "waiting"}


def test_a_bad_file_changes_nothing_and_stops_nothing(each_timeline, folder):
    timeline, definitions = each_timeline, each_timeline.engine.definitions
    folder.write("bad.yaml", hourly("a", "b"))
    folder.serve(timeline)
    folder.write("bad.yaml", hourly("new") + "  a:\n    intervall: PT5M\n")
    folder.write("good.yaml", hourly("c"))
    folder.watch(timeline)
    assert statuses(timeline) == dict.fromkeys("abc", "waiting")
    expected = ["bad.yaml:4: schedules.a.intervall: unknown field; did you mean 'interval'?"]
    assert folder.tell(definitions.problems()) == expected
    folder.write("bad.yaml", hourly("a", "b"))
    folder.watch(timeline, 2)
    assert definitions.problems() == []


def test_problems_last_for_as_long_as_the_folder_is_served(timeline, folder):
    folder.write("bad.yaml", "schedules: [")
    folder.serve(timeline)
    timeline.clock.advance("5h")
    timeline.do_chores()
    assert len(timeline.engine.definitions.problems()) == 1
    timeline.outage(until="2027-01-05T00:00Z")
    assert timeline.engine.definitions.problems() == []


@pytest.mark.parametrize("meanwhile", [None, "", hourly("a"), hourly("a")[:-9]])
def test_a_slow_save_pauses_nothing(timeline, folder, meanwhile):
    file = folder.write("jobs.yaml", hourly("a", "b"))
    folder.serve(timeline)
    file.unlink() if meanwhile is None else file.write_text(meanwhile)
    for _ in range(4):
        folder.watch(timeline, 1)
        assert statuses(timeline) == dict.fromkeys("ab", "waiting")
    file.write_text(hourly("a", "b"))
    folder.watch(timeline)
    assert (statuses(timeline), timeline.engine.definitions.problems()) == (dict.fromkeys("ab", "waiting"), [])


def test_a_file_that_never_rests_holds_up_no_other(timeline, folder):
    gone = folder.write("gone.yaml", hourly("a"))
    folder.serve(timeline)
    gone.unlink()
    folder.write("new.yaml", hourly("b"))
    for size in range(7):
        folder.write("output.xml", "<a>" * size)
        folder.watch(timeline, 1)
    assert (statuses(timeline), timeline.engine.definitions.problems()) == ({"a": "paused", "b": "waiting"}, [])


def test_a_folder_that_vanishes_pauses_nothing(timeline, folder):
    folder.write("jobs.yaml", hourly("a"))
    folder.serve(timeline)
    shutil.rmtree(folder.path)
    folder.watch(timeline)
    assert statuses(timeline) == {"a": "waiting"}
    assert [it.message for it in timeline.engine.definitions.problems()] == ["there is no such file or folder"]
    with pytest.raises(KickoffError, match="there is no such folder"):
        folder.serve(timeline)


def test_a_node_with_another_folder_pauses_nothing(timeline, folder):
    folder.write("jobs.yaml", hourly("a"))
    folder.serve(timeline)
    timeline.engine.schedule("by-hand", interval="PT1H")
    (other := folder.path.with_name("definition")).mkdir()
    timeline.engine.definitions.serve(other, timeline.node)
    folder.watch(timeline)
    assert statuses(timeline) == {"a": "waiting", "by-hand": "waiting"}


def test_a_copy_of_a_file_cannot_take_its_names(timeline, folder):
    original = folder.write("jobs.yaml", hourly("a"))
    folder.serve(timeline)
    folder.write("jobs copy.yaml", hourly("a").replace("PT1H", "PT1S"))
    assert folder.tell(folder.serve(timeline).errors) == [
        "jobs copy.yaml:2: schedules.a: is also defined in jobs.yaml:2"
    ]
    assert timeline.engine.get_schedule("a").source == str(original)


def test_a_renamed_file_keeps_its_schedules_running(timeline, folder):
    file = folder.write("jobs.yaml", hourly("a"))
    folder.serve(timeline)
    renamed = file.rename(folder.path / "other.yaml")
    folder.watch(timeline)
    schedule = timeline.engine.get_schedule("a")
    assert (schedule.status, schedule.source, timeline.history("a")) == ("waiting", str(renamed), [])


def test_the_name_of_a_live_instance_fails_its_file_alone(timeline, folder):
    timeline.engine.define("Slow", {"wait": {"for": "P1D"}})
    timeline.engine.start("Slow", name="a")
    folder.write("a.yaml", hourly("a"))
    folder.write("b.yaml", hourly("b"))
    report = folder.serve(timeline)
    assert folder.tell(report.errors) == ["a.yaml:2: schedules.a: the name is in use by a live instance of Slow"]
    assert changes(report) == {"b": "created"}


def test_what_is_no_definition_is_passed_over(folder):
    for name in (".hidden.yaml", "a.yaml~", "a.yaml.bak", "#a.yaml#", ".git/a.yaml", "__pycache__/a.yaml", "README.md"):
        folder.write(name, "[")
    for name in ("a.wsdl", "a.xsd", "bpel.xml", "venv/pyvenv.cfg", "venv/a.yaml", "cron.d/a.dpkg-old"):
        folder.write(name, "[")
    folder.write("service.xml", "<definitions xmlns='http://schemas.xmlsoap.org/wsdl/'><types/></definitions>")
    folder.write("pom.xml", "<project/>")
    (folder.path / "circle").symlink_to(folder.path)
    assert folder.warnings() == ["pom.xml:1: <project> is not something that Kickoff runs"]


def test_a_config_map_can_be_swapped(timeline, folder):
    def publish(version, *names):
        folder.write(f"..{version}/jobs.yaml", hourly(*names))
        (folder.path / "..next").symlink_to(f"..{version}")
        (folder.path / "..next").rename(folder.path / "..data")

    publish(1, "a", "b")
    (folder.path / "jobs.yaml").symlink_to("..data/jobs.yaml")
    assert folder.serve(timeline).errors == []
    publish(2, "a", "c")
    folder.watch(timeline)
    assert statuses(timeline) == {"a": "waiting", "b": "paused", "c": "waiting"}
    assert timeline.engine.get_schedule("a").source == str(folder.path / "jobs.yaml")


def test_python_in_the_folder_is_imported_again_when_it_changes(timeline, folder):
    folder.write("jobs.yaml", "schedules:\n  a: {interval: PT1M, task: folder_jobs:answer}")
    folder.write("folder_jobs.py", "from folder_parts import values\ndef answer(): return values.ANSWER")
    folder.write("folder_parts/values.py", "ANSWER = 1")
    folder.serve(timeline)
    folder.write("folder_parts/values.py", "ANSWER = 2")
    folder.watch(timeline)
    timeline.advance("1m")
    assert [item.output for item in timeline.history("a")] == [1, 2]


def test_processes_are_versioned_and_withdrawn(each_timeline, folder):
    timeline, definitions = each_timeline, each_timeline.engine.definitions
    for days in (1, 1, 2):
        file = folder.write("p.yaml", f"processes:\n  Nap:\n    wait:\n      for: P{days}D\n")
        definitions.deploy([file])
    assert [it.version for it in definitions.get("process", "Nap").versions] == [2, 1]
    assert definitions.get("process", "Nap", 1).text == "processes:\n  Nap:\n    wait:\n      for: P1D\n"
    assert [(it.name, it.source) for it in definitions.list("process")] == [("Nap", str(file)), ("TimerKickoff", None)]
    file = file.rename(folder.path / "moved.yaml")
    definitions.deploy([folder.path])
    assert (definitions.get("process", "Nap").version, definitions.get("process", "Nap").source) == (2, str(file))
    instance = timeline.engine.start("Nap")
    file.unlink()
    assert changes(definitions.deploy(folder.path)) == {"Nap": "withdrawn"}
    for look in (lambda: definitions.process("Nap"), lambda: definitions.get("process", "Nap", 3)):
        with pytest.raises(NotFound):
            look()
    timeline.advance("P2D")
    assert timeline.engine.instance(instance.id).status == "completed"


def test_a_dry_run_says_what_deploying_does(timeline, folder):
    definitions = timeline.engine.definitions
    file = folder.write("jobs.yaml", hourly("same", "edited", "cut"))
    folder.write("other.yaml", hourly("elsewhere"))
    definitions.deploy([folder.path])
    folder.write("jobs.yaml", hourly("same", "new") + "  edited: {interval: PT5M}")
    before = timeline.engine.schedules()
    planned = definitions.deploy([file], dry_run=True)
    assert changes(planned) == {"same": "unchanged", "new": "created", "edited": "updated", "cut": "paused"}
    assert timeline.engine.schedules() == before
    assert definitions.deploy([file]) == planned
    assert [name for name, status in statuses(timeline).items() if status == "paused"] == ["cut"]


def test_nodes_may_load_at_once(db, folder):
    folder.write("jobs.yaml", hourly(*(f"s{n}" for n in range(200))) + "processes:\n  P: {empty: }")
    folder.write("bad.yaml", "[")
    engines, barrier, reports = [Engine(db) for _ in range(3)], threading.Barrier(3), []

    def serve(engine):
        with engine:
            node = engine.make_node()
            barrier.wait(60)
            reports.append(engine.definitions.serve(folder.path, node))

    threads = [threading.Thread(target=serve, args=(engine,)) for engine in engines]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with Engine(db) as engine:
        assert len(reports) == 3
        assert len(engine.schedules(limit=1000).items) == 200
        assert (engine.definitions.get("process", "P").version, len(engine.definitions.problems())) == (1, 1)
