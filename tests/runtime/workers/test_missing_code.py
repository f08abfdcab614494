"""A run whose code its node cannot import waits."""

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
