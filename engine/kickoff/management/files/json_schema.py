"""The JSON Schema of definition files, for editors. `kickoff check` knows more than it can say."""

from collections.abc import Iterable

from pydantic.json_schema import models_json_schema

from kickoff.languages.yaml import syntax
from kickoff.languages.yaml.inputs import Declaration
from kickoff.model.action import Action
from kickoff.model.pool import Pool
from kickoff.model.schedule import Schedule
from kickoff.model.values import Fields

_TEMPLATE = {"type": "string", "pattern": r"\{[{%]"}
_SCALAR = ["string", "number", "boolean"]


def json_schema() -> Fields:
    models = models_json_schema([(model, "validation") for model in (Schedule, Action, Declaration, Pool)])[1]["$defs"]
    action = {name: _or(field, _TEMPLATE) for name, field in _as_typed(models.pop("Action"))["properties"].items()}
    words = [word for word, entry in syntax.ACTIVITIES.items() if "null" in entry.value.get("type", ["null"])]
    definitions = {
        **models,
        "Schedule": _as_typed(models["Schedule"]),
        "Pool": _as_typed(models["Pool"]),
        "Calendar": _as_typed(models["Calendar"]),
        "process": _or(
            _one_activity(syntax.ON_A_PROCESS),
            _only({**syntax.BESIDE_A_WORKFLOW, "workflow": syntax.WORKFLOW}, ["workflow"]),
        ),
        "step": _or({"enum": [word for word in words if "$ref" not in syntax.ACTIVITIES[word].value]}, _one_activity()),
        "block": _or(_ref("step"), {"type": "array", "items": _ref("step"), "minItems": 1}),
        "request": _or(_only(action | syntax.ON_FAULT), {"const": "schedule"}),
        "inputs": _by_name(_or(_ref("Declaration"), models["Declaration"]["properties"]["type"], {"type": "null"})),
        "deadline": _only(syntax.DEADLINE) | {"minProperties": 1, "maxProperties": 1},
        "alarm": _only(syntax.ALARM) | {"minProperties": 1},
        "branch": _only(syntax.BRANCH, syntax.BRANCH),
        "choice": _or(_only(syntax.ON_MESSAGE, ["receive"]), _only(syntax.ON_DEADLINE, ["wait"])),
        "event": _or(_only(syntax.ON_MESSAGE, ["receive"]), _only(syntax.ON_ALARM, ["wait"])),
    }
    sections = {
        "schedules": _by_name(_ref("Schedule")),
        "processes": _by_name(_ref("process")),
        "pools": _by_name(_ref("Pool")),
        "calendars": _by_name(_ref("Calendar")),
        **dict.fromkeys(("classes", "locations"), _by_name({"type": "string"})),
        "partners": _by_name(_only({**action, "reply": True})),
        **dict.fromkeys(("dataServices", "dataSources", "applications"), _by_name({"type": ["object", "string"]})),
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Kickoff definitions",
        **_only(sections),
        "patternProperties": {"^x-": {"description": "A place for YAML anchors."}},
        "$defs": definitions,
    }


def _one_activity(further: Fields | None = None) -> Fields:
    """A step's own fields are checked once, whichever activity it is, so that nesting costs a validator little."""
    shared = {**syntax.ON_ANY_STEP, **(further or {})}
    forms = [
        _only({**entry.companions, word: entry.value, **dict.fromkeys(shared, True)}, [word, *entry.required])
        for word, entry in syntax.ACTIVITIES.items()
    ]
    return {"type": "object", "properties": shared, "anyOf": forms}


def _as_typed(model: Fields) -> Fields:
    """Where the model takes text, a file may have a number or a boolean; where a list of words, one line of them."""

    def loosen(schema: object) -> object:
        if not isinstance(schema, dict):
            return [*map(loosen, schema)] if isinstance(schema, list) else schema
        loose = {key: loosen(value) for key, value in schema.items()}
        if loose.get("type") == "string" and "enum" not in loose:
            loose["type"] = _SCALAR
        elif loose.get("type") == "array":
            loose["type"] = ["array", "string"]
        return loose

    return {**model, "properties": loosen(model["properties"])}


def _only(properties: Fields, required: Iterable[str] = ()) -> Fields:
    return {"type": "object", "required": [*required], "properties": properties, "additionalProperties": False}


def _by_name(entry: Fields) -> Fields:
    return {"type": ["object", "null"], "additionalProperties": entry}


def _or(*schemas: Fields) -> Fields:
    return {"anyOf": [*schemas]}


def _ref(definition: str) -> Fields:
    return {"$ref": f"#/$defs/{definition}"}
