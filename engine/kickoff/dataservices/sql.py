"""Finds the statements and placeholders in a query's SQL, by the quoting rules of its database."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kickoff.dataservices.database_url import DialectName
from kickoff.dataservices.model import Parameter, Query
from kickoff.model.errors import InvalidInput

_READING = frozenset({"select", "with", "values", "table", "show", "explain", "describe", "desc"})
_CHANGING = frozenset({"insert", "update", "delete", "merge", "into"})
_ROUTINES = frozenset({"trigger", "procedure", "function", "event"})

_ESCAPED = r"'(?:[^'\\]|\\.)*+'"
_DOLLARS = r"\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?(?:\$(?P=tag)\$|\Z)"
# Quoted text and comments, for each database. None stands for one that is not known yet.
# What is never closed runs to the end, so that the rest is not searched again for each opening.
_QUOTING = {
    "mysql": (rf"""{_ESCAPED}|"(?:[^"\\]|\\.)*+"|/\*!.*?(?:\*/|\Z)""", r"--(?=\s|$)[^\n]*|\#[^\n]*"),
    "postgresql": (rf"[eE]{_ESCAPED}|'[^']*'|{_DOLLARS}", r"--[^\n]*"),
    "sqlite": (r"'[^']*'|\[[^\]]*\]?", r"--[^\n]*"),
    None: (rf"{_ESCAPED}|{_DOLLARS}", r"--[^\n]*"),
}
_TOKENS = {
    dialect: re.compile(
        rf"""(?P<quoted>{quoted})|(?P<word>"[^"]*"|`[^`]*`|\w[\w$]*)|(?P<blank>\s+|{comment}|/\*.*?(?:\*/|\Z))"""
        r"|(?P<placeholder>\?(?!\?)|(?<![\w\]]):[^\W\d]\w*)|(?P<sign>::|\?\?|[<>]=|<>|->>?|.)",
        re.DOTALL,
    )
    for dialect, (quoted, comment) in _QUOTING.items()
}
_COMMENT_MARKS = re.compile(r"/\*|\*/")
# JDBC's `{call procedure(?)}` and `{? = call function(?)}`.
_JDBC_CALL = re.compile(r"\s*\{\s*(\?\s*=\s*)?call\s+(.*)\}[\s;]*", re.DOTALL | re.IGNORECASE)


class Placeholder(NamedTuple):
    """A placeholder."""

    parameter: Parameter
    follows: tuple[str, str]
    """The two tokens before it, in lower case."""

    @property
    def is_in_list(self) -> bool:
        return self.follows == ("in", "(")


@dataclass
class Statement:
    parts: list[str | Placeholder] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """Its keywords and names, in lower case."""

    @property
    def placeholders(self) -> list[Placeholder]:
        return [part for part in self.parts if isinstance(part, Placeholder)]

    @property
    def verb(self) -> str:
        return self.words[0] if self.words else ""

    @property
    def reads(self) -> bool:
        """As far as the text shows: a function that it calls may write."""
        return self.verb in _READING and not (self.verb == "with" and _CHANGING.intersection(self.words))

    @property
    def has_body(self) -> bool:
        """Whether semicolons are part of it."""
        return self.verb == "create" and "begin" in self.words and not _ROUTINES.isdisjoint(self.words[:6])


@dataclass
class Script:
    statements: list[Statement]
    parameters: list[Parameter]
    """The declared ones, and those that were inferred."""


def parse_query(query: Query, dialect: DialectName | None) -> Script:
    """`:name` takes the parameter of that name, and each `?` takes the next of the others."""
    sql = query.dialect_sql.get(dialect or "", query.sql)
    call = _JDBC_CALL.fullmatch(sql)
    if call:
        sql = f"{'SELECT' if call[1] else 'CALL'} {call[2]}"
    tokens = [*_tokens(sql, dialect)]
    names = {text[1:]: None for kind, text in tokens if kind == "placeholder" and text != "?"}
    parameters = {parameter.name: parameter for parameter in query.parameters}
    unnamed = (parameter for parameter in query.parameters if parameter.name not in names)
    if query.infers_parameters:
        parameters |= {name: Parameter(name=name) for name in names if name not in parameters}
    if call and call[1]:
        tokens.append(("quoted", f' AS "{_next(unnamed).name}"'))

    statements, follows = [Statement()], ("", "")
    for kind, text in tokens:
        statement = statements[-1]
        if kind == "placeholder" and (text == "?" or text[1:] in parameters):
            statement.parts.append(Placeholder(_next(unnamed) if text == "?" else parameters[text[1:]], follows))
        elif text == ";" and not statement.has_body:
            statements.append(Statement())
        else:
            statement.parts.append(_plain(kind, text))
        if kind == "word":
            statement.words.append(text.strip('"`').lower())
        if kind != "blank":
            follows = (follows[1], text.lower())
    if not any(statement.words for statement in statements):
        raise InvalidInput("holds no SQL statement")
    return Script([statement for statement in statements if statement.words], [*parameters.values()])


def _tokens(sql: str, dialect: DialectName | None) -> Iterator[tuple[str | None, str]]:
    start = 0
    while token := _TOKENS[dialect].match(sql, start):
        nests = dialect == "postgresql" and token[0].startswith("/*")
        end = _end_of_nested_comment(sql, start) if nests else token.end()
        yield token.lastgroup, sql[start:end]
        start = end


def _end_of_nested_comment(sql: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARKS.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(sql)


def _plain(kind: str | None, text: str) -> str:
    if kind == "blank":  # SQL that is copied from a web page has no-break spaces
        return text if text.isascii() or not text.isspace() else re.sub(r"[^\n]", " ", text)
    return "?" if text == "??" else text


def _next(parameters: Iterator[Parameter]) -> Parameter:
    if (parameter := next(parameters, None)) is None:
        raise InvalidInput("has more ? than parameters; declare them in order, write :name, or ?? for a plain ?")
    return parameter
