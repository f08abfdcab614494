"""A schedule's timing in plain English."""

from kickoff.model.clock import to_datetime
from kickoff.model.values import Fields
from kickoff.timing.durations import Duration
from kickoff.timing.rule import Rule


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
    if count := rule.count:
        parts.append("once" if count == 1 else f"{count:,} times")
    if "endDate" in schedule:
        end = to_datetime(rule.end).astimezone(rule.zone)
        parts.append(f"until {end:%Y-%m-%d %H:%M}")
    return f"{', '.join(parts)} ({schedule['timezone']})"


def spell(duration: Duration) -> str:
    """For example: 1 hour 30 minutes."""
    parts = [f"{amount:f} {unit}{'' if amount == 1 else 's'}" for unit, amount in duration.amounts().items()]
    return " ".join(parts) or "0 seconds"
