"""Leaves a database in the middle of everything, and dies. Released code runs this, so it uses the public API alone.

`python -m tests.releases.fill URL` prints what users could see of it.
"""

import json
import os
import sys
from pathlib import Path

from kickoff.testing import Timeline
from tests.support import tasks
from tests.support.tasks import TASK

BPEL = Path(__file__).parents[2] / "definitions" / "oracle"
NINE = "2027-01-04T09:00:00Z"
PROCESSES = {
    "Calls": {"sequence": [{"name": name, "invoke": {"task": TASK}} for name in ("first", "second", "third")]},
    "Broken": {"sequence": [{"throw": "broken"}, {"reinstantiate": None}]},
    "Child": {"sequence": [{"wait": {"for": "PT20M"}}], "output": "done"},
    "Parent": {"sequence": [{"invoke": {"process": "Child"}, "output": "answer"}], "output": "{{ answer }}"},
    "Branches": {
        "variables": {"total": 1},
        "sequence": [
            {
                "flow": [
                    [{"wait": {"for": f"PT{n}M"}}, {"assign": {"total": f"{{{{ total + {n} }}}}"}}] for n in (1, 10, 30)
                ]
            }
        ],
        "output": "{{ total }}",
    },
    "Approval": {
        "inputs": {"order": "integer"},
        "sequence": [{"receive": "approve", "match": {"order": "{{ order }}"}, "output": "approval"}],
        "output": "{{ approval.by }}",
    },
}


def fill(timeline):
    """Leaves the clock at 09:05."""
    engine, calls = timeline.engine, tasks.current
    for name, process in PROCESSES.items():
        engine.define(name, process)
    calls.on("retrying", tasks.fail)
    engine.schedule("retrying", interval="PT1H", task=TASK, retries=1, retry_delay="PT10M", timezone="UTC")
    engine.schedule("paused", cron="*/20 * * * *", timezone="Europe/Berlin")
    engine.definitions.deploy([BPEL])
    engine.start("BpelKickoff", {"startDate": NINE, "interval": "PT45M"}, name="bpel")
    engine.start("Parent", name="parent")
    engine.start("Branches", name="branches")
    engine.start("Approval", {"order": 7}, name="approval")
    engine.start("Broken", name="blocked")
    engine.schedule("finished")
    engine.schedule("aborted", interval="PT1H")
    engine.schedule("manual", manual=True, task=TASK)
    calls.on("failing", tasks.fail)
    engine.schedule("failing", interval="PT1H", task=TASK)
    engine.start("Calls")
    timeline.advance("PT5M")
    timeline.do_chores()
    engine.pause("paused", "for the audit")
    engine.abort("aborted")
    engine.messages.send("Approval", "approve", {"order": 8, "by": "early"})
    engine.access.add_user("ops", "correct horse", "operator")
    engine.access.record("ops", "pause", "paused")

    # One is in its second call, which is saved. Of the others only the claim is, and a manual run queues behind one.
    calls.on("midway", lambda context: calls.contexts.index(context) > calls_before and calls.block(context))
    calls_before = len(calls)
    engine.start("Calls", name="midway")
    timeline.settle(until=lambda: len(calls) == calls_before + 2)
    timeline.clock.advance("PT0.05S")  # a node pauses briefly between its claims
    timeline.clock.set("2027-01-04T09:05Z")
    for name in ("running", "manual"):
        calls.on(name, calls.block)
    engine.schedule("running", interval="PT1H", task=TASK)
    engine.run("manual")
    engine.run("manual")
    timeline.settle(until=lambda: len(calls) == calls_before + 4)
    return {context.name: context.idempotency_key for context in calls.contexts[calls_before:]}


def shown(engine):
    schedules = ("name", "status", "reason", "nextSlot", "runs", "instance", "fields", "lastSuccess", "failingSince")
    history = ("instance", "name", "slot", "slots", "outcome", "reason", "endedAt", "attempts", "output")
    return {
        "schedules": [[it.model_dump(mode="json")[field] for field in schedules] for it in engine.schedules().items],
        "history": [[it.model_dump(mode="json")[field] for field in history] for it in engine.history().items],
        "audit": [[it.actor, it.action, it.target] for it in engine.access.audit_log().items],
    }


if __name__ == "__main__":
    timeline = Timeline(NINE, db=sys.argv[1])
    keys = fill(timeline)
    print(json.dumps({"keys": keys, "shown": shown(timeline.engine)}), flush=True)
    os._exit(0)
