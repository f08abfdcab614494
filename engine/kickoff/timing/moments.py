"""Zones and date-times as people type them."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

import tzlocal

from kickoff.model.clock import MILLISECOND, Instant, to_datetime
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
_YEARS = range(1900, 9000)


def local_zone_name() -> str:
    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError) as error:
        raise InvalidInput(f"is needed, since this machine's own zone has no IANA name ({error})") from None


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


def is_now(text: str | None) -> bool:
    return text is None or text.strip().lower() == "now"


def parse_moment(text: str, zone: tzinfo, now: Instant, *, end_of_day: bool = False) -> datetime:
    """An aware date-time. One without an offset is read in `zone`, and `now` is taken too."""
    if is_now(text):
        return to_datetime(now - now % MILLISECOND).astimezone(zone)
    moment = read_moment(text, end_of_day=end_of_day)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)
