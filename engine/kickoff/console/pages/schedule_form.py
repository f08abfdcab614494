"""The form for a schedule, generated from its model. A field that no section places is shown among the last."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic.alias_generators import to_camel, to_snake

from kickoff.console.pages.forms import Field, FieldType, Form
from kickoff.model.action import Mail
from kickoff.model.activities import KINDS, kind_of
from kickoff.model.schedule import Schedule
from kickoff.model.values import Fields, Json

COMMON = ("startDate", "interval", "cron", "timezone")
FOLDED = {
    "Input": ("input",),
    "Repeats and end": ("count", "repeatCount", "endDate", "jitter", "catchUp", "manual"),
    "Working days": ("calendar", "onHoliday", "businessDay"),
    "Dependencies and limits": ("after", "dueBy", "pool", "poolKey", "priority"),
    "Failures and alerts": ("timeout", "retries", "retryDelay", "noRetry", "onCrash", "alert", "deadline"),
}

_NAME = Field("name", "Name", help="Without one, a name is made up.", example="nightly-transfer")
_LABELS = {
    "url": "URL",
    "cwd": "Folder",
    "env": "Environment",
    "stdin": "Standard input",
    "timezone": "Time zone",
    "args": "Arguments",
}
_TYPES: dict[str, FieldType] = {
    "body": "textOrJson",
    "command": "textOrJson",
    "calendar": "textOrJson",
    "args": "json",
    "input": "json",
    "isolate": "line",
    "stdin": "text",
    "description": "text",
    "mail.body": "text",
}
_EXAMPLES = {
    "startDate": "now, or 2027-01-04T09:00:00Z",
    "interval": "PT30M",
    "isolate": "true or false",
    "cron": "30 2 * * MON-FRI",
    "timezone": "Europe/Berlin",
    "calendar": "market=NYSE",
    "after": "extract, rates",
    "dueBy": "06:00",
    "url": "https://example.com/transfer",
    "headers": "Authorization: Bearer ${env:TOKEN}",
    "operation": "Service.Operation",
    "task": "reports:send",
    "env": "NAME: value",
    "input": '{"name": "value"}',
    "alert": "mailto:ops@example.com",
}


@cache
def _fields() -> dict[str, Field]:
    properties = {name: it for name, it in Schedule.model_json_schema()["properties"].items() if name != "mail"}
    properties |= {f"mail.{name}": it for name, it in Mail.model_json_schema()["properties"].items()}
    return {name: _field(name, schema) for name, schema in properties.items()}


def _field(name: str, schema: Mapping[str, Any]) -> Field:
    shape = schema.get("anyOf", [schema])[0]
    by_shape: dict[str, FieldType] = {"boolean": "flag", "array": "words", "object": "pairs"}
    return Field(
        name,
        label=_LABELS.get(name, to_snake(name.rpartition(".")[2]).replace("_", " ").capitalize()),
        type=_TYPES.get(name) or ("choice" if "enum" in shape else by_shape.get(shape.get("type"), "line")),
        help=schema.get("description", ""),
        example=_EXAMPLES.get(name, ""),
        choices=shape.get("enum", ()),
    )


@cache
def _sections() -> dict[str, tuple[str, list[str]]]:
    """Each kind of activity's label, and the form's fields for it."""
    return {
        name: (kind.label, [it for it in _fields() if it.partition(".")[0] in map(to_camel, kind.fields.model_fields)])
        for name, kind in KINDS.items()
        if kind.fields
    }


class ScheduleForm(Form):
    common = COMMON

    def __init__(self, values: Fields, *, with_name: bool) -> None:
        defaults = {name: field.choices[0] for name, field in _fields().items() if field.type == "choice"}
        mail = {f"mail.{name}": value for name, value in values.get("mail", {}).items()}
        super().__init__([*[_NAME] * with_name, *_fields().values()], {**defaults, **values, **mail})
        self.kind = self.texts.get("_kind") or kind_of(values) or "url"
        self.kinds = _sections()
        placed = {*COMMON}.union(*FOLDED.values(), *(names for _, names in self.kinds.values()))
        self.folded = {**FOLDED, "Overlap, placement and labels": [name for name in _fields() if name not in placed]}

    def suggest(self, name: str, choices: list[str]) -> None:
        self.fields[name] = replace(self.fields[name], choices=choices)

    def holds_anything(self, names: list[str]) -> bool:
        filled = (name for name in names if self.texts.get(name, "") not in ("", *self.fields[name].choices[:1]))
        return any(filled) or self.field_at_fault in names

    def schedule(self) -> Fields:
        return _nest_mail({name: value for name, value in self.values().items() if name != "name"}, {})

    def changes(self, stored: Fields) -> Fields:
        """None for a field that was emptied."""
        changes = {name: self[name] for name in self.changed()}
        if changes.get("body") is not None and isinstance(stored.get("body"), str):
            changes["body"] = self.texts["body"]  # text stays text, even if it reads as JSON
        return _nest_mail(changes, stored.get("mail", {}))


def _nest_mail(flat: Fields, stored: Fields) -> Fields:
    fields: dict[str, Json] = {name: value for name, value in flat.items() if not name.startswith("mail.")}
    if parts := {name.removeprefix("mail."): value for name, value in flat.items() if name not in fields}:
        fields["mail"] = {name: value for name, value in (stored | parts).items() if value is not None} or None
    return fields
