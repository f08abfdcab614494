"""Under `kickoff serve`, one bad task harms only its own run."""

import os
import signal
from subprocess import PIPE, Popen

import psutil
import pytest

from tests.support.activities import is_alive, pids_in
from tests.support.server import KICKOFF
from tests.support.web import eventually


@pytest.fixture
def gated(tmp_path):
    """The input of a task that notes its process in `file`, and ends once `gate` is there."""
    yield {"gate": tmp_path / "gate", "file": tmp_path / "pids"}
    (tmp_path / "gate").touch()


def test_a_task_runs_in_a_warm_worker_unless_it_says_otherwise(served):
    first, second, fresh, in_node = (served.run("pid", isolate=it).output for it in (None, None, True, False))
    assert first == second
    assert in_node == served.server.process.pid
    assert len({first, fresh, in_node}) == 3
    eventually(lambda: not is_alive(fresh))


def test_a_retry_starts_only_once_the_run_that_timed_out_is_dead(served, tmp_path):
    file = tmp_path / "copies"
    run = served.run("look_for_earlier_copies", {"file": file}, timeout="PT0.3S", retries=1, retry_delay="PT0.01S")
    assert run.reason == "timeout: it did not end within PT0.3S"
    assert [line.split()[1] for line in file.read_text().splitlines()] == ["False", "False"]


def test_a_crash_faults_its_run_alone(served, gated):
    innocents = [served.start("wait_for", gated) for _ in range(4)]
    eventually(lambda: len(pids_in(gated["file"])) == 4)
    assert served.run("vanish").reason == "taskCrashed: its process exited with 3"
    crashed = served.run("segfault")
    assert crashed.reason == "taskCrashed: its process was killed by signal 11 (Segmentation fault)"
    assert "in segfault" in "".join(texts(served, crashed.instance))
    gated["gate"].touch()
    assert sorted(served.ended(name).output for name in innocents) == sorted(pids_in(gated["file"]))


def test_the_rest_of_a_batch_moves_on_from_a_run_that_hangs_or_crashes(served, gated):
    file = gated["file"]
    odd = {150: {"gate": gated["gate"]}, 200: {"crash": True}}
    fields = {
        f"b{n}": {"task": "served_tasks:sometimes", "input": {"file": file, **odd.get(n, {})}} for n in range(300)
    }
    served.engine.schedule_all(fields)
    runs = {name: served.ended(name) for name in fields if name != "b150"}
    assert runs.pop("b200").reason == "taskCrashed: its process exited with 9"
    assert {run.output for run in runs.values()} == {1}
    assert sorted(file.read_text().split()) == sorted(fields)


def test_a_worker_that_has_grown_is_replaced(served):
    assert max(served.run("leak").output for _ in range(4)) == 2
    assert "A worker has grown by over 50 MiB" in served.log()


@pytest.mark.parametrize(
    "how",
    [
        "os.chdir('/'); os.umask(0o77); os.environ.update(MEDDLED='1', TZ='EST5'); time.tzset()",
        "sys.path.insert(0, '')",
        "tenant.set('acme'); decimal.getcontext().prec = 2; sys.setrecursionlimit(99); warnings.simplefilter('error')",
        "signal.signal(signal.SIGALRM, print); signal.alarm(50); sys.stdout = open(os.devnull, 'w')",
        "logging.config.dictConfig({'version': 1})",
        "os.nice(1)",
        "sys.stdout.close()",
    ],
)
def test_what_a_run_changes_in_its_process_reaches_no_other(served, how):
    usual = served.run("surroundings").output
    assert served.run("meddle", {"how": how}).outcome == "completed"
    assert served.run("surroundings").output == usual


def test_what_a_module_changes_as_it_is_imported_holds_for_its_own_tasks_alone(served):
    usual = served.run("surroundings").output
    assert [served.run("moving:where").output for _ in range(2)] == [["/", 3]] * 2
    assert served.run("surroundings").output == usual


def test_a_run_that_seeds_random_does_not_decide_the_next_ones_numbers(served):
    how = "import random; log.info(random.random()); random.seed(1)"
    assert len({texts(served, served.run("meddle", {"how": how}).instance)[0] for _ in range(3)}) == 3


def test_a_run_lasts_until_its_threads_have_ended(served, tmp_path):
    served.run("leave_a_thread", {"file": tmp_path / "note"})
    assert (tmp_path / "note").read_text() == "finished\n"


def test_a_process_that_a_run_leaves_outlives_its_worker(served, tmp_path):
    worker = served.run("leave_a_process", {"file": tmp_path / "note"}).output
    eventually(lambda: not is_alive(worker) and (tmp_path / "note").exists())


def test_a_task_may_use_pools_of_its_own(served):
    assert served.run("use_pools", timeout="PT8S").output == [[1, 2], 3]


def texts(served, name):
    return [line.text for line in served.engine.logs(name).items]


@pytest.mark.parametrize("isolate", [None, True])
def test_what_a_task_logs_and_prints_is_kept_masked(served, isolate):
    run = served.run("talk", {"word": "${env:WORD}"}, isolate=isolate)
    lines = served.server.api("GET", f"/instances/{run.instance}/logs").json()["items"]
    assert sorted((line["source"], line["text"]) for line in lines) == [
        ("info", "shop: logged ***"),
        ("output", "echoed ***"),
        ("stderr", "complained"),
        ("stdout", "printed ***"),
    ]
    for line in (f"INFO    {run.name}: shop: logged ***", "printed ***", "echoed ***", "complained"):
        assert line in served.log()
    assert "hush" not in served.log()


def test_async_tasks_that_share_a_worker_keep_their_own_lines(served):
    names = [served.start("say", {"word": word}) for word in "abc"]
    assert [texts(served, served.ended(name).instance) for name in names] == [[word, word] for word in "abc"]


def test_a_log_can_be_followed_and_progress_is_drawn(served, gated):
    name = served.start("report", gated)
    with Popen([KICKOFF, "logs", name, "--follow", "--db", served.db], stdout=PIPE, text=True) as follower:
        try:
            assert follower.stdout.readline().endswith(" stdout  before\n")
            eventually(
                lambda: [(it.done, it.total) for it in served.engine.instance(name).progress] == [(3000, 10_000)]
            )
            page = served.server.log_in().get(f"{served.server.url}/instances/{name}").text
            assert all(part in page for part in ('value="3000.0" max="10000.0"', "3,000 of 10,000", ">before<"))
        finally:
            gated["gate"].touch()
        assert follower.stdout.read().endswith(" stdout  after\n")
    assert follower.returncode == 0


def test_a_schedule_goes_back_to_the_worker_that_has_its_object(served, gated):
    counter = served.start("Counter", manual=True)
    outputs = []
    for number in (1, 2, 3):
        served.engine.run(counter)
        outputs.append(served.ended(counter, number).output)
        served.start("wait_for", gated)
    assert outputs == [[number, outputs[0][1]] for number in (1, 2, 3)]
    os.kill(outputs[0][1], signal.SIGKILL)
    eventually(lambda: not psutil.pid_exists(outputs[0][1]))
    served.engine.run(counter)
    assert served.ended(counter, 4).output[0] == 1


def test_async_tasks_share_one_lasting_loop(served, gated):
    assert [served.run("use_the_loop").output for _ in range(2)] == [[1, 1], [2, 1]]
    served.engine.schedule_all({f"a{n}": {"task": "served_tasks:wait_async", "input": gated} for n in range(100)})
    eventually(lambda: len(pids_in(gated["file"])) == 100)
    gated["gate"].touch()
    assert {served.ended(f"a{n}").output[1] for n in range(100)} == {1}


def test_only_the_async_task_that_crashed_a_shared_worker_faults(served, gated):
    innocent, careful = served.start("wait_async", gated), served.start("wait_async", gated, on_crash="fault")
    eventually(lambda: len(pids_in(gated["file"])) == 2)
    assert served.run("vanish_async").reason == "taskCrashed: its process exited with 3"
    gated["gate"].touch()
    assert served.ended(innocent).output[1] == 2
    assert "outcome unknown" in served.ended(careful).reason


@pytest.mark.slow
def test_a_shared_worker_is_drained_before_it_is_killed(served, gated):
    innocent = served.start("wait_async", gated)
    stubborn = served.start("ignore_cancellation", {"file": gated["file"]}, timeout="PT0.2S")
    eventually(lambda: len(pids_in(gated["file"])) == 2)
    (worker,) = set(pids_in(gated["file"]))
    served.run("nap", {"seconds": 2.5})
    assert served.runs(stubborn) == []
    gated["gate"].touch()
    assert served.ended(innocent).output == [worker, 1]
    assert served.ended(stubborn).reason.startswith("timeout")
    assert not is_alive(worker)


def test_an_async_task_that_blocks_its_loop_holds_up_no_later_run(served, gated):
    served.start("block_the_loop", gated)
    eventually(lambda: pids_in(gated["file"]))
    assert served.run("use_the_loop").outcome == "completed"


@pytest.mark.slow
def test_the_neighbours_of_an_async_task_that_hangs_its_loop_are_repeated(served, gated, tmp_path):
    innocent = served.start("wait_async", gated)
    eventually(lambda: pids_in(gated["file"]))
    hanging = served.start("block_the_loop", {"gate": tmp_path / "never", "file": os.devnull}, timeout="PT0.2S")
    assert served.ended(hanging).reason.startswith("timeout")
    gated["gate"].touch()
    assert served.ended(innocent).output[1] == 2


@pytest.mark.slow
def test_a_task_that_holds_the_interpreter_lock_runs_once(served, tmp_path):
    assert served.run("hold_the_lock", {"seconds": 14, "file": tmp_path / "pids"}).outcome == "completed"
    assert len((tmp_path / "pids").read_text().splitlines()) == 1


def test_hung_schedules_leave_room_for_one_that_has_nothing_running(served, gated):
    for _ in range(16):
        served.start("wait_for", gated)
    eventually(lambda: len(pids_in(gated["file"])) == 16)
    assert served.run("pid").outcome == "completed"
