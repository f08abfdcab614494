"""Forms: from values to what a field shows, and from what was typed back to values. The engine does the checking."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from flask import render_template, request

from kickoff.console.api.problems import status_of
from kickoff.console.pages.display import as_text, brief
from kickoff.interpreter.definition import Parameter
from kickoff.model.errors import InvalidInput, KickoffError, quoted, within
from kickoff.model.values import Fields, Json, NotJson, dumps, loads

FieldType = Literal["line", "password", "flag", "choice", "words", "text", "json", "textOrJson", "pairs", "items"]

_LOOKS_LIKE_JSON = re.compile(r'\s*[\[{]\s*"')


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    type: FieldType = "line"
    help: str = ""
    example: str = ""
    choices: Sequence[str] = ()
    """What a choice offers, or a line suggests."""
    autocomplete: str = "off"

    def show(self, value: Json) -> str:
        if value is None:
            return ""
        match self.type:
            case "flag":
                return "true" if value else ""
            case "items" if any("," in item for item in value):
                return dumps(value)
            case "words" | "items":
                return ", ".join(value)
            case "pairs" if not any("\n" in text or text != text.strip() for text in value.values()):
                return "\n".join(f"{name}: {text}" for name, text in value.items())
        return as_text(value)

    def read(self, text: str) -> Json:
        """None if it was left empty."""
        if not (text if self.type == "password" else text.strip()):
            return None
        match self.type:
            case "password" | "text":
                return text
            case "json":
                return loads(text)
            case "textOrJson":
                return _text_or_json(text)
            case "items":
                return (
                    loads(text) if text.lstrip().startswith("[") else [*filter(None, map(str.strip, text.split(",")))]
                )
            case "pairs":
                return loads(text) if text.lstrip().startswith("{") else _pairs(text)
        return text.strip()


def parameter_field(parameter: Parameter) -> Field:
    """The engine takes every type as text, so only `any` has to be told apart here."""
    types: dict[str, FieldType] = {"any": "textOrJson", "list": "json", "object": "json", "xml": "text"}
    notes = [parameter.description, f"({parameter.type}, {'required' if parameter.required else 'optional'})"]
    return Field(
        parameter.name,
        parameter.name,
        types.get(parameter.type, "line"),
        help=" ".join(notes).strip(),
        example="" if parameter.default is None else brief(parameter.default),
        choices=("true", "false") if parameter.type == "boolean" else (),
    )


def _text_or_json(text: str) -> Json:
    try:
        return loads(text) if text.lstrip().startswith(("[", "{")) else text
    except NotJson:
        if _LOOKS_LIKE_JSON.match(text):
            raise
        return text


def _pairs(text: str) -> dict[str, str]:
    pairs = {}
    for line in filter(str.strip, text.split("\n")):
        match = re.fullmatch(r"([^:=]+)[:=](.*)", line)
        if not match:
            raise InvalidInput(f"{quoted(line)} should be a name, a colon and a value")
        if (name := match[1].strip()) in pairs:
            raise InvalidInput(f"{quoted(name)} is given twice")
        pairs[name] = match[2].strip()
    return pairs


def _as_a_browser_sends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\N{REPLACEMENT CHARACTER}")


class Form:
    """Shows `values` at first, and after a POST what was typed. Names that begin with _ steer the page itself."""

    def __init__(self, fields: Iterable[Field], values: Mapping[str, Json] | None = None) -> None:
        self.fields = {field.name: field for field in fields}
        self.error: KickoffError | None = None
        self.is_posted = request.method == "POST"
        self.intent = request.form.get("_do", "submit") if self.is_posted else None
        """Which of its buttons was pressed."""
        if self.is_posted:
            # Browsers send every line break as CRLF.
            self.texts = {name: text.replace("\r\n", "\n") for name, text in request.form.items()}
        else:
            self.texts = {name: field.show((values or {}).get(name)) for name, field in self.fields.items()}
        self.shown_at_first = self.texts.get("_was", "{}") if self.is_posted else dumps(self.texts)
        """A form that saves only what was changed sends this back as `_was`."""

    def changed(self) -> list[str]:
        """The fields whose text differs from what the form showed at first.

        Saving only those undoes nothing that someone else has done meanwhile.
        """
        was = loads(self.shown_at_first)
        if not isinstance(was, dict):
            raise InvalidInput("the form is damaged; open it again")
        return [name for name in self.fields if _as_a_browser_sends(str(was.get(name, ""))) != self.texts.get(name, "")]

    def __getitem__(self, name: str) -> Json:
        with within(name):
            return self.fields.get(name, Field(name, name)).read(self.texts.get(name, ""))

    def values(self) -> Fields:
        """Whatever is filled in. A name that the form does not have is passed on, for the engine to refuse."""
        names = [name for name in self.texts if name in self.fields or not name.startswith(("_", "csrf_token"))]
        return {name: value for name in names if (value := self[name]) is not None}

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Keep the block's refusal, to show it with the form."""
        try:
            yield
        except KickoffError as error:
            self.error = error

    @property
    def field_at_fault(self) -> str | None:
        place = self.error.field if isinstance(self.error, InvalidInput) else str(self.error).partition(":")[0]
        return next((name for name in self.fields if re.match(rf"{re.escape(name)}($|[.\[])", place)), None)

    def render(self, template: str, **context: Any) -> tuple[str, int]:
        status = status_of(self.error) if self.error and self.intent not in ("preview", "test") else 200
        return render_template(template, form=self, **context), status
