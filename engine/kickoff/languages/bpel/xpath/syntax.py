"""Just enough of XPath's grammar to see what an expression uses, and to rewrite it. Libraries do the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from kickoff.model.errors import InvalidInput

MAX_NESTING = 50

NAME = r"[^\W\d][\w.-]*"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_STRING = r"""(?:'[^']*')+|(?:"[^"]*")+"""
_COMMENT = r"\(:(?s:.*?):\)"
_TOKEN = re.compile(
    rf"{_STRING}|{_COMMENT}|{_NUMBER}|\$?{NAME}(?::(?:{NAME}|\*))?|\*:{NAME}|::|//|\.\.|[<>!]=|<<|>>|\S"
)
_COMPARISONS = frozenset(("=", "!=", "<", "<=", ">", ">="))
_BEFORE_OPERAND = frozenset(("@", "::", "(", "[", ",", "/", "//", "|", "+", "-", *_COMPARISONS))
_NODE_TESTS = frozenset(("node", "text", "comment", "processing-instruction"))
# Operators that are spelt like names are kept with spaces around them, which no name has.
_CLAUSE_ENDS = frozenset((",", " and ", " or "))
_OPERATORS = frozenset((*_CLAUSE_ENDS, *_COMPARISONS, " div ", " mod ", " * ", "+", "-", "|"))


@dataclass
class Group:
    """A bracket and what it holds. With a `name` it is a function call or a node test."""

    name: str = ""
    bracket: str = "("
    items: list["str | Group"] = field(default_factory=list)

    @property
    def is_call(self) -> bool:
        return bool(self.name) and self.name not in _NODE_TESTS

    def walk(self) -> Iterator[tuple["Group", "str | Group"]]:
        """Everything inside, at any depth, each with the group that holds it."""
        for item in self.items:
            yield self, item
            if isinstance(item, Group):
                yield from item.walk()

    def arguments(self) -> list[str | None]:
        """Of each argument, its value if it is a string literal."""
        return [str(first)[1:-1] if not rest and _is_string(first) else None for first, *rest in self._split()]

    def wrap_arguments(self, function: str, how_many: int) -> None:
        """Pass the first arguments, literals aside, through `function`."""
        items: list[str | Group] = []
        for place, (argument, literal) in enumerate(zip(self._split(), self.arguments(), strict=True)):
            items += [",", Group(function, "(", argument)] if literal is None and place < how_many else [",", *argument]
        self.items = items[1:]

    def _split(self) -> list[list["str | Group"]]:
        return [[*items] for is_comma, items in groupby(self.items, lambda item: item == ",") if not is_comma]

    def __str__(self) -> str:
        return f"{self.name}{self.bracket}{' '.join(map(str, self.items))}{')' if self.bracket == '(' else ']'}"


def _is_string(item: str | Group) -> bool:
    return isinstance(item, str) and item[0] in "'\""


def parse(text: str) -> Group:
    """`text` must be well-formed."""
    open_groups = [Group()]
    after_operand = False
    for token in _TOKEN.findall(text):
        if token.startswith("(:"):
            continue
        items = open_groups[-1].items
        if token in "([":
            is_named = token == "(" and after_operand and isinstance(items[-1], str)
            group = Group(str(items.pop()) if is_named else "", token)
            items.append(group)
            open_groups.append(group)
            if len(open_groups) > MAX_NESTING:
                raise InvalidInput(f"the expression nests more than {MAX_NESTING} brackets")
        elif token in ")]":
            open_groups.pop()
        else:
            token = f" {token} " if after_operand and token in ("and", "or", "div", "mod", "*") else token
            items.append(token)
        after_operand = token not in _BEFORE_OPERAND and token not in _OPERATORS
    return open_groups[0]


def ends_in_a_stray_quote(text: str) -> bool:
    return _TOKEN.findall(text)[-2:] in ([")", '"'], [")", "'"])


def prefixes(tree: Group) -> set[str]:
    names = (item.name if isinstance(item, Group) else item for _, item in tree.walk())
    return {match[1] for name in names if (match := re.match(rf"({NAME}):", name))}


def own_variables(tree: Group) -> set[str]:
    """Those that XPath 2.0's `for`, `some` and `every` declare, each with its `$`."""
    groups = [tree, *(item for _, item in tree.walk() if isinstance(item, Group))]
    pairs = (pair for group in groups for pair in pairwise(group.items))
    return {str(name) for name, word in pairs if getattr(word, "name", word) == "in" and str(name).startswith("$")}


def has_arithmetic(tree: Group) -> bool:
    return any(item in ("+", "-", " * ", " div ") for _, item in tree.walk())


def needs_context_node(group: Group) -> bool:
    """True if a path outside every predicate begins with neither a variable nor a function."""
    previous: str | Group = ","
    for item in group.items:
        begins_operand = isinstance(previous, str) and previous in _OPERATORS
        if isinstance(item, Group):
            is_step = bool(item.name) and not item.is_call
            if (begins_operand and is_step) or (item.bracket == "(" and needs_context_node(item)):
                return True
        elif begins_operand and not re.match(r"""['"$\d-]|\.\d""", item):
            return True
        previous = item
    return False


def wrap_compared(group: Group, function: str) -> None:
    """Pass both sides of every comparison through `function`."""
    for item in group.items:
        if isinstance(item, Group):
            wrap_compared(item, function)
    rewritten: list[str | Group] = []
    for _, run in groupby(group.items, lambda item: isinstance(item, str) and item in _CLAUSE_ENDS):
        clause = [*run]
        sides = [(is_sign, [*items]) for is_sign, items in groupby(clause, lambda item: str(item) in _COMPARISONS)]
        for is_sign, items in sides:
            rewritten += items if is_sign or len(sides) == 1 else [Group(function, "(", items)]
    group.items = rewritten
