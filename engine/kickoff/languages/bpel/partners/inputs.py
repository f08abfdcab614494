"""A message from fields that a person types: on a start form, on the command line or as JSON."""

import re
from contextlib import suppress
from datetime import tzinfo
from math import isfinite

from lxml import etree

from kickoff.activities.soap.envelope import NOT_XML
from kickoff.interpreter.definition import Parameter
from kickoff.languages.bpel.declarations import Project
from kickoff.languages.bpel.names import XSI, local, namespace_of, qualified
from kickoff.languages.bpel.partners.conversations import RELATES_TO, REPLY_TO, ReplyTo
from kickoff.languages.bpel.trees import add_child, fill
from kickoff.languages.bpel.types.schemas import ANY_TYPE, Member, Type
from kickoff.languages.bpel.types.variables import MessageType, Shape
from kickoff.languages.bpel.xpath.dates import in_zone, write_moment
from kickoff.languages.bpel.xpath.evaluation import string_of
from kickoff.languages.bpel.xpath.syntax import NAME
from kickoff.model.errors import InvalidInput, quoted, suggestion, within
from kickoff.model.values import Fields, Json, loads, storable
from kickoff.model.xml import Element, parse_xml
from kickoff.timing.durations import parse_duration
from kickoff.timing.moments import read_moment

MAX_DEPTH = 50

_FIELD_TYPES = {
    **{name: name for name in ("boolean", "dateTime", "duration")},
    **dict.fromkeys(("integer", "long", "int", "short", "positiveInteger", "nonNegativeInteger"), "integer"),
    **dict.fromkeys(("decimal", "double", "float"), "number"),
}


class MessageForm:
    """Its fields are the children of the message's only part, or else the parts. A part may also be given as XML."""

    def __init__(self, type: MessageType, project: Project) -> None:
        self._type = type
        self._project = project
        self._parts = [Member(name, shape.type) for name, shape in type.parts.items()]
        self._inside = project.schemas.members(self._parts[0].type) if len(self._parts) == 1 else []
        self._is_open = [part.type for part in self._parts] == [ANY_TYPE]

    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(map(self._parameter, self._inside or self._parts))

    def accept(self, given: Json) -> Fields:
        given = {} if given is None else given
        if not isinstance(given, dict):
            if len(self._parts) != 1:
                raise InvalidInput(f"expected a mapping of names to values, not {quoted(given)}")
            given = {self._parts[0].name: given}
        fields = dict(given)
        message: Fields = {}
        if REPLY_TO in fields:
            message[REPLY_TO] = ReplyTo.parse(fields.pop(REPLY_TO)).model_dump()
        if RELATES_TO in fields:
            message[RELATES_TO] = str(fields.pop(RELATES_TO))
        is_open = self._is_open and bool(fields) and self._parts[0].name not in fields
        if is_open or (
            self._inside and not ([*fields] == [self._parts[0].name] and _is_xml(fields[self._parts[0].name]))
        ):
            return {**message, self._parts[0].name: self._built(self._type.parts[self._parts[0].name], fields)}
        _check_names(fields, self._parts)
        for name, shape in self._type.parts.items():
            with within(name):
                message[name] = self._part(shape, fields.get(name))
        return message

    @property
    def list_field(self) -> str | None:
        """Its only field, if that may be repeated."""
        return local(self._inside[0].name) if len(self._inside) == 1 and self._inside[0].repeated else None

    def fields(self, message: Fields) -> Fields:
        """The reverse of `accept`."""
        values = {name: self.part_value(name, message[name]) for name in self._type.parts if name in message}
        content = values.get(self._parts[0].name) if self._inside or self._is_open else None
        return content if isinstance(content, dict) else {} if self._inside else values

    def part_value(self, name: str, text: str) -> Json:
        shape = self._type.parts[name]
        return self._value(shape.load(text), shape.type)

    def untyped(self, element: Element) -> Json:
        return self._value(element, ANY_TYPE)

    def _value(self, element: Element, type: Type) -> Json:
        schemas = self._project.schemas
        members = {(each.name, each.is_attribute): each for each in schemas.members(type)}
        if element.get(f"{{{XSI}}}nil") in ("true", "1"):
            return None
        if not members and not len(element):
            return _typed(element.text or "", schemas.built_in(type))
        fields: Fields = {local(name): [] for (name, _), member in members.items() if member.repeated}
        for name, text in element.items():
            if member := members.get((str(name), True)):
                fields[local(member.name)] = _typed(str(text), schemas.built_in(member.type))
        for each in element:
            member = members.get((each.tag, False)) or Member(each.tag, ANY_TYPE)
            name, value = local(each.tag), self._value(each, member.type)
            if name in fields and not isinstance(fields[name], list):
                fields[name] = [fields[name]]
            if name in fields:
                fields[name].append(value)
            else:
                fields[name] = value
        if not len(element) and (text := string_of(element)).strip():
            fields["value"] = text  # beside attributes
        return fields

    def _parameter(self, member: Member) -> Parameter:
        schemas = self._project.schemas
        kind = (
            "object"
            if schemas.members(member.type)
            else _FIELD_TYPES.get(schemas.built_in(member.type) or "", "string")
        )
        is_required = member.required and member.default is None
        return Parameter(
            local(member.name), "list" if member.repeated else kind, is_required, member.default, member.description
        )

    def _part(self, shape: Shape, value: Json) -> str:
        if shape.built_in or not _is_xml(value):
            return self._built(shape, value)
        root = parse_xml(value.encode())
        if root.tag != shape.tag:
            raise InvalidInput(f"expected the element {shape.tag}, not {quoted(root.tag)}")
        return str(value)

    def _built(self, shape: Shape, value: Json) -> str:
        root = etree.Element(shape.tag)
        self._fill(root, shape.type, storable(value), 0)
        text = shape.dump(root)
        validator = self._project.validator
        if validator.can_check(shape) and (complaint := validator.complaint(shape, text)):
            raise InvalidInput(complaint)
        return text

    def _fill(self, element: Element, type: Type, value: Json, depth: int) -> None:
        schemas = self._project.schemas
        members = schemas.members(type)
        if value is None:
            raise InvalidInput("is required")
        if depth > MAX_DEPTH:
            raise InvalidInput(f"nests more than {MAX_DEPTH} levels")
        if _is_xml(value) and not schemas.built_in(type):
            fill(element, parse_xml(value.encode()))
        elif type == ANY_TYPE and isinstance(value, dict):
            for name, item in value.items():
                if not re.fullmatch(NAME, name):
                    raise InvalidInput("is not an XML name", name)
                for each in (it for it in (item if isinstance(item, list) else [item]) if it is not None):
                    inner = add_child(element, qualified(namespace_of(element.tag), name))
                    self._fill(inner, ANY_TYPE if isinstance(each, dict) else "string", each, depth + 1)
        elif isinstance(fields := _structured(value) if members else value, dict):
            _check_names(fields, members)
            for member in members:
                with within(local(member.name)):
                    self._add(element, member, fields.get(local(member.name)), depth)
        else:
            element.text = _text(value, schemas.built_in(type), self._project.zone)

    def _add(self, parent: Element, member: Member, value: Json, depth: int) -> None:
        if value is None and not member.required:
            return
        if (value := member.default if value is None else value) is None:
            raise InvalidInput("is required")
        if member.is_attribute:
            parent.set(member.name, _text(value, self._project.schemas.built_in(member.type), self._project.zone))
            return
        items = _structured(value) if member.repeated else None
        for item in items if isinstance(items, list) else [value]:
            self._fill(add_child(parent, member.name), member.type, item, depth + 1)


def _typed(text: str, built_in: str | None) -> Json:
    """A decimal stays text, which loses no digits."""
    kind = _FIELD_TYPES.get(built_in or "")
    if kind and not text.strip():
        return None
    with suppress(ValueError, KeyError):
        if kind == "boolean":
            return {"true": True, "1": True, "false": False, "0": False}[text.strip()]
        if kind == "integer" and abs(int(text)) < 2**63:
            return int(text)
        if built_in in ("float", "double") and isfinite(float(text)):
            return float(text)
    return text


def _is_xml(value: Json) -> bool:
    return isinstance(value, str) and value.lstrip().startswith("<")


def _structured(value: Json) -> Json:
    """Forms and command lines give lists and mappings as JSON text."""
    return loads(value) if isinstance(value, str) and value.lstrip().startswith(("[", "{")) else value


def _check_names(fields: Fields, members: list[Member]) -> None:
    names = [local(member.name) for member in members]
    for name in fields:
        if name not in names:
            raise InvalidInput(f"unknown field{suggestion(name, names)}", name)


def _text(value: Json, built_in: str | None, zone: tzinfo) -> str:
    if isinstance(value, dict | list):
        raise InvalidInput(f"should be a single value, not {quoted(value)}")
    text = str(value).lower() if isinstance(value, bool) or built_in == "boolean" else str(value)
    if NOT_XML.search(text):
        raise InvalidInput(f"{quoted(text)} holds a character that XML cannot carry")
    if built_in == "dateTime":
        return write_moment(in_zone(read_moment(text), zone))
    if built_in == "duration" and not text.startswith("-P"):
        return str(parse_duration(text))
    return text if built_in in (None, "string") else text.strip()
