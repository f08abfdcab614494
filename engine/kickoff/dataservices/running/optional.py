"""What becomes of a statement when a caller leaves out an optional parameter."""

from collections.abc import Container

from kickoff.dataservices.model import Parameter
from kickoff.dataservices.sql import Placeholder, Statement
from kickoff.model.errors import InvalidInput

Parts = list[str | Placeholder]

_AFTER_ASSIGNMENTS = ("where", "from", "returning", "order", "limit")
_OVERWRITING = frozenset({"update", "replace", "merge", "delete"})


def leave_out(statement: Statement, present: Container[str]) -> Statement:
    """An update loses the assignments that were given nothing. In a read, an insert or a call, the value is NULL."""

    def missing(parts: Parts) -> list[str]:
        return [each.name for each in _parameters(parts) if each.optional and each.name not in present]

    left_out = missing(statement.parts)
    if not left_out or statement.reads or _OVERWRITING.isdisjoint(statement.words):
        return statement
    parts = statement.parts
    if statement.verb == "update":
        start, assignments, end = _split_update(parts)
        kept = [each for each in assignments if not 0 < len(missing(each)) == len(_parameters(each))]
        if not kept:
            raise InvalidInput(f"there is nothing to update: give at least one of {', '.join(dict.fromkeys(left_out))}")
        parts = [*start, *[part for each in kept for part in (",", " ", *each)][1:], " ", *end]
    if needed := missing(parts):
        raise InvalidInput("is required here: it may be left out only where it sets a column of an update", needed[0])
    return Statement(parts, statement.words)


def _parameters(parts: Parts) -> list[Parameter]:
    return [part.parameter for part in parts if isinstance(part, Placeholder)]


def _split_update(parts: Parts) -> tuple[Parts, list[Parts], Parts]:
    """The parts up to SET, those of each assignment, and the rest."""
    pieces: list[Parts] = [[]]
    depth, previous = 0, ""
    for index, part in enumerate(parts):
        token = part.lower() if isinstance(part, str) else "?"
        depth += (token in ("(", "[")) - (token in (")", "]"))
        is_outermost, is_in_list = depth == 0 and previous not in (".", "distinct"), len(pieces) > 1
        if is_outermost and is_in_list and token in _AFTER_ASSIGNMENTS:
            return pieces[0], pieces[1:], parts[index:]
        if is_outermost and is_in_list and token == ",":
            pieces.append([])
        else:
            pieces[-1].append(part)
        if is_outermost and not is_in_list and token == "set":
            pieces.append([])
        previous = token.strip() or previous
    return pieces[0], pieces[1:], []
