"""A run whose code its node cannot import waits."""

import json
import sys

import pytest

from tests.support.history import story
from tests.support.tasks import TASK


def test_it_asks_for_attention_and_runs_once_its_code_is_there(each_timeline, tmp_path, monkeypatch, caplog):
    timeline, engine = each_timeline, each_timeline.engine
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "renamed_jobs", raising=False)
    engine.schedule("job", interval="PT1H", task="renamed_jobs:report", on_crash="fault")
    timeline.advance("PT3S")
    cause = "test cannot import renamed_jobs:report: No module named 'renamed_jobs'"
    assert [(it.kind, it.message) for it in engine.insight.attention()] == [
        ("noCode", f"it waits for a node that has its code: {cause}")
    ]
    assert cause in engine.insight.why("job", "2027-01-04T08:55:00Z").answer
    assert caplog.text.count("job waits for a node that has its code") == 1
    (tmp_path / "renamed_jobs.py").write_text("def report(context): return context.attempt")
    timeline.advance("PT10S")
    assert [(run.outcome, run.output) for run in timeline.history("job")] == [("completed", 1)]
    assert engine.insight.attention() == []


@pytest.mark.parametrize("rule", [{}, {"interval": "PT1H"}])
def test_an_edit_that_mends_a_typo_applies_to_the_waiting_run(timeline, calls, rule):
    timeline.engine.schedule("job", task=f"{TASK}_typo", **rule)
    timeline.advance("PT1M")
    timeline.engine.edit("job", task=TASK)
    timeline.advance("PT3S")
    assert story(timeline.engine, "job") == ["08:55:00 completed"]


def test_it_can_be_stopped(timeline):
    timeline.engine.schedule("job", task="__main__:report", interval="PT1H")
    timeline.advance("PT3S")
    assert "move it to a module" in timeline.engine.insight.attention()[0].message
    timeline.engine.stop("job")
    timeline.advance("PT3S")
    assert story(timeline.engine, "job") == ["08:55:00 aborted"]


@pytest.mark.parametrize("way", ["schedule", "child", "instance"])
def test_one_alert_is_sent_once_it_has_waited_for_a_minute(each_timeline, calls, web, monkeypatch, way):
    monkeypatch.setenv("KICKOFF_ALERT", web.url)
    timeline, engine, call = each_timeline, each_timeline.engine, {"task": "absent_jobs:report"}
    engine.define("P", {"invoke": call})
    if way == "instance":
        engine.start("P")
    else:
        engine.schedule("job", interval="PT1H", **(call if way == "schedule" else {"process": "P"}))
    counts = []
    for _ in range(20):
        timeline.advance("PT5S")
        timeline.do_chores()
        counts.append(len(web.requests))
    event = json.loads(web.requests[0].body)
    assert (counts[10], counts[-1], event["event"]) == (0, 1, "noCode")
    assert "No module named 'absent_jobs'" in event["text"]
