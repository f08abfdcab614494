import json
import logging
import sys

import pytest
from click.testing import CliRunner

from kickoff import NotFound
from kickoff.cli import main
from kickoff.model.run_log import RunLog
from tests.support.databases import sql
from tests.support.tasks import TASK


def whole_log(engine, name_or_id, limit=1000):
    pages = [engine.logs(name_or_id, limit=limit)]
    while pages[-1].next:
        pages.append(engine.logs(name_or_id, limit=limit, cursor=pages[-1].next))
    return [line for page in pages for line in page.items]


def test_each_attempts_lines_are_kept_with_their_instance(each_timeline, calls, caplog):
    def talk(context):
        logging.getLogger("shop").warning("at %s", f"{context.slot:%M}")
        print("nul \0, half a pair \ud800".encode(errors="replace").decode(), end="")
        assert context.attempt == 2

    engine = each_timeline.engine
    calls.on("job", talk)
    engine.schedule("job", task=TASK, interval="PT1M", retries=1)
    each_timeline.advance("PT90S")
    printed = "nul \ufffd, half a pair ?"
    assert [(it.attempt, it.source, it.text) for it in whole_log(engine, each_timeline.history()[0].instance)] == [
        (attempt, *line) for attempt in (1, 2) for line in (("warning", "shop: at 55"), ("stdout", printed))
    ]
    assert whole_log(engine, "job", limit=3) == whole_log(engine, "job")
    assert [it.text for it in engine.logs("job", limit=2, last=True).items] == ["shop: at 56", printed]
    assert "at 55" in caplog.text


def test_a_commands_output_is_masked_and_listed_under_the_schedule_that_called_its_process(timeline, monkeypatch):
    monkeypatch.setenv("WORD", "hush-hush")
    script = "printf 'one hush-'; sleep 0.1; echo hush; printf '1%%\\r100%%\\r\\n' >&2"
    timeline.engine.define("Child", {"invoke": {"command": script, "shell": True, "env": {"WORD": "${env:WORD}"}}})
    timeline.engine.schedule("job", process="Child")
    timeline.settle()
    assert [(it.source, it.text) for it in whole_log(timeline.engine, "job")] == [
        ("stdout", "one ***"),
        ("stderr", "100%"),
    ]


def test_a_run_that_logs_nothing_stores_nothing_and_a_log_goes_with_its_history(timeline, sqlite_db, calls):
    calls.on("loud", lambda context: print("hello"))
    timeline.engine.schedule("quiet", task=TASK)
    timeline.engine.schedule("loud", task=TASK, interval="P20D", count=3)
    timeline.advance("P40D")
    assert sql(sqlite_db, "SELECT count(*) FROM kickoff_logs") == [(3,)]
    timeline.do_chores()
    assert sql(sqlite_db, "SELECT count(*) FROM kickoff_logs") == [(2,)]


def test_a_long_log_keeps_its_start_and_its_end(each_timeline, calls):
    calls.on("job", lambda context: [context.log("stdout", f"{context.attempt} {'x' * 999}\n") for _ in range(99)] / 0)
    each_timeline.engine.schedule("job", task=TASK, retries=19)
    each_timeline.advance("P1D")
    lines = whole_log(each_timeline.engine, "job")
    assert [*dict.fromkeys(line.text.split()[0] for line in lines)] == ["1", "2", "[earlier", *map(str, range(14, 21))]


def test_of_a_flood_the_first_and_last_lines_are_kept():
    log = RunLog(str)
    log.write("stdout", "".join(f"{number}\n" for number in range(50_000)))
    log.write("stdout", "x" * 100_000)
    log.finish()
    texts = [line.text for line in log.take()]
    (gap,) = (text for text in texts if "left out" in text)
    assert (texts[0], texts[-2], len(texts[-1])) == ("0", "49999", 8001)
    assert gap == f"[{50_001 - len(texts) + 1:,} lines left out]"


def test_the_command_prints_lines_that_cannot_steer_the_terminal(timeline, sqlite_db, calls):
    calls.on("job", lambda context: print("one\n\x1b[2Jtwo", file=sys.stderr))
    timeline.engine.schedule("job", task=TASK)
    timeline.settle()
    id = timeline.history("job")[0].instance

    def run(*words):
        return CliRunner().invoke(main, ["logs", *words, "--db", sqlite_db]).stdout

    assert run(id, "--follow", "--tail", "1").endswith("Z stderr  \\x1b[2Jtwo\n")
    assert [item["text"] for item in json.loads(run("job", "--json"))["items"]] == ["one", "\x1b[2Jtwo"]
    with pytest.raises(NotFound):
        timeline.engine.logs("999999.1")
