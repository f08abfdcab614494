"""A cron expression in plain English."""

import re
from functools import lru_cache

from kickoff.timing.cron.fields import DAY, HOUR, MINUTE, MONTH, SECOND, WEEKDAY, YEAR, Field, expand, split

_LONGEST_LIST = 6
_WEEKDAY_NAMES = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_NEAR_THE_END = re.compile(r"\bL-0*(\d+)W")


@lru_cache(maxsize=4096)
def describe_cron(expression: str) -> str:
    """For example: At 02:00, only on Sunday. The expression must be one that `parse_cron` takes."""
    from cron_descriptor import ExpressionDescriptor, Options  # type: ignore[import-untyped]

    cron = split(expression)
    fields = (
        ",".join(_plainly(field, term, cron.quartz) for term in text.split(","))
        for field, text in zip((SECOND, MINUTE, HOUR, DAY, MONTH, WEEKDAY, YEAR), cron[:7], strict=True)
    )
    options = Options(locale_code="en_US", use_24hour_time_format=True, day_of_week_start_index_zero=not cron.quartz)
    # cron-descriptor lacks L-nW, so it describes L-n.
    plain = _NEAR_THE_END.sub(r"L-\1", " ".join(fields).replace("L-0W", "LW"))
    words: str = ExpressionDescriptor(plain, options).get_description()
    for days in _NEAR_THE_END.findall(cron.day):
        words = re.sub(rf"\b{days} days? before", r"on the weekday nearest \g<0>", words)
    return words


def _plainly(field: Field, term: str, quartz: bool) -> str:
    """A step that gives only a few values reads better as a list of them."""
    if "/" not in term:
        return term
    values = expand(field, term, quartz)
    if field in (SECOND, MINUTE, HOUR) and "-" not in term and len(field.values) % int(term.partition("/")[2]):
        return ",".join(map(str, values))  # */45 is not every 45 minutes, since it begins anew in each hour
    if "-" not in term and field not in (MONTH, WEEKDAY):
        return f"*{term}" if term.startswith("/") else term
    if field is WEEKDAY:
        return term if term.startswith("*") and not quartz else ",".join(_WEEKDAY_NAMES[day] for day in values)
    return ",".join(map(str, values)) if len(values) <= _LONGEST_LIST or field is MONTH else term
