import pytest

from kickoff.console import create_app
from kickoff.model.errors import InvalidInput
from tests.support.api import PASSWORD, csrf_token, log_in
from tests.support.bpel import BUY, outline
from tests.support.needs import ROOT


@pytest.fixture
def process(shop):
    shop.deploy(BUY)
    return shop.engine.definitions.process("P")


def test_the_parameters_come_from_the_schema(process):
    assert [(each.name, each.type, each.required) for each in process.parameters] == [
        ("id", "integer", True),
        ("due", "dateTime", False),
        ("note", "string", False),
        ("line", "list", False),
        ("rush", "boolean", False),
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"id": " 7 ", "due": "2027/07/04 09:00"}, "order(id(7) due(2027-07-04T09:00:00+02:00))"),
        ({"rush": "True", "note": "<b> & c", "id": 7}, "order@rush=true(id(7) !note(<b> & c))"),
        ({"id": 7, "line": '[{"item": "tea", "count": 2}]'}, "order(id(7) line(item(tea) count(2)))"),
        ({"body": '<order xmlns="urn:shop"><id>7</id></order>'}, "order(id(7))"),
    ],
)
def test_typed_fields_become_the_message(process, given, message):
    accepted = process.accept(given)
    assert outline(accepted["message"]["body"]) == message
    assert process.accept(accepted) == accepted


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({}, "id: is required"),
        ({"id": 7, "notes": ""}, "notes: unknown field; did you mean 'note'?"),
        ({"id": "seven"}, "Element 'id': 'seven' is not a valid value"),
        ({"id": [7]}, "id: should be a single value"),
        ({"id": 7, "due": "04/01/2027"}, "due: '04/01/2027' could have the day or the month first"),
        ({"id": 7, "line": [{"item": "tea"}]}, "line.count: is required"),
        ({"id": 7, "note": "a\0"}, r"note: 'a\x00' holds a character that XML cannot carry"),
        ({"id": 7, "note": "\uffff"}, r"note: '\uffff' holds a character that XML cannot carry"),
        ({"body": "<notice/>"}, "body: expected the element {urn:shop}order"),
    ],
)
def test_a_bad_field_is_named(process, given, told):
    with pytest.raises(InvalidInput) as raised:
        process.accept(given)
    assert str(raised.value).startswith(told)


def test_with_several_start_messages_a_field_says_which(shop):
    branches = "".join(
        f'<onMessage partnerLink="client" operation="{it}"><empty/></onMessage>' for it in ("buy", "tell")
    )
    shop.deploy(f'<pick createInstance="yes">{branches}</pick>')
    started = shop.engine.start("P", {"operation": "tell", "id": 7})
    assert outline(started.input["message"]["body"]) == "notice(id(7))"


def test_the_console_starts_the_example_from_a_form(shop):
    shop.engine.definitions.deploy(ROOT / "definitions" / "oracle")
    shop.engine.access.add_user("ann", PASSWORD, "operator")
    client = create_app(shop.engine).test_client()
    log_in(client, "ann")
    fields = {"csrf_token": csrf_token(client.get("/start/BpelKickoff")), "startDate": "2027-01-04 10:00"}
    assert "minExclusive" in client.post("/start/BpelKickoff", data={**fields, "interval": "PT0S"}).text
    assert client.post("/start/BpelKickoff", data={**fields, "interval": "PT30M"}).location.startswith("/instances/")
    shop.timeline.advance("PT10M")
    assert [f"{item.wakes_at:%H:%M}" for item in shop.engine.instances().items] == ["09:30"]
