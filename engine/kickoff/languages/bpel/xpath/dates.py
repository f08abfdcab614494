"""XML Schema's dates and durations, which XPath 1.0 knows only as strings."""

import re
from datetime import datetime, timedelta, tzinfo

import isodate

from kickoff.model.errors import Fault, quoted

INVALID_VALUE = "invalidExpressionValue"

_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:T(\d\d)(:\d\d:\d\d(?:\.\d+)?))?(Z|[+-]\d\d:\d\d)?", re.ASCII)
_DURATION = re.compile(r"-?P(?=.)(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?", re.ASCII)
_MARKER = re.compile(r"\[\[|\]\]|\[\s*(\w)\s*([^],]*?)\s*(?:,\s*(\d+|\*)(?:-(\d+|\*))?\s*)?\]")
_NUMBERS = {
    "Y": "%Y",
    "M": "%m",
    "D": "%d",
    "d": "%j",
    "F": "%u",
    "W": "%V",
    "H": "%H",
    "h": "%I",
    "m": "%M",
    "s": "%S",
}
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_DEFAULT_STYLES = {"F": "n", "P": "n", "m": "01", "s": "01"}


def find_moment(text: str) -> datetime | None:
    """The xsd:dateTime or xsd:date that `text` is, if it is one. It is naive if it has no offset."""
    if not (match := _MOMENT.fullmatch(text.strip())):
        return None
    day, hour, rest, offset = match.groups()
    try:
        if hour == "24" and not rest.strip(":0."):
            return datetime.fromisoformat(f"{day}T00:00{offset or ''}") + timedelta(days=1)
        return datetime.fromisoformat(f"{day}T{hour or '00'}{rest or ':00'}{offset or ''}")
    except (ValueError, OverflowError):
        return None


def moment_of(text: str) -> datetime:
    if moment := find_moment(text):
        return moment
    raise Fault(INVALID_VALUE, f"{quoted(text)} is not an xsd:dateTime such as 2027-01-04T09:00:00Z")


def in_zone(moment: datetime, zone: tzinfo) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def write_moment(moment: datetime) -> str:
    return re.sub(r"(\.\d*?)0+(?!\d)", r"\1", moment.isoformat()).replace("+00:00", "Z")


def add_duration(moment: datetime, duration: str, sign: int = 1) -> datetime:
    """As XML Schema adds: the offset stays, so a day is always 24 hours."""
    if not _DURATION.fullmatch(duration.strip()):
        raise Fault(INVALID_VALUE, f"{quoted(duration)} is not an xsd:duration such as PT30M")
    try:
        later: datetime = moment + isodate.parse_duration(duration.strip()) * sign
    except (ValueError, OverflowError):
        raise Fault(INVALID_VALUE, f"{quoted(duration)} leads outside the years 1 to 9999") from None
    return later


def format_moment(moment: datetime, picture: str) -> str:
    """By a picture of XSLT 2.0, such as `[Y0001]-[M01]-[D01]`, in English."""
    return _MARKER.sub(lambda marker: _component(moment, *marker.groups()) if marker[1] else marker[0][0], picture)


def _component(moment: datetime, letter: str, style: str, least: str | None, most: str | None) -> str:
    style = style or _DEFAULT_STYLES.get(letter, "1")
    limit = int(most) if most and most != "*" else None
    digits = int(least) if least and least != "*" else sum(map(str.isdigit, style))
    if letter in "Zz":
        return ("GMT" if letter == "z" else "") + moment.isoformat()[-6:] if moment.tzinfo else ""
    if letter == "f":
        return f"{moment.microsecond:06}"[: limit or (digits if digits > 1 else 3)]
    if letter in "MFP" and style in ("N", "n", "Nn"):
        names = {"M": _MONTHS.split()[moment.month - 1], "F": _WEEKDAYS.split()[moment.weekday()]}
        name = names.get(letter, "Am" if moment.hour < 12 else "Pm")[:limit]
        return {"N": name.upper(), "n": name.lower(), "Nn": name}[style]
    if letter not in _NUMBERS or not re.fullmatch(r"\d+o?", style) or digits > 100:
        raise Fault(INVALID_VALUE, f"the date picture [{letter}{style}] is not supported")
    number = int(moment.strftime(_NUMBERS[letter]))
    if letter == "Y" and (limit or digits) == 2:
        number %= 100
    ordinal = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return str(number).zfill(digits) + (ordinal if style.endswith("o") else "")
