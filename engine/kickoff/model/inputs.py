"""The base of every input model, and the one way in which its errors are worded."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema

from kickoff.model.errors import InvalidInput, quoted, suggestion

MAX_NAME_LENGTH = 190
_MANY_FIELDS = 100
INSTANCE_ID = re.compile(r"([0-9]{1,18})\.([0-9]{1,18})")


class Model(BaseModel):
    """`start_date` in Python is `startDate` in JSON, YAML and forms."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class Input(Model):
    """A model of what users give us."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type[BaseModel], handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        _stop_at_first_bad_item(handler.resolve_ref_schema(schema))
        return schema

    @model_validator(mode="before")
    @classmethod
    def _keep_one_unknown_field(cls, given: object) -> object:
        """pydantic describes every unknown field, which for a body full of them takes a hundred times its size."""
        if isinstance(given, dict) and len(given) > _MANY_FIELDS:
            known = {*cls.model_fields, *(field.alias for field in cls.model_fields.values())}
            return next(({name: value} for name, value in given.items() if name not in known), given)
        return given

    @classmethod
    def parse(cls, given: object) -> Self:
        """Validate `given`, or raise `InvalidInput` for its first mistake."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            mistakes = error.errors(include_url=False)
            # A misspelt field also shows up as a missing one, and the misspelling says more.
            unknown = [mistake for mistake in mistakes if mistake["type"] == "extra_forbidden"]
            raise cls._explain((unknown or mistakes)[0]) from None

    @classmethod
    def _explain(cls, mistake: Mapping[str, Any]) -> InvalidInput:
        path = [to_camel(part) if part in cls.model_fields else part for part in mistake["loc"]]
        match mistake["type"]:
            case "extra_forbidden":
                known = map(to_camel, cls.model_fields) if len(path) == 1 else ()
                cause = f"unknown field{suggestion(path[-1], known)}"
            case "missing":
                cause = "is required"
            case "model_type" | "dict_type" if mistake["input"] is None:
                cause = "is empty; expected a mapping of names to values"
            case "model_type" | "dict_type":
                cause = f"expected a mapping of names to values, not {quoted(mistake['input'])}"
            case "value_error":
                cause = str(mistake["ctx"]["error"])
            case _:
                rule = re.sub(r"^(Input|String|List) should", "should", mistake["msg"]).partition(", unable to")[0]
                cause = f"{quoted(mistake['input'])} {rule}"
        return InvalidInput(cause, *path)


def _stop_at_first_bad_item(schema: object) -> None:
    """Only one mistake is reported, so a list of a million need not have each of them described."""
    if isinstance(schema, dict):
        if schema.get("type") in ("list", "dict"):
            schema["fail_fast"] = True
        schema = [part for name, part in schema.items() if name != "default"]
    for part in schema if isinstance(schema, list) else ():
        _stop_at_first_bad_item(part)


def as_name(name: object, field: str = "name") -> str:
    """A name to look something up by."""
    if not isinstance(name, str):
        raise InvalidInput(f"{quoted(name)} should be text", field)
    return name.strip()


def check_name(name: object) -> str:
    """A name must be usable as it stands in a URL path, on a command line and as a key in every database."""
    if not isinstance(name, str) or not name.strip():
        raise InvalidInput("must be text, and not empty", "name")
    if len(name) > MAX_NAME_LENGTH:
        raise InvalidInput(f"has {len(name):,} characters; the limit is {MAX_NAME_LENGTH}", "name")
    if "/" in name or not name.isprintable() or not name.strip("."):
        raise InvalidInput(f"{quoted(name)} may not hold a slash or a control character, or be dots alone", "name")
    if INSTANCE_ID.fullmatch(name.strip()):
        raise InvalidInput(f"{quoted(name)} would be taken for an instance id", "name")
    return name.strip()


def not_boolean(value: object) -> object:
    """pydantic would read `retries: true` as 1."""
    if isinstance(value, bool):
        raise ValueError(f"{quoted(str(value).lower())} should be a valid integer")
    return value


def _one_line(text: str) -> str:
    text = text.strip()
    if not text.isprintable():
        raise ValueError(f"{quoted(text)} may not hold a line break or a control character")
    return text


Line = Annotated[str, AfterValidator(_one_line)]
GroupName = Annotated[Line, Field(max_length=MAX_NAME_LENGTH)]
