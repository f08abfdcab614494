"""Functions and task classes."""

from datetime import date
from decimal import Decimal

import pytest

from kickoff import InvalidInput
from kickoff.activities.task import objects
from kickoff.activities.task.signature import signature_of
from tests.support.web import eventually

FUNCTIONS = """
import asyncio
from kickoff import Context
def typed(times: int = 1, run: Context | None = None): return run.input["word"] * times
def checked_only(run: "kickoff.Context"): return run.input["word"]
def short(ctx, times=1): return ctx.input["word"] * times
def positional(run): return run.input["word"]
def optional(context=None): return context.input["word"]
def keyword(*, context): return context.input["word"]
def later(dry_run=False, context=None): return [dry_run, context.attempt]
async def awaited(context):
    await asyncio.sleep(0)
    return context.input["word"]
class Jobs:
    @classmethod
    def method(cls, context): return context.input["word"]
"""


@pytest.mark.parametrize(
    ("name", "output"),
    [
        *(
            (name, "hello")
            for name in (
                "positional",
                "optional",
                "keyword",
                "typed",
                "checked_only",
                "short",
                "awaited",
                "Jobs.method",
            )
        ),
        ("later", [False, 1]),
    ],
)
def test_a_function_gets_the_context_if_it_wants_it(run, module, name, output):
    module(FUNCTIONS)
    assert run(task=f"jobs:{name}", input={"word": "hello"}).output == output


PARAMETERS = """
from __future__ import annotations
import asyncio, functools
from datetime import date
from pydantic import BaseModel
from kickoff import Fault

class Order(BaseModel):
    id: int
    due: date

def ship(order_id: int, express: bool = False): return [order_id, express]
def loose(order_id): return order_id
def option(dry_run=False): return dry_run
def modelled(order: Order): return order.due.isoweekday()
def anything(**numbers: int): return numbers
def by_position(first, second=2, /, *more: int): return [first, second, *more]
@functools.cache
def decorated(order_id: int): return order_id
def generated(): yield from "ab"
async def streamed():
    yield "a"
    yield "b"
async def unawaited(): return asyncio.sleep(0, "slept")

async def decline(): raise Fault("declined", "no funds", {"short": 5})
async def grouped():
    async with asyncio.TaskGroup() as group:
        group.create_task(decline())

class Billing:
    @classmethod
    def nightly(cls): return cls.__name__
class Invoices(Billing): pass
"""


@pytest.mark.parametrize(
    ("name", "input", "output"),
    [
        ("ship", {"order_id": "7"}, [7, False]),
        ("loose", {"order_id": "7"}, "7"),
        ("option", {}, False),
        ("option", {"dry_run": True}, True),
        ("modelled", {"order": {"id": 1, "due": "2027-01-05"}}, 2),
        ("anything", {"a": "1"}, {"a": 1}),
        ("by_position", {"first": 1, "more": ["3"]}, [1, 2, 3]),
        ("decorated", {"order_id": "7"}, 7),
        ("generated", {}, ["a", "b"]),
        ("streamed", {}, ["a", "b"]),
        ("unawaited", {}, "slept"),
    ],
)
def test_parameters_are_filled_from_the_input_and_the_body_runs(run, module, name, input, output):
    module(PARAMETERS)
    assert run(task=f"jobs:{name}", input=input).output == output


@pytest.mark.parametrize(
    ("name", "input", "message"),
    [
        ("ship", {}, "order_id: is required"),
        ("ship", {"order_id": 1.5}, "order_id: should be a valid integer, got a number with a fractional part"),
        ("ship", {"orderid": 1}, "orderid: the function has no such parameter; did you mean 'order_id'?"),
        ("option", {"dry": True}, "dry: the function has no such parameter; did you mean 'dry_run'?"),
        ("modelled", {"order": {"id": 1}}, "order.due: is required"),
    ],
)
def test_an_input_that_does_not_fit_is_a_clear_fault(run, module, name, input, message):
    module(PARAMETERS)
    assert run(task=f"jobs:{name}", input=input).reason == f"invalidInput: {message}"


def test_a_call_becomes_the_input_that_gives_the_same_call(module):
    jobs = module(PARAMETERS)
    assert signature_of(jobs.ship).to_input([7], {"express": True}) == {"order_id": 7, "express": True}
    signature = signature_of(jobs.by_position)
    assert signature.to_arguments(signature.to_input([1, 5, 6], {}), None) == ([1, 5, 6], {})
    for args, message in (([], "missing a required argument: 'order_id'"), (["x"], "order_id: should be a valid int")):
        with pytest.raises(InvalidInput, match=message):
            signature_of(jobs.ship).to_input(args, {})


def test_an_inherited_class_method_runs_on_the_class_that_was_named(run, module):
    assert run(task=module(PARAMETERS).Invoices.nightly).output == "Invoices"


def test_a_function_whose_name_leads_to_other_code_is_refused(run, module):
    with pytest.raises(InvalidInput, match="jobs:decorated is other code"):
        run(task=module(PARAMETERS).decorated.__wrapped__)


def test_a_fault_inside_a_task_group_keeps_its_name(run, module):
    module(PARAMETERS)
    item = run(task="jobs:grouped")
    assert (item.reason, "in decline" in item.error) == ("declined: no funds", True)


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ("jobs:asyncio", "invalidTask: jobs:asyncio is neither a function nor a class"),
        ("jobs:Jobs", "invalidTask: the class Jobs has no method execute"),
    ],
)
def test_what_cannot_be_run(run, module, task, reason):
    module(FUNCTIONS)
    assert run(task=task).reason == reason


def test_an_abort_cancels_an_async_task(timeline, module):
    jobs = module("""
        import asyncio
        events = []
        async def wait():
            events.append("began")
            try:
                await asyncio.sleep(600)
            finally:
                events.append("cleaned up")
    """)
    timeline.engine.schedule("job", task="jobs:wait")
    timeline.settle(until=lambda: jobs.events)
    timeline.engine.abort("job")
    timeline.settle()
    assert (jobs.events, timeline.engine.history("job").items[0].outcome) == (["began", "cleaned up"], "aborted")


TYPED = """
from __future__ import annotations
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from lxml import etree

seen = {}

class Base:
    page_size: int = 0

class Typed(Base):
    rate: Decimal
    enabled: bool = False
    label: str | None = None
    message: etree._Element
    day: date
    hidden: OnlyForTypeCheckers

    def __init__(self): self.loose = None
    def set_limit(self, value: int): self.limit_by_setter = value
    def setSoapAction(self, value: str): self.action_by_setter = value
    @property
    def ratio(self) -> float: return 0
    @ratio.setter
    def ratio(self, value): self.ratio_by_setter = value
    @property
    def fixed(self): return 1
    def execute(self, context): seen.update(vars(self))

@dataclass(frozen=True)
class Frozen:
    count: int
    scale: float = 1
    def execute(self): return self.count * self.scale

class Plain:
    def execute(self, context): return context.input
"""


def test_properties_are_set_and_converted(run, module):
    jobs = module(TYPED)
    given = {"pageSize": "50", "rate": "1.10", "enabled": "TRUE", "label": 7, "day": "2027-01-04", "hidden": "1"}
    run(
        task="jobs:Typed",
        input={**given, "loose": "2", "limit": "3", "soapAction": True, "ratio": "0.5", "database": "a"},
    )
    assert jobs.seen == {
        "page_size": 50,
        "rate": Decimal("1.10"),
        "enabled": True,
        "label": "7",
        "day": date(2027, 1, 4),
        "hidden": "1",
        "loose": "2",
        "limit_by_setter": 3,
        "action_by_setter": "true",
        "ratio_by_setter": 0.5,
        "database": "a",
    }


def test_xml_becomes_an_element_unless_text_is_wanted(run, module):
    jobs = module(TYPED)
    run(task="jobs:Typed", input={"loose": {"$xml": "<a>é</a>"}, "label": {"$xml": "<b/>"}, "message": "<c/>"})
    assert (jobs.seen["loose"].text, jobs.seen["label"], jobs.seen["message"].tag) == ("é", "<b/>", "c")


def test_a_constructor_takes_its_arguments_from_the_input(run, module):
    module(TYPED)
    assert run(task="jobs:Frozen", input={"count": "4", "scale": "0.5"}).output == 2


def test_a_class_without_properties_reads_the_context(run, module):
    module(TYPED)
    assert run(task="jobs:Plain", input={"any": 1}).output == {"any": 1}


@pytest.mark.parametrize(
    ("input", "message"),
    [
        ({"enabeld": True}, "Typed has no property 'enabeld'; did you mean 'enabled'?"),
        ({"limt": 1}, "Typed has no property 'limt'; did you mean 'limit'?"),
        ({"execute": 1}, "Typed has no property 'execute'"),
        ({"fixed": 1}, "Typed has no property 'fixed'"),
        ({"__class__": 1}, "Typed has no property '__class__'"),
        ({"pageSize": "many"}, "pageSize: the value should be a valid integer"),
        ({"message": {"$xml": "<a>"}}, "message: malformed XML"),
    ],
)
def test_a_bad_property_is_a_clear_fault(run, module, input, message):
    module(TYPED)
    assert run(task="jobs:Typed", input=input).reason.startswith(f"invalidProperty: {message}")


COUNTER = """
import threading
events, gate, broken = [], threading.Event(), []
gate.set()

class Counter:
    tag: str = ""
    def init(self):
        if broken:
            raise broken.pop()
        self.runs = 0
        events.append(f"init {self.tag}")
    def execute(self):
        self.runs += 1
        events.append(f"run {self.tag}{self.runs}")
        gate.wait(20)
    def destroy(self):
        events.append(f"destroy {self.tag}")
        if self.tag == "bad":
            raise ValueError("cannot let go")
"""


def counter(timeline, name, tag, **fields):
    timeline.engine.schedule(name, interval="PT1M", task="jobs:Counter", input={"tag": tag}, **fields)


def test_a_schedule_keeps_its_object_until_its_input_changes_or_the_node_stops(timeline, module):
    jobs = module(COUNTER)
    counter(timeline, "job", "a")
    timeline.advance("PT1M")
    timeline.engine.run("job")
    timeline.settle()
    counter(timeline, "job", "b")
    timeline.advance("PT1M")
    timeline.node.close()
    assert jobs.events == ["init a", "run a1", "run a2", "run a3", "destroy a", "init b", "run b1", "destroy b"]


def test_schedules_share_no_object_and_a_failing_destroy_harms_no_other(timeline, module, caplog):
    jobs = module(COUNTER)
    for name, tag in (("first", "bad"), ("second", "a"), ("third", "a")):
        counter(timeline, name, tag)
        timeline.settle()
    timeline.node.close()
    assert (jobs.events.count("run a1"), jobs.events.count("destroy a")) == (2, 2)
    assert "cannot let go" in caplog.text


def test_an_object_is_not_destroyed_while_it_runs(timeline, module):
    jobs = module(COUNTER)
    jobs.gate.clear()
    counter(timeline, "job", "a")
    timeline.settle(until=lambda: "run a1" in jobs.events)
    timeline.node.close()
    assert "destroy a" not in jobs.events
    jobs.gate.set()
    eventually(lambda: jobs.events == ["init a", "run a1", "destroy a"])


def test_a_failed_init_is_tried_again(timeline, module):
    jobs = module(COUNTER)
    jobs.broken.append(OSError("not yet"))
    counter(timeline, "job", "a")
    timeline.advance("PT1M")
    assert [item.reason for item in timeline.engine.history("job").items] == [None, "OSError: not yet"]
    assert jobs.events == ["init a", "run a1"]


def test_the_least_recently_used_object_goes_when_there_are_too_many(timeline, module, monkeypatch):
    monkeypatch.setattr(objects, "MAX_OBJECTS", 1)
    jobs = module(COUNTER)
    for tag in "ab":
        counter(timeline, tag, tag)
        timeline.settle()
    assert jobs.events == ["init a", "run a1", "destroy a", "init b", "run b1"]


def test_each_invoke_of_a_process_has_an_object_of_its_own(timeline, module):
    jobs = module(COUNTER)
    timeline.engine.define("twice", {"sequence": [{"invoke": {"task": "jobs:Counter", "input": {"tag": "a"}}}] * 2})
    timeline.engine.start("twice")
    timeline.settle()
    assert jobs.events == ["init a", "run a1", "destroy a"] * 2


def test_an_async_object_stays_on_the_loop_of_its_init(timeline, module):
    jobs = module("""
        import asyncio
        loops = []
        class Client:
            async def init(self): loops.append(asyncio.get_running_loop())
            execute = destroy = init
    """)
    timeline.engine.schedule("job", interval="PT1M", task="jobs:Client")
    timeline.advance("PT1M")
    timeline.node.close()
    assert (len(jobs.loops), len(set(jobs.loops))) == (4, 1)
