"""Zones and date-times as people type them."""

import os
import re
import time as system_time
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

import tzlocal

from kickoff.model.clock import MILLISECOND, Instant, to_datetime, to_instant, zone_name
from kickoff.model.errors import InvalidInput, quoted, suggestion

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ](\d\d?)(.*))?")
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?\b")
# fromisoformat takes any character for the T and a fraction anywhere, so 2027-01-04+02:00 and 9.30 would be misread.
_DATE_AND_TIME = re.compile(r"[\dW-]+[T ]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)?(Z|[+-]\d\d(:?[0-5]\d){0,2})?")
_END_OF_DAY = re.compile(r"T24(?=(:?00){0,2}([.,]0+)?([Z+-]|$))")
_DATE = re.compile(r"\d{8}|\d{4}-\d\d-\d\d|\d{4}-?W\d\d(-?\d)?")
_OFFSET = re.compile(r"[+-]\d\d(:[0-5]\d){1,2}")
# The zone database has these, but they keep no summer time, or differ from machine to machine.
_MISLEADING = ("EST", "MST", "LOCALTIME", "POSIXRULES", "FACTORY")
# POSIX's form for a zone with no summer time, such as CST-8. It counts hours to the west.
_POSIX_ZONE = re.compile(r"(?:[A-Za-z]{3,}|<[\w+-]{3,}>)([+-]?)([01]?\d|2[0-3])(?::([0-5]\d))?(?::00)?")
_SYSTEM_ZONE = "/etc/localtime"
_YEARS = range(1900, 9000)


def local_zone_name() -> str:
    """This machine's zone, for what names none."""
    setting = os.environ.get("TZ", _SYSTEM_ZONE).strip().removeprefix(":") or "UTC"
    if name := _system_zone_name() if setting == _SYSTEM_ZONE else _name_of_setting(setting):
        return name
    source = _SYSTEM_ZONE if setting == _SYSTEM_ZONE else f"TZ={quoted(setting)}"
    raise InvalidInput(
        f"this machine's zone ({source}) has no IANA name; give a timezone such as America/New_York, or set TZ to one"
    )


def _system_zone_name() -> str | None:
    try:
        name = tzlocal.get_localzone_name()
    except (LookupError, ValueError):
        return None
    return name or (None if system_time.timezone or system_time.daylight else "UTC")


@lru_cache(maxsize=16)
def _name_of_setting(setting: str) -> str | None:
    """tzlocal would pass over a TZ that it does not know, and answer with the system's zone."""
    if fixed := _POSIX_ZONE.fullmatch(setting):
        west = timedelta(hours=int(fixed[2]), minutes=int(fixed[3] or 0))
        return zone_name(timezone(west if fixed[1] == "-" else -west))
    path = os.path.realpath(setting) if setting.startswith("/") else setting
    name = re.sub(r"^(.*/zoneinfo[^/]*/)?(posix/)?", "", path)
    try:
        return ZoneInfo(name).key
    except (LookupError, ValueError, OSError):
        return None


@lru_cache(maxsize=1024)
def find_zone(name: str) -> tzinfo:
    """An IANA zone in any letter case, or a fixed offset such as +02:00."""
    name = name.strip()
    if name.upper() in ("UTC", "Z", "ETC/UTC"):
        return UTC
    if name.upper() in _MISLEADING:
        raise InvalidInput(f"{quoted(name)} does not say which place's clock to follow; write it like America/New_York")
    try:
        if _OFFSET.fullmatch(name):
            return time.fromisoformat(f"00:00{name}").tzinfo or UTC
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        known = sorted(available_timezones())
    for zone in known:
        if zone.lower() == name.lower().replace(" ", "_"):
            return ZoneInfo(zone)
    # Only places are offered: Etc/GMT+2 lies two hours behind GMT, and MST is no neighbour of IST.
    places = [zone for zone in known if "/" in zone and not zone.startswith("Etc/")]
    by_city = [zone for zone in places if zone.lower().endswith(f"/{name.lower().replace(' ', '_')}")]
    near = suggestion(by_city[0] if by_city else name, places) if by_city or "/" in name else ""
    hint = near or "; write it like Europe/Berlin, UTC or +02:00"
    raise InvalidInput(f"{quoted(name)} is not a known time zone{hint}")


def read_moment(text: str, *, end_of_day: bool = False) -> datetime:
    """A date-time, naive if it was written without an offset. A date alone is that day's start, or its end."""
    typed = " ".join(text.split())
    iso = re.sub(r" ?(UTC|GMT|Z)$", "Z", typed.upper())
    if match := _YEAR_FIRST.fullmatch(iso):
        year, month, day, hour, rest = match.groups()
        iso = f"{year}-{month:0>2}-{day:0>2}" + (f"T{hour:0>2}{re.sub(' (?=[+-])', '', rest)}" if hour else "")
    elif _YEAR_LAST.match(iso):
        raise InvalidInput(f"{quoted(typed)} could have the day or the month first; write it like 2027-01-04 09:00")
    try:
        if _DATE.fullmatch(iso):
            moment = datetime.combine(date.fromisoformat(iso), time.max if end_of_day else time.min)
        elif _DATE_AND_TIME.fullmatch(iso):
            # ISO 8601 and XML Schema write the end of a day as 24:00.
            iso, days = _END_OF_DAY.subn("T00", iso)
            moment = datetime.fromisoformat(iso)
            if days and moment.year in _YEARS:
                moment += timedelta(days=1)
        else:
            raise ValueError("not in isoformat")
    except ValueError as error:
        cause = "write it like 2027-01-04T09:00:00Z" if "isoformat" in str(error) else error
        raise InvalidInput(f"{quoted(typed)} is not a date and time; {cause}") from None
    if moment.year not in _YEARS:
        raise InvalidInput(f"{quoted(typed)} lies outside the years {_YEARS[0]} to {_YEARS[-1]}")
    return moment


@lru_cache(maxsize=4096)
def instant_of(moment: str) -> Instant:
    """For a moment inside a process. One without an offset is read in UTC, so that every node reads it alike."""
    parsed = read_moment(moment)
    return to_instant(parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC))


def day_of(moment: Instant, zone: tzinfo) -> date:
    return to_datetime(moment).astimezone(zone).date()


def start_of(day: date, zone: tzinfo) -> Instant:
    return to_instant(datetime.combine(day, time.min, zone))


def is_now(text: str | None) -> bool:
    return text is None or text.strip().lower() == "now"


def parse_moment(text: str, zone: tzinfo, now: Instant, *, end_of_day: bool = False) -> datetime:
    """An aware date-time. One without an offset is read in `zone`, and `now` is taken too."""
    if is_now(text):
        return to_datetime(now - now % MILLISECOND).astimezone(zone)
    moment = read_moment(text, end_of_day=end_of_day)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
