"""Which role and groups someone gets for the values of a claim at single sign-on."""

import re
from collections.abc import Collection
from itertools import chain

from kickoff.model.access import ROLES, Grant
from kickoff.model.errors import InvalidInput, quoted, within
from kickoff.model.values import loads


class RoleRules:
    """Written `VALUE=ROLE` or `VALUE=ROLE:GROUP+GROUP`, with commas between; or as a JSON object of the same."""

    def __init__(self, text: str) -> None:
        written = (
            loads(text).items() if text.startswith("{") else map(_split, filter(str.strip, re.split("[,\r\n]", text)))
        )
        self._rules = [(value, _grant(value, str(grant))) for value, grant in written]

    def grant(self, values: Collection[str]) -> Grant | None:
        """The highest role that matches, over the groups for which that very role is given."""
        matching = [grant for value, grant in self._rules if value in values]
        if not matching:
            return None
        role = max((grant.role for grant in matching), key=ROLES.index)
        reaches = [grant.groups for grant in matching if grant.role == role]
        return Grant(role=role, groups=[*chain(*reaches)] if all(reaches) else [])


def _split(rule: str) -> tuple[str, str]:
    value, _, grant = rule.rpartition("=")
    if not value.strip():
        raise InvalidInput(f"{quoted(rule.strip())} should be VALUE=ROLE or VALUE=ROLE:GROUP+GROUP")
    return value.strip(), grant


def _grant(value: str, text: str) -> Grant:
    role, colon, groups = text.partition(":")
    with within(value):
        return Grant.parse({"role": role, "groups": groups.split("+") if colon else []})
