"""Replacing steps on a Timeline."""

from unittest.mock import Mock

import pytest

from kickoff import Fault, step, workflow
from tests.support.shop import ORDER, charge, fulfil, refund, ship


@workflow
async def reselling():
    return await step(fulfil, ORDER), await step(url="https://example.com/rates")


def test_a_fake_gets_the_steps_arguments_and_outlasts_an_outage(timeline, done):
    async def fake_ship(name):
        assert name in ORDER.items

    timeline.fake(charge, lambda order, cents: {"order": order.id, "amount": cents, "day": "2027-01-01"})
    timeline.fake(ship, fake_ship)
    timeline.fake(refund, refunds := Mock(return_value=None))
    handle = timeline.engine.enqueue(fulfil, ORDER)
    timeline.settle()
    timeline.outage(until="2027-02-01")
    assert (handle.result(timeout=0), done) == ("refunded", [])
    assert refunds.call_args.args[0].amount == 1250


def test_a_child_and_an_activity_can_be_faked(timeline):
    timeline.fake(fulfil, lambda order: f"sold {order.id}")
    timeline.fake("https://example.com/rates", lambda request: {"status": 200})
    handle = timeline.engine.enqueue(reselling)
    timeline.settle()
    assert handle.result(timeout=0) == ["sold 7", {"status": 200}]
    timeline.fake(fulfil, Mock(side_effect=KeyError("gone")))
    handle = timeline.engine.enqueue(reselling)
    timeline.settle()
    with pytest.raises(Fault, match="KeyError"):
        handle.result(timeout=0)
