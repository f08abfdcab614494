"""What cron takes in a line's five time fields, though a schedule's `cron` does not."""

import re
from collections.abc import Callable
from contextlib import suppress
from zlib import crc32

from kickoff.model.errors import InvalidInput, quoted
from kickoff.timing.cron.days import NeverFires, parse_days
from kickoff.timing.cron.fields import DAY, HOUR, MINUTE, MONTH, WEEKDAY, Field, expand, split

_FIELDS = (MINUTE, HOUR, DAY, MONTH, WEEKDAY)
_RANDOM = re.compile(r"(\w*)~(\w*)(?:/([0-9]{1,4}))?", re.ASCII)
_STEP = re.compile(r"\*/([0-9]{1,9})")
_DAYS_IN_EVERY_MONTH = 28


def to_cron(times: str, seed: str, warn: Callable[[str], None]) -> str | None:
    """The expression that fires when cron would run the line, or None if it never would."""
    if times.startswith("@"):
        return times
    cron = " ".join(
        ",".join(_plain_term(field, term, seed, warn) for term in text.split(","))
        for field, text in zip(_FIELDS, times.split(), strict=True)
    )
    with suppress(InvalidInput):  # any other mistake is reported with the schedule
        try:
            fields = split(cron)
            parse_days(fields.day, fields.month, fields.weekday, fields.year, fields.quartz)
        except NeverFires as error:
            warn(f"{quoted(times)} {error.cause}; it runs only by hand")
            return None
    return cron


def _plain_term(field: Field, term: str, seed: str, warn: Callable[[str], None]) -> str:
    if (step := _STEP.fullmatch(term)) and int(step[1]) > len(field.values):
        warn(f"as in cron, the {field.name} {term} means only {field.values[0]}; for a longer step, use an interval")
        # The star decides whether both the day and the weekday must match.
        return f"*/{len(field.values)}" if field in (DAY, WEEKDAY) else str(field.values[0])
    random = _RANDOM.fullmatch(term)
    if not random:
        return term
    low, high, stride = random.groups()
    highest = _DAYS_IN_EVERY_MONTH if field is DAY and not low else field.values[-1]
    values = expand(field, f"{low or field.values[0]}-{high or highest}".upper(), False)
    draw = crc32(f"{seed}:{field.name}".encode())
    every = min(int(stride or 0), len(values)) or len(values)
    return ",".join(map(str, values[draw % every :: every]))
