"""YAML text to plain JSON values, and the line of each.

libyaml parses; the values are built here, so that each means what was typed and the work is bounded.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import yaml

from kickoff.model.errors import InvalidInput, Path, quoted
from kickoff.model.values import MAX_DEPTH, Fields, Json

MAX_NODES = 1_500_000
"""The keys and values in a file."""
MAX_ALIASED = 16_000_000
"""How much aliases may add to a file, in characters, each value counting `_OVERHEAD` more."""
_OVERHEAD = 16
_FOR_ANCHORS = "x-"

# Below one of these fields everything is text, even `1.10` or `true`, unless the field itself lies inside free data.
_TEXT_FIELDS = {
    *("description", "group", "name", "startDate", "endDate", "cron", "pinnedServers"),
    *("url", "method", "headers", "task", "operation", "process", "command", "env", "stdin", "cwd", "mail", "celery"),
    *("sql", "user", "password", "source", "pattern", "subject", "design", "overlay", "script"),
}
_DATA_FIELDS = {
    *("input", "body", "args", "default", "result"),
    *("assign", "variables", "reinstantiate", "data", "output", "match", "in", "collect"),
}
_NAMES_FOLLOW = {"inputs", "operations", "parameters", "jobs", "faultHandlers"}
_Kind = Literal["fields", "names", "text", "data"]

_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {spelling: word == "true" for word in ("true", "false") for spelling in (word, word.title(), word.upper())}
# A leading zero, as in 0755 or a postcode, is no number. Nor is one that JSON cannot hold.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
# A version such as 1.10 or a code such as 12e3, which as a number is spelt otherwise.
_MAY_BE_TEXT = re.compile(r"[0-9]+(\.[0-9]+0|[eE][0-9]+)")
_STRAY_NO_BREAK_SPACE = re.compile(rb"(?:^ *|[:-])\xc2\xa0", re.MULTILINE)
_TAGS = (None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")))


class YamlDocument(NamedTuple):
    value: Json
    lines: dict[Path, int]
    warnings: list[InvalidInput]


class _Node(NamedTuple):
    content: "str | list[_Node] | dict[str, tuple[int, _Node]]"
    line: int
    weight: int
    is_plain: bool = False


def load_yaml(content: bytes) -> Json:
    return load_sections(content).value


def load_sections(content: bytes) -> YamlDocument:
    """A mapping of sections, each a mapping of names. Those of several documents in one text add up."""
    sections: dict[str, Fields] = {}
    lines: dict[Path, int] = {}
    warnings: list[InvalidInput] = []
    for document in _documents(content):
        for section, entries in _mapping(document, (), document.value).items():
            if not section.startswith(_FOR_ANCHORS):
                known = sections.setdefault(section, {})
                for name in _mapping(document, (section,), entries):
                    if name in known:
                        raise _given_twice(name, lines[section, name], document.lines[section, name])
                known.update(entries or {})
        lines |= document.lines
        warnings += document.warnings
    return YamlDocument(sections, lines, warnings)


def _mapping(document: YamlDocument, path: Path, written: Json) -> Fields:
    if written is not None and not isinstance(written, dict):
        found = "a list" if isinstance(written, list) else quoted(written)
        cause = f"expected names, each with a colon and a space or a new line after it, not {found}"
        raise InvalidInput(cause, *path, line=document.lines[path])
    return written or {}


def _given_twice(key: str, first: int, line: int) -> InvalidInput:
    return InvalidInput(f"{quoted(key)} is given twice; the first is on line {first}", line=line)


def _documents(content: bytes) -> Iterator[YamlDocument]:
    try:
        composer = _Composer(yaml.parse(content, yaml.CBaseLoader))
        for node in composer.documents():
            document = YamlDocument(None, {(): node.line}, [])
            yield document._replace(value=_value(node, (), "fields", document))
    except yaml.MarkedYAMLError as error:
        raise _malformed(error, content) from None
    except yaml.reader.ReaderError as error:
        cause = f"{error.reason}; save the file as UTF-8"
        raise InvalidInput(cause, line=content.count(b"\n", 0, error.position) + 1) from None
    except UnicodeDecodeError:
        raise InvalidInput("malformed YAML: a tag holds an escape that is not UTF-8") from None


def dump_yaml(value: Json) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=120)


def _malformed(error: yaml.MarkedYAMLError, content: bytes) -> InvalidInput:
    line, began = (mark.line + 1 if mark else 0 for mark in (error.problem_mark, error.context_mark))
    if "could not find expected ':'" in str(error.problem):
        line = began
    cause = f"{error.problem} {error.context} from line {began}" if began not in (0, line) else error.problem
    text = b"".join(content.splitlines()[line - 1 : line])
    if b"\t" in text[: len(text) - len(text.lstrip())]:
        cause = "a tab indents this line; YAML takes only spaces"
    elif text.startswith(b"```"):
        cause = "remove the Markdown fence"
    elif (space := _STRAY_NO_BREAK_SPACE.search(content)) and (at := content.count(b"\n", 0, space.end()) + 1) <= line:
        line, cause = at, "a no-break space stands where a plain one is needed"
    elif re.search(rb": +[*@%`]|: .*: |\$?\{[{e]", text):
        cause = f"{cause}; put the value in quotes"
    return InvalidInput(f"malformed YAML: {cause}", line=line)


class _Composer:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, _Node] = {}
        self._aliased = self._count = 0

    def documents(self) -> Iterator[_Node]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._node(event, 1)

    def _node(self, event: Any, depth: int) -> _Node:
        line = event.start_mark.line + 1
        self._count += 1
        if self._count > MAX_NODES:
            raise InvalidInput(f"the file has more than {MAX_NODES:,} keys and values; split it", line=line)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line)
        if event.tag not in _TAGS:
            raise InvalidInput(f"the tag {quoted(event.tag)} is not taken; if it is text, put it in quotes", line=line)
        _check_depth(depth, line)
        if isinstance(event, yaml.ScalarEvent):
            is_plain = not str(event.tag).endswith(("str", "!")) if event.tag else not event.style
            node = _Node(event.value, line, len(event.value) + _OVERHEAD, is_plain)
        else:
            items = []
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                items.append(self._node(inner, depth + 1))
            weight = _OVERHEAD + sum(item.weight for item in items)
            node = _Node(_entries(items) if isinstance(event, yaml.MappingStartEvent) else items, line, weight)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, name: str, line: int) -> _Node:
        if name not in self._anchors:
            raise InvalidInput(f"there is no anchor &{name} above; if *{name} is text, put it in quotes", line=line)
        self._aliased += self._anchors[name].weight
        if self._aliased > MAX_ALIASED:
            raise InvalidInput(f"aliases add more than the limit of {MAX_ALIASED:,} characters", line=line)
        return self._anchors[name]._replace(line=line)


def _entries(items: list[_Node]) -> dict[str, tuple[int, _Node]]:
    entries: dict[str, tuple[int, _Node]] = {}
    others = []
    for key, node in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key.content, str):
            raise InvalidInput("a key must be text; a value that begins with {{ needs quotes", line=key.line)
        if key.content.startswith("\N{NO-BREAK SPACE}"):
            raise InvalidInput("a no-break space indents this line; YAML takes only plain spaces", line=key.line)
        if key.content == "<<" and key.is_plain:
            for other in node.content if isinstance(node.content, list) else [node]:
                if not isinstance(other.content, dict):
                    raise InvalidInput("<< merges mappings only", line=key.line)
                others.append(other.content)
        elif key.content in entries:
            raise _given_twice(key.content, entries[key.content][0], key.line)
        else:
            entries[key.content] = (key.line, node)
    return {key: it for other in (*reversed(others), entries) for key, it in other.items()} if others else entries


def _value(node: _Node, path: Path, kind: _Kind, document: YamlDocument) -> Json:
    content, lines = node.content, document.lines
    if isinstance(content, str):
        value = _scalar(content) if node.is_plain and kind != "text" else content
        if kind == "data" and isinstance(value, float) and _MAY_BE_TEXT.fullmatch(content):
            cause = f'{content} is read as the number {value}; write that, or "{content}" if it is text'
            document.warnings.append(InvalidInput(cause, *path, line=node.line))
        return value
    _check_depth(len(path), node.line)  # again, since aliases may pile up
    if isinstance(content, list):
        lines.update({(*path, place): it.line for place, it in enumerate(content) if it.line != lines.get(path)})
        return [_value(item, (*path, place), kind, document) for place, item in enumerate(content)]
    mapping = {}
    for key, (line, item) in content.items():
        inner = (*path, key)
        lines[inner] = line
        # `cwd: ~` is the home folder.
        is_null = kind != "text" and item.is_plain and item.content in _NULLS and (key, item.content) != ("cwd", "~")
        mapping[key] = None if is_null else _value(item, inner, _kind_below(kind, key, not path), document)
    return mapping


def _kind_below(kind: _Kind, key: str, is_section: bool) -> _Kind:
    if kind != "fields":
        return "fields" if kind == "names" else kind
    if is_section or key in _NAMES_FOLLOW:
        return "names"
    return "text" if key in _TEXT_FIELDS else "data" if key in _DATA_FIELDS else "fields"


def _scalar(text: str) -> Json:
    if number := _NUMBER.fullmatch(text):
        if not number.lastindex:
            return int(text)
        return float(text) if Decimal(repr(float(text))) == Decimal(text) else text  # no digit is lost
    return None if text in _NULLS else _BOOLEANS.get(text, text)


def _check_depth(depth: int, line: int) -> None:
    if depth > MAX_DEPTH:
        raise InvalidInput(f"values are nested more than {MAX_DEPTH} deep", line=line)
