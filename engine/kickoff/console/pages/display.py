"""How times, durations and values are written on a page."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from itertools import pairwise
from textwrap import indent

import orjson
from flask import g, request
from lxml import etree

from kickoff.console.security import current_engine
from kickoff.model.action import kind_of
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields, Json, dumps, texts_in
from kickoff.model.views import HistoryItem, InstanceView, ScheduleView
from kickoff.timing.moments import find_zone
from kickoff.timing.words import describe

_LONGEST_SHOWN = 100_000
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


class ViewersClock:
    """The engine's present, in the zone that the browser has named in a cookie. Without one, UTC."""

    def __init__(self, now: datetime) -> None:
        self.now = now

    @cached_property
    def zone(self) -> tzinfo:
        try:
            return find_zone(request.cookies.get("kickoff_zone", "UTC")[:64])
        except InvalidInput:
            return UTC

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(self.zone)

    def short(self, moment: datetime) -> str:
        local = self.local(moment)
        year = "" if local.year == self.local(self.now).year else f" {local.year}"
        return f"{local.day} {local:%b}{year} {local:%H:%M:%S}"

    def exact(self, moment: datetime) -> str:
        """In the viewer's zone and in UTC."""
        return " = ".join(dict.fromkeys(f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}" for zone in (self.zone, UTC)))

    def relative(self, moment: datetime) -> str:
        ahead = (moment - self.now).total_seconds()
        if abs(ahead) < 1:
            return "now"
        return f"in {_whole_units(ahead)}" if ahead > 0 else f"{_whole_units(-ahead)} ago"


def viewers_clock() -> ViewersClock:
    if "clock" not in g:
        g.clock = ViewersClock(current_engine().now())
    clock: ViewersClock = g.clock
    return clock


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else _whole_units(seconds)


def _whole_units(seconds: float) -> str:
    """The largest unit, and the next one too while that still matters."""
    for (unit, size), (smaller, small_size) in pairwise(_UNITS):
        amount, rest = divmod(int(seconds), size)
        if amount:
            return f"{amount:,} {unit}" + (
                f" {rest // small_size} {smaller}" if amount < 10 and rest >= small_size else ""
            )
    return f"{int(seconds)} s"


def took(run: HistoryItem | InstanceView) -> float | None:
    return (run.ended_at - run.began_at).total_seconds() if run.began_at and run.ended_at else None


def as_text(value: Json) -> str:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    compact = dumps(value)
    return compact if len(compact) <= 60 else orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


def pretty(value: Json) -> str:
    """To be read. XML is indented, also as the parts of a message, where JSON would escape it."""
    if isinstance(value, dict) and any(map(_is_xml, texts_in(value))):
        text = "\n".join(f"{name}:\n{indent(pretty(part), '  ')}" for name, part in value.items())
    else:
        text = _indented(value) if _is_xml(value) else as_text(value)
    more = len(text) - _LONGEST_SHOWN
    return text if more <= 0 else f"{text[:_LONGEST_SHOWN]}\n… and {more:,} more characters; the REST API has it whole"


def _is_xml(value: Json) -> bool:
    return (
        isinstance(value, str)
        and value.startswith("<")
        and value.rstrip().endswith(">")
        and len(value) < _LONGEST_SHOWN
    )


def _indented(xml: str) -> str:
    try:
        root = etree.fromstring(
            xml.encode(), etree.XMLParser(remove_blank_text=True, resolve_entities=False, encoding="utf-8")
        )
    except etree.XMLSyntaxError:
        return xml
    return etree.tostring(root, encoding="unicode", pretty_print=True).rstrip()


def brief(output: Json) -> str:
    """A run's output in one line. Of an HTTP reply, the status and the body."""
    if isinstance(output, dict) and {"status", "body"} <= output.keys():
        return f"{output['status']} {output['body']}"
    return output if isinstance(output, str) else dumps(output)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else re.sub('y$', 'ie', noun) + 's'}"


def rule(schedule: ScheduleView) -> str:
    with suppress(InvalidInput, LookupError):  # one damaged row must not hide the others
        if schedule.settled:
            return describe(schedule.settled)
    return "Its stored fields cannot be read"


def action(fields: Fields) -> str:
    """What a schedule does, in one line."""
    match kind := kind_of(fields):
        case None:
            return "Only records its runs"
        case "url":
            return f"{fields.get('method', 'POST' if 'body' in fields else 'GET')} {fields['url']}"
        case "mail":
            return f"mail {', '.join(fields['mail']['to'])}"
    return f"{kind} {' '.join(fields[kind]) if isinstance(fields[kind], list) else fields[kind]}"


FILTERS = (duration, took, pretty, brief, counted, rule, action)
