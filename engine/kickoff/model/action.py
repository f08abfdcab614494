"""What a schedule or an invoke does, and how it is retried."""

from typing import Any, Literal, Self, get_args, get_origin

from pydantic import Field, ValidationInfo, field_validator, model_validator
from pydantic.alias_generators import to_camel

from kickoff.model.action_values import DurationText, FaultNames, Mail, Name, Text, split_addresses, split_words
from kickoff.model.activities import KINDS, kind_of
from kickoff.model.errors import InvalidInput, within
from kickoff.model.inputs import Input, not_boolean
from kickoff.model.values import Fields, Json, loads, storable

__all__ = ["KINDS", "MAPPINGS", "Action", "DurationText", "Mail", "Text", "kind_of", "split_addresses", "split_words"]


def _is_mapping(annotation: object) -> bool:
    shapes = (get_origin(shape) or shape for shape in get_args(annotation))
    return any(isinstance(shape, type) and issubclass(shape, dict | Input) for shape in shapes)


def _from_json_text(value: object) -> object:
    """A command line or a form can only give a mapping as text."""
    try:
        return loads(value) if isinstance(value, str) and value.lstrip().startswith("{") else value
    except InvalidInput as error:
        raise ValueError(str(error)) from None


_MODELS = [kind.fields for kind in KINDS.values() if kind.fields]
_KIND_OF_FIELD = {field: next(iter(model.model_fields)) for model in _MODELS for field in model.model_fields}
# pydantic lists the fields of the last base first.
_EveryKind: Any = type("_EveryKind", tuple(reversed(_MODELS)), {"__module__": __name__})

MAPPINGS = ("input", *(name for name, field in _EveryKind.model_fields.items() if _is_mapping(field.annotation)))


class Action(_EveryKind, Input):  # type: ignore[misc]
    input: Fields | None = None
    """Parameters of the operation, properties of the task, or inputs of the process."""
    timeout: DurationText | None = None
    """Fault an attempt that takes longer than this."""
    retries: int = Field(0, ge=0, le=1000)
    """How many more attempts follow a fault."""
    retry_delay: DurationText | None = None
    """The wait before the first retry, PT10S by default. It doubles each time, up to an hour."""
    no_retry: FaultNames | None = None
    """Faults that are not worth a retry. The name of a Python exception's class covers its subclasses too."""
    pool: Name | None = None
    """Keep to the limits of this pool, which hold across all nodes."""
    pool_key: Name | None = None
    """Whose share of the pool to use, if its limits are for each key."""
    priority: int = Field(0, ge=-1_000_000, le=1_000_000)
    """Of the calls that wait, those with a higher one start first."""
    on_crash: Literal["rerun", "fault"] = "rerun"
    """What becomes of an attempt that a crash cuts off."""

    _read_mappings = field_validator(*MAPPINGS, mode="before")(_from_json_text)
    _read_retries = field_validator("retries", "priority", mode="before")(not_boolean)

    @field_validator("input", "body", "args", mode="before")
    @classmethod
    def _in_json_form(cls, value: object, info: ValidationInfo) -> Json:
        with within(str(info.field_name)):
            return storable(value)

    @model_validator(mode="before")
    @classmethod
    def _take_options_of_code(cls, given: Any) -> Any:
        """What `@task` and `@workflow` make knows its own name and options."""
        code = isinstance(given, dict) and (given.get("task") or given.get("process"))
        return code.complete_action(given) if code and hasattr(code, "complete_action") else given

    @model_validator(mode="after")
    def _check_action(self) -> Self:
        values = vars(self)
        present = {name for name in self.model_fields_set if values[name] is not None and values[name] is not False}
        fields = [field for field in _KIND_OF_FIELD if field in present]
        kinds = [to_camel(field) for field in fields if _KIND_OF_FIELD[field] == field]
        if len(kinds) > 1:
            raise InvalidInput(f"cannot stand beside {kinds[0]}; a run does one thing", kinds[1])
        for field in fields:
            if _KIND_OF_FIELD[field] not in present:
                raise InvalidInput(f"has a meaning only beside {to_camel(_KIND_OF_FIELD[field])}", to_camel(field))
        if self.pool_key is not None and self.pool is None:
            raise InvalidInput("has a meaning only beside pool", "poolKey")
        return self
