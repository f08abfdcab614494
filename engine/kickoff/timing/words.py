"""A schedule's timing in plain English."""

from kickoff.model.clock import from_iso, to_datetime
from kickoff.model.values import Fields
from kickoff.timing.durations import Duration, parse_duration
from kickoff.timing.moments import find_zone


def describe(schedule: Fields) -> str:
    """For example: Every 30 minutes, 5 times (Europe/Berlin)."""
    if schedule.get("manual"):
        return "Only by hand"
    if "cron" in schedule:
        from kickoff.timing.cron.expression import describe_cron

        parts = [describe_cron(schedule["cron"])]
    elif "interval" in schedule:
        interval = parse_duration(schedule["interval"])
        words = spell(interval)
        parts = [f"Every {words.removeprefix('1 ') if len(interval.amounts()) == 1 else words}"]
    else:
        return "Once"
    if count := schedule.get("count"):
        parts.append("once" if count == 1 else f"{count:,} times")
    if "endDate" in schedule:
        end = to_datetime(from_iso(schedule["endDate"])).astimezone(find_zone(schedule["timezone"]))
        parts.append(f"until {end:%Y-%m-%d %H:%M}")
    return f"{', '.join(parts)} ({schedule['timezone']})"


def spell(duration: Duration) -> str:
    """For example: 1 hour 30 minutes."""
    parts = [f"{amount:f} {unit}{'' if amount == 1 else 's'}" for unit, amount in duration.amounts().items()]
    return " ".join(parts) or "0 seconds"
