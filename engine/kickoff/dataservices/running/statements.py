"""Running a query's statements with its parameters bound."""

import re
from typing import Any

from kickoff.dataservices.model import Query
from kickoff.dataservices.running.dialects import Dialect
from kickoff.dataservices.running.session import Session, Table
from kickoff.dataservices.sql import Script, Slot, Statement
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")


def run_script(session: Session, query: Query, script: Script, values: Fields) -> Table:
    """The rows of the last statement that gives any, and the number of rows that all of them changed."""
    result = Table()
    for statement in script.statements:
        table = _run(session, query, statement, values)
        result.updated += table.updated
        # After an insert that adds no row, SQLite repeats the connection's last key.
        if statement.verb in ("insert", "replace") and table.updated and "conflict" not in statement.words:
            result.generated_key = table.generated_key
        if table.columns:
            result.columns, result.rows = table.columns, table.rows
    return result


def _run(session: Session, query: Query, statement: Statement, values: Fields) -> Table:
    dialect = session.dialect
    is_call = statement.verb == "call"
    outs = [p.parameter.name for p in statement.parts if isinstance(p, Slot) and p.parameter.direction != "in"]
    # MySQL hands a procedure's OUT parameters back through variables, and PostgreSQL as a row.
    variables = {name: f"@kickoff_{n}" for n, name in enumerate(outs)} if is_call and dialect.name == "mysql" else {}
    for name, variable in variables.items():
        session.sql(f"SET {variable} = ?", values.get(name))
    sql, bound = _bind(statement, values, dialect, variables)
    is_read = statement.reads and "into" not in statement.words
    table = session.run(sql, bound, reads=is_read, max_rows=query.max_rows, timeout=query.timeout)
    if variables:
        results = session.sql(f"SELECT {', '.join(variables.values())}").rows[0]
        table.rows = [[*row, *results] for row in table.rows or [[None] * len(table.columns)]]
        table.columns += variables
    elif is_call and len(outs) == len(table.columns):
        table.columns = outs
    return table


def _bind(statement: Statement, values: Fields, dialect: Dialect, variables: dict[str, str]) -> tuple[str, list[Any]]:
    texts, bound = [], []
    for part in statement.parts:
        if isinstance(part, str):
            texts.append(part.replace("%", "%%") if dialect.placeholder == "%s" else part)
        elif part.parameter.name in variables:
            texts.append(variables[part.parameter.name])
        elif isinstance(value := values.get(part.parameter.name), list) and _expands(part):
            if not value and dialect.name != "sqlite":
                # No list of literals is empty. NOT IN (NULL) would match nothing, where it should match everything.
                texts.append(_nothing(part, texts, dialect))
            texts.append(", ".join([dialect.placeholder] * len(value)))
            bound += value
        else:
            texts.append(dialect.placeholder)
            bound.append(_as_number(value, part, dialect))
    return "".join(texts), bound


def _expands(slot: Slot) -> bool:
    return slot.parameter.is_list or slot.follows == ("in", "(")


def _nothing(slot: Slot, before: list[str], dialect: Dialect) -> str:
    """What stands for an empty list. In PostgreSQL, this rewrites the IN that comes `before`."""
    if slot.follows != ("in", "("):
        raise InvalidInput("is an empty list, which can stand only in IN (...)", slot.parameter.name)
    if dialect.name == "mysql":
        return "SELECT NULL FROM DUAL WHERE FALSE"
    words = (place for place in reversed(range(len(before))) if before[place].isalnum())
    before[next(words)] = "= ANY"
    if (place := next(words, None)) is not None and before[place].lower() == "not":
        before[place], before[before.index("= ANY", place)] = "", "<> ALL"
    return "'{}'"


def _as_number(value: Any, slot: Slot, dialect: Dialect) -> Any:
    """Text from a command line or a form, where the database would not read it as the number that it is."""
    if isinstance(value, str) and slot.parameter.type is None:
        is_count = slot.follows[1] in ("limit", "offset")
        is_ordered = dialect.name == "sqlite" and slot.follows[1] in ("<", "<=", ">", ">=")
        if (is_count or is_ordered) and _WHOLE.fullmatch(value):
            return int(value)
        if is_ordered and _FRACTION.fullmatch(value):
            return float(value)
    return value
