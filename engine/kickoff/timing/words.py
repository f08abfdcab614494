"""A schedule's timing in plain English."""

from datetime import date

from kickoff.model.clock import to_datetime
from kickoff.model.values import Fields
from kickoff.timing.durations import Duration
from kickoff.timing.rule import Rule

_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}


def describe(schedule: Fields) -> str:
    """For example: Every 30 minutes, 5 times (Europe/Berlin)."""
    if schedule.get("manual"):
        return "Only by hand"
    rule = Rule(schedule)
    if rule.cron:
        from kickoff.timing.cron.expression import describe_cron

        parts = [describe_cron(rule.cron)]
    elif interval := rule.interval:
        words = spell(interval)
        parts = [f"Every {words.removeprefix('1 ') if len(interval.amounts()) == 1 else words}"]
    else:
        return "Once"
    if rule.days:
        parts.append(_business_time(schedule))
    if count := rule.count:
        parts.append("once" if count == 1 else f"{count:,} times")
    if "endDate" in schedule:
        end = to_datetime(rule.end).astimezone(rule.zone)
        parts.append(f"until {end:%Y-%m-%d %H:%M}")
    return f"{', '.join(parts)} ({schedule['timezone']})"


def _business_time(schedule: Fields) -> str:
    calendar = schedule["calendar"]
    place = "-".join(calendar[field] for field in ("country", "subdivision", "market") if field in calendar)
    of = f" of {name}" if (name := calendar.get("name") or place) else ""
    if number := schedule.get("businessDay"):
        nth = f"{abs(number)}{_ORDINAL_ENDINGS.get(abs(number), 'th')}"
        return f"on each month's {nth if number > 0 else 'last' if number == -1 else f'{nth} last'} working day{of}"
    if "onHoliday" in schedule:
        return f"or on the working day{of} {schedule['onHoliday']} that"
    return f"on working days{of}"


def name_day(day: date, day_off: str | None) -> str:
    """For example: Mon 31 May (Memorial Day)."""
    return f"{day:%a} {day.day} {day:%b}" + (f" ({day_off})" if day_off else "")


def spell(duration: Duration) -> str:
    """For example: 1 hour 30 minutes."""
    parts = [f"{amount:f} {unit}{'' if amount == 1 else 's'}" for unit, amount in duration.amounts().items()]
    return " ".join(parts) or "0 seconds"
