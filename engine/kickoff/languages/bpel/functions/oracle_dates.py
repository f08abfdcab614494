"""Dates in Oracle's dialect: its functions, and how they compare."""

import re
from collections.abc import Callable
from datetime import datetime, tzinfo
from functools import partial

from kickoff.languages.bpel.functions.arguments import on_text
from kickoff.languages.bpel.names import ORA, XP20
from kickoff.languages.bpel.types.variables import Evaluation
from kickoff.languages.bpel.xpath.dates import (
    INVALID_VALUE,
    add_duration,
    find_moment,
    format_moment,
    in_zone,
    moment_of,
    write_moment,
)
from kickoff.languages.bpel.xpath.evaluation import Functions, Node, Value, string_of
from kickoff.model.clock import to_instant
from kickoff.model.errors import Fault, quoted

_DATE, _TIME = "[Y0001]-[M01]-[D01]", "[H01]:[m01]:[s01]"
_FIELDS = {"year": "year", "month": "month", "day": "day", "hours": "hour", "minutes": "minute", "seconds": "second"}
# The letters of Java's date patterns, and those of XSLT's pictures.
_JAVA_NUMBERS = dict(zip("yMdDHhmswu", "YMDdHhmsWF", strict=True))
_JAVA_WORDS = {
    "MMM": "[MNn,*-3]",
    "MMMM": "[MNn]",
    **dict.fromkeys(("E", "EE", "EEE"), "[FNn,*-3]"),
    "EEEE": "[FNn]",
    **dict.fromkeys(("a", "aa", "aaa"), "[PN]"),
    **dict.fromkeys(("S", "SS", "SSS"), "[f001]"),
    "XXX": "[Z]",
    "z": "[z]",
}


def date_functions(zone: tzinfo) -> Functions:
    def current(usual: str, write: Callable[[datetime, str], str]) -> Callable[..., str]:
        def function(evaluation: Evaluation, form: Value | None = None) -> str:
            now = evaluation.now(zone)
            if form is not None:
                return write(now, string_of(form))
            return format_moment(now, usual) if usual else write_moment(now)

        return function

    def add(sign: int, moment: str, duration: str) -> str:
        return write_moment(add_duration(moment_of(moment), duration, sign))

    def written(write: Callable[[datetime, str], str], moment: str, form: str) -> str:
        # What an optional element that is empty gives.
        return write(in_zone(moment_of(moment), zone), form) if moment.strip() else ""

    def field(name: str, moment: str) -> float:
        return float(getattr(moment_of(moment), name))

    return {
        (XP20, "current-dateTime"): current("", format_moment),
        (XP20, "current-date"): current(_DATE, format_moment),
        (XP20, "current-time"): current(f"{_TIME}[Z]", format_moment),
        (XP20, "implicit-timezone"): lambda evaluation: format_moment(evaluation.now(zone), "[Z]"),
        (XP20, "add-dayTimeDuration-to-dateTime"): on_text(partial(add, 1)),
        (XP20, "subtract-dayTimeDuration-from-dateTime"): on_text(partial(add, -1)),
        (XP20, "format-dateTime"): on_text(partial(written, format_moment)),
        (XP20, "timezone-from-dateTime"): on_text(lambda moment: written(format_moment, moment, "[Z]")),
        **{(XP20, f"{word}-from-dateTime"): on_text(partial(field, name)) for word, name in _FIELDS.items()},
        (ORA, "getCurrentDateTime"): current("", _format_as_java),
        (ORA, "getCurrentDate"): current(_DATE, _format_as_java),
        (ORA, "getCurrentTime"): current(_TIME, _format_as_java),
        (ORA, "formatDate"): on_text(partial(written, _format_as_java)),
    }


def _format_as_java(moment: datetime, pattern: str) -> str:
    def component(found: re.Match[str]) -> str:
        letters = found[0]
        if letters.startswith("'"):
            return letters[1:-1] or "'"
        if letters == "Z":
            return moment.strftime("%z")
        if letters not in _JAVA_WORDS and letters[0] not in _JAVA_NUMBERS:
            raise Fault(INVALID_VALUE, f"the letters {quoted(letters)} in a date pattern are not supported")
        return format_moment(moment, _JAVA_WORDS.get(letters) or f"[{_JAVA_NUMBERS[letters[0]]}{1:0{len(letters)}}]")

    return re.sub(r"'[^']*'|([A-Za-z])\1*", component, pattern)


def comparable(value: Value, zone: tzinfo) -> Value:
    """One side of a comparison, in which every date has become the number of its instant."""

    def instant_or_text(node: Node) -> str:
        moment = find_moment(text := string_of(node))
        return str(to_instant(in_zone(moment, zone))) if moment else text

    if isinstance(value, list):
        return [*map(instant_or_text, value)]
    return instant_or_text(value) if isinstance(value, str) else value
