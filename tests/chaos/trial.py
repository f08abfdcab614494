"""One database server's ordeal: a calm spell, three takeovers that are timed, and a storm."""

import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from kickoff.model.clock import SECOND, from_iso, to_instant, to_iso
from tests.chaos import sagas
from tests.support import ledger
from tests.support.databases import connect, sql
from tests.support.web import eventually

TAKEOVER_LIMIT = 15
CALL_SECONDS = 0.1  # long enough for every kill to cut some calls off
SERVICE = """
dataServices:
  Payroll:
    url: {url}
    operations:
      raise: update employees set Salary = Salary + 1
"""


@dataclass(frozen=True)
class Plan:
    schedules: int
    """Each has a slot every second."""
    seconds: int
    raises: int
    faults: dict


FULL = Plan(schedules=110, seconds=210, raises=500, faults={"kill": 54, "restart": 6, "freeze": 8, "cut": 16})
SHORT = Plan(schedules=40, seconds=10, raises=40, faults={"kill": 4, "restart": 1, "freeze": 1, "cut": 2})


class Trial:
    def __init__(self, plan, random, server, db, engine, fleet, web, folder):
        self.plan, self.random, self.server, self.db = plan, random, server, db
        self.engine, self.fleet, self.web, self.folder = engine, fleet, web, folder
        self.figures = {"server": server.version()}
        self.problems = fleet.problems
        self._calls = defaultdict(lambda: defaultdict(list))
        """By schedule and slot: the time and the idempotency key of each call."""
        self._ledger = sagas.Ledger()
        self._is_over = threading.Event()
        web.respond = self._respond

    def run(self):
        try:
            self.fleet.await_all()
            self._calm()
            self._time_takeovers({"one": "killed"})
            self._time_takeovers({"two": "killed on another machine", "three": "frozen"})
            self._storm()
        finally:
            self._is_over.set()

    def _respond(self, request):
        if request.path == sagas.PATH:
            self._ledger.enter(request)
            self._is_over.wait(CALL_SECONDS)
            return 200, {}, b""
        name = request.path[1:]
        calls = self._calls[name][from_iso(request.headers["Kickoff-Slot"])]
        calls.append((time.monotonic(), request.headers["Idempotency-Key"]))
        self._is_over.wait(120 if name.startswith("long") and len(calls) == 1 else CALL_SECONDS)
        return 200, {}, b""

    def _wait(self, condition, what, seconds=120):
        try:
            eventually(lambda: (self.fleet.tend(), time.sleep(0.1), condition())[-1], seconds)
        except AssertionError:
            self.problems.append(f"{what} within {seconds} s")

    def _schedule(self, prefix, variants):
        """Returns each schedule's first slot. They are spread over a second."""
        now, schedules = self.engine.core.clock.now(), {}
        for n, fields in enumerate(variants):
            timing = {"startDate": to_iso(now + SECOND + n * SECOND // len(variants)), "interval": "PT1S"}
            schedules[f"{prefix}{n}"] = {**timing, "url": f"{self.web.url}/{prefix}{n}", **fields}
        self.engine.schedule_all(schedules)
        return {name: from_iso(fields["startDate"]) for name, fields in schedules.items()}

    def _calm(self):
        count = max(3, self.plan.seconds // 20)
        starts = self._schedule("calm", [{"count": count, "catchUp": "all"}] * self.plan.schedules)
        unfinished = "SELECT id FROM kickoff_schedules WHERE status <> 'finished'"
        self._wait(lambda: not sql(self.db, unfinished), "the calm schedules did not finish")
        found = self._audit(starts, pending=0)
        self.figures["calls repeated with no faults"] = f"{found['repeats']} of {found['completed']:,}"
        if found["repeats"] or found["completed"] != count * len(starts):
            self.problems.append(f"with no faults, {count * len(starts)} slots gave {dict(found)}")

    def _time_takeovers(self, fates):
        def calls(name):
            return [call for calls in self._calls[f"long-{name}"].values() for call in calls]

        for name in fates:
            self.engine.schedule(f"long-{name}", url=f"{self.web.url}/long-{name}", pinned_servers=[name])
        eventually(lambda: all(map(calls, fates)))
        for name, fate in fates.items():
            self.engine.edit(f"long-{name}", pinned_servers=None)
            if "another machine" in fate:
                sql(self.db, "UPDATE kickoff_nodes SET machine = 'another' WHERE label = :name", name=name)
        struck = time.monotonic()
        for name, fate in fates.items():
            self.fleet.freeze(name, 120) if fate == "frozen" else self.fleet.kill(name)
        eventually(lambda: self.fleet.tend() and all(len(calls(name)) > 1 for name in fates))
        for name, fate in fates.items():
            (_, first_key), (resumed, key) = calls(name)
            self.figures[f"takeover from a node {fate}"] = f"{resumed - struck:.1f} s"
            if resumed - struck > TAKEOVER_LIMIT or key != first_key:
                self.problems.append(f"a node was {fate}: {first_key} went on as {key} after {resumed - struck:.1f} s")
        self.fleet.frozen_until = dict.fromkeys(self.fleet.frozen_until, 0)
        self.fleet.await_all()

    def _storm(self):
        plan, payroll = self.plan, self._schedule_raises()
        variants = [{}, {"allowConcurrent": True, "catchUp": "all"}, *[{"catchUp": "all"}] * 8]
        starts = self._schedule("storm", variants * (plan.schedules // len(variants)))
        self._schedule_transfers()
        faults = [*Counter(plan.faults).elements()]
        self.random.shuffle(faults)
        began = time.monotonic()
        for n, fault in enumerate(faults, 1):
            eventually(lambda n=n: self.fleet.tend() and time.monotonic() > began + n * plan.seconds / len(faults), 120)
            self._strike(fault)
        self.fleet.await_all()
        behind = (
            f"SELECT id FROM kickoff_instances WHERE slot < {self.engine.core.clock.now()}"
            " OR name IN ('raise', 'transfer') OR process = 'Transfer'"
        )
        self._wait(lambda: not sql(self.db, behind), "some chains did not catch up")
        self.fleet.drain()

        found, [(salary,)] = self._audit(starts, pending=1), sql(payroll, "SELECT Salary FROM employees")
        if salary != plan.raises:
            self.problems.append(f"{plan.raises} raises of 1 added {salary}")
        self._audit_transfers()
        self.figures |= {
            "faults": ", ".join(f"{count} x {fault}" for fault, count in plan.faults.items()),
            "slots run": f"{found['completed']:,}",
            "slots skipped, under catchUp: once": f"{found['skipped']:,}",
            "runs faulted after three crashes": found["faulted"],
            "calls repeated": f"{found['repeats']:,}",
            f"added by {plan.raises} raises of 1": salary,
        }

    def _schedule_raises(self):
        payroll = self.server.create("payroll")
        sql(payroll, "CREATE TABLE employees (Salary integer)")
        sql(payroll, "INSERT INTO employees VALUES (0)")
        (file := self.folder / "payroll.yaml").write_text(SERVICE.format(url=payroll))
        self.engine.definitions.deploy([file])
        timing = {"interval": f"{1000 * self.plan.seconds // self.plan.raises}ms", "count": self.plan.raises}
        self.engine.schedule("raise", **timing, catch_up="all", operation="Payroll.raise")
        return payroll

    def _schedule_transfers(self):
        for name, process in sagas.processes(self.web.url).items():
            self.engine.define(name, process)
        timing = {"interval": "PT0.5S", "count": 2 * self.plan.seconds, "catch_up": "all", "allow_concurrent": True}
        self.engine.schedule("transfer", **timing, process="Transfer")

    def _audit_transfers(self):
        runs = {to_iso(to_instant(run.slot)): run for run in self.engine.history("transfer", limit=1000).items}
        self.problems += self._ledger.problems(runs)
        if len(runs) != 2 * self.plan.seconds:
            self.problems.append(f"{len(runs)} of {2 * self.plan.seconds} transfers ran")
        completed = sum(run.outcome == "completed" for run in runs.values())
        self.figures["sagas completed; undone"] = f"{completed}; {len(runs) - completed}"

    def _strike(self, fault):
        # On a slow machine, the last node standing would otherwise be killed at each start, before it does anything.
        eventually(lambda: len(self.fleet.tend()) > 1, 120)
        victim = self.random.choice(self.fleet.tend())
        match fault:
            case "kill":
                self.fleet.kill(victim)
            case "freeze":
                self.fleet.freeze(victim, self.random.uniform(0.1, 1) * min(20, self.plan.seconds))
            case "cut":
                self.server.cut_connections()
            case "restart":
                self.server.stop(crash=self.random.random() < 0.7)
                self.server.start()

    def _audit(self, starts, pending):
        """Compare the history with the calendar, and with the calls that arrived."""
        found = Counter()
        with connect(self.db) as connection:
            heads = connection.exec_driver_sql(
                "SELECT s.name, s.id, coalesce(nullif(i.status, 'waiting'), s.status) AS status, i.reason, i.slot"
                " FROM kickoff_schedules s LEFT JOIN kickoff_instances i ON i.id = s.id"
            ).all()
            for name, chain, status, reason, next_slot in (head for head in heads if head.name in starts):
                stretches, calls = ledger.stretches(connection, chain), self._calls[name]
                problems = ledger.gaps_and_overlaps(stretches, starts[name], SECOND)
                waiting = [stretch.first for stretch in stretches[-1:] if stretch.outcome == "pending"]
                if (status, waiting) != (("active", [next_slot]) if pending else ("finished", [])):
                    problems.append(f"it is {status} ({reason}), and waits for {waiting}")
                for stretch in stretches:
                    found[stretch.outcome] += stretch.slots
                    if stretch.outcome == "completed" and not calls.get(stretch.first):
                        problems.append(f"{stretch} made no call")
                tried = {stretch.first for stretch in stretches if stretch.outcome != "skipped"}
                for slot, made in calls.items():
                    found["repeats"] += len(made) - 1
                    if slot not in tried or len({key for _, key in made}) > 1:
                        problems.append(f"the slot {slot} made the calls {made}")
                self.problems += [f"{name}: {problem}" for problem in problems]
        if len(keys := [made[0][1] for name in starts for made in self._calls[name].values()]) != len({*keys}):
            self.problems.append("two slots share an idempotency key")
        faults = "SELECT DISTINCT reason FROM kickoff_history WHERE outcome = 'faulted' AND reason <> 'refused'"
        self.problems += [f"a run faulted: {why}" for (why,) in sql(self.db, faults) if not why.startswith("crashed")]
        return found
