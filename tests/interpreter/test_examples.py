"""The example processes do what their comments say."""

import pytest

from kickoff.model.errors import Fault
from tests.support.needs import ROOT


@pytest.fixture
def engine(timeline, monkeypatch):
    folder = ROOT / "definitions"
    monkeypatch.syspath_prepend(folder)
    timeline.engine.definitions.deploy([folder / f"{name}.yaml" for name in ("end_of_day", "order_saga", "approval")])
    return timeline.engine


def test_the_end_of_day_transfer(timeline, engine):
    timeline.advance("P1D")
    assert engine.history("end-of-day").items[0].output == "Sent 3 files, 66000 bytes"


@pytest.mark.parametrize(
    ("item", "amount", "fault", "undone"),
    [("piano", 900, "undeliverable", ["refund", "release"]), ("yacht", 9000, "paymentDeclined", ["release"])],
)
def test_the_order_saga(timeline, engine, item, amount, fault, undone):
    good = engine.messages.send("Order", "place", {"item": "lamp", "amount": "40"})
    bad = engine.messages.send("Order", "place", {"item": item, "amount": amount})
    timeline.settle()
    assert [*engine.messages.reply(good.ticket)] == ["parcel"]
    with pytest.raises(Fault, match=fault):
        engine.messages.reply(bad.ticket)
    assert [step.label for step in engine.instance(bad.instance).trail if step.label in ("refund", "release")] == undone


def test_the_approval(timeline, engine):
    for name in ("E7", "E8"):
        engine.start("Approval", {"expense": name}, name=name)
    timeline.advance("PT25H")
    engine.messages.send("Approval", "approve", {"expense": "E7"})
    timeline.advance("P3D")
    assert [engine.instance(name).output for name in ("E7", "E8")] == ["approved", "expired"]
    assert [step.label for step in engine.instance("E7").trail].count("remind") == 1


def test_the_subscription(timeline, engine):
    assert engine.definitions.deploy(ROOT / "definitions" / "subscription.yaml").warnings == []
    handle = engine.handle(engine.start("Subscription", {"customer": "ada"}).id)
    timeline.advance("P65D")
    engine.messages.send("Subscription", "cancel", {"customer": "ada"})
    timeline.settle()
    assert handle.result(timeout=0) == "cancelled in month 3"
