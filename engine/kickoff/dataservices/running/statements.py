"""Running a query's statements with its parameters bound."""

import re
from collections.abc import Sequence
from typing import Any

from kickoff.dataservices.model import Query
from kickoff.dataservices.running.dialects import Dialect
from kickoff.dataservices.running.optional import leave_out
from kickoff.dataservices.running.session import Session, Table
from kickoff.dataservices.sql import Placeholder, Script, Statement
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")


def run_script(session: Session, query: Query, script: Script, values: Fields) -> Table:
    """The rows of the last statement that gives any, and the number of rows that all of them changed."""
    result = Table()
    for statement in script.statements:
        table = _run(session, query, leave_out(statement, values), values)
        result.updated += table.updated
        # After an insert that adds no row, SQLite repeats the connection's last key.
        if statement.verb in ("insert", "replace") and table.updated and "conflict" not in statement.words:
            result.generated_keys = _generated_keys(session, query, statement, table)
        if table.columns:
            result.columns, result.rows = table.columns, table.rows
    return result


def _generated_keys(session: Session, query: Query, statement: Statement, table: Table) -> Sequence[int]:
    """MySQL tells only the first key of an insert. The others follow it at even steps, if no row was passed over."""
    is_plain = statement.verb == "insert" and {"ignore", "duplicate"}.isdisjoint(statement.words)
    if query.gives == "keys" and session.dialect.name == "mysql" and is_plain and table.updated > 1:
        step = session.sql("SELECT @@auto_increment_increment").rows[0][0]
        return [first + n * step for first in table.generated_keys for n in range(table.updated)]
    return table.generated_keys


def _run(session: Session, query: Query, statement: Statement, values: Fields) -> Table:
    dialect = session.dialect
    is_call = statement.verb == "call"
    outs = [p.parameter.name for p in statement.placeholders if p.parameter.direction != "in"]
    # MySQL hands a procedure's OUT parameters back through variables, and PostgreSQL as a row.
    variables = {name: f"@kickoff_{n}" for n, name in enumerate(outs)} if is_call and dialect.name == "mysql" else {}
    for name, variable in variables.items():
        session.sql(f"SET {variable} = ?", values.get(name))
    sql, bound = _bind(statement, values, dialect, variables)
    asks_for_keys = query.gives == "keys" and statement.verb == "insert" and "returning" not in statement.words
    if asks_for_keys and dialect.name == "postgresql":  # which tells no keys otherwise
        sql += "\nRETURNING " + (", ".join(query.key_columns).replace("%", "%%") or "*")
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


def _expands(placeholder: Placeholder) -> bool:
    return placeholder.parameter.is_list or placeholder.is_in_list


def _nothing(placeholder: Placeholder, before: list[str], dialect: Dialect) -> str:
    """What stands for an empty list. In PostgreSQL, this rewrites the IN that comes `before`."""
    if not placeholder.is_in_list:
        raise InvalidInput("is an empty list, which can stand only in IN (...)", placeholder.parameter.name)
    if dialect.name == "mysql":
        return "SELECT NULL FROM DUAL WHERE FALSE"
    words = (place for place in reversed(range(len(before))) if before[place].isalnum())
    before[next(words)] = "= ANY"
    if (place := next(words, None)) is not None and before[place].lower() == "not":
        before[place], before[before.index("= ANY", place)] = "", "<> ALL"
    return "'{}'"


def _as_number(value: Any, placeholder: Placeholder, dialect: Dialect) -> Any:
    """Text from a command line or a form, where the database would not read it as the number that it is."""
    if isinstance(value, str) and placeholder.parameter.type is None:
        is_count = placeholder.follows[1] in ("limit", "offset")
        is_ordered = dialect.name == "sqlite" and placeholder.follows[1] in ("<", "<=", ">", ">=")
        if (is_count or is_ordered) and _WHOLE.fullmatch(value):
            return int(value)
        if is_ordered and _FRACTION.fullmatch(value):
            return float(value)
    return value
