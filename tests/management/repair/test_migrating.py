from tests.support.orders import call

APPROVAL = "{name: approval, receive: %s, match: {n: '{{ n }}'}}"
REST = "{name: rest, wait: {for: PT1H}}"


def process(*steps):
    return f"{{inputs: {{n: integer}}, sequence: [{', '.join(steps)}]}}"


def test_those_that_can_move_do_and_the_others_stay_with_a_reason(each_shop):
    shop, engine = each_shop, each_shop.engine
    old = process(call("charge"), APPROVAL % "ok", REST, call("mail"))
    moves, stays = (shop.start(old, input={"n": n}) for n in (1, 2))
    engine.messages.send("Order", "ok", {"n": 2})
    shop.timeline.settle()
    shop.define(process(call("audit"), call("charge"), APPROVAL % "approve", call("thank")))
    dry = engine.migrate("Order", dry_run=True)
    assert engine.instance(moves).version == 1
    assert dry == engine.migrate("Order")
    assert (dry.moved, [(it.id, it.reason) for it in dry.left]) == (
        [moves],
        [(stays, "its step 'rest' is not in the newest version")],
    )
    engine.messages.send("Order", "approve", {"n": 1})
    shop.timeline.advance("PT1H")
    assert shop.steps == ["charge", "charge", "thank", "mail"]
    assert [step.name for step in engine.steps(moves).items] == ["charge", "approval", "thank"]
    change = engine.changes(moves).items[0]
    assert (change.action, change.before, change.after) == ("migrate", {"version": 1}, {"version": 2})


def test_an_instance_that_is_running_a_step_stays(shop):
    shop.slow.add("charge")
    shop.define(process(call("charge")))
    shop.engine.start("Order", {"n": 1})
    shop.timeline.settle(until=lambda: shop.calls)
    shop.define(process(call("charge"), call("mail")))
    assert [it.reason for it in shop.engine.migrate("Order").left] == [
        "it is running a step; migrate again when it waits"
    ]


def test_a_blocked_instance_moves_and_stays_blocked(shop):
    id = shop.start(process(call("ship", ", onFault: block")), input={"n": 1})
    shop.define(process(call("ship", ", onFault: block"), call("mail")))
    assert (shop.engine.migrate("Order").moved, shop.engine.instance(id).status) == ([id], "blocked")
    assert (shop.resume(id).status, shop.steps) == ("completed", ["ship", "ship", "mail"])
