"""The XPath functions of Oracle's dialect that need nothing but the time and the instance."""

from datetime import datetime, tzinfo

from kickoff.languages.bpel.names import ORA, XP20
from kickoff.languages.bpel.types.variables import Evaluation
from kickoff.languages.bpel.xpath.dates import (
    add_duration,
    find_moment,
    format_moment,
    in_zone,
    moment_of,
    write_moment,
)
from kickoff.languages.bpel.xpath.evaluation import Functions, Node, Value, string_of
from kickoff.model.clock import MILLISECOND, to_datetime, to_instant


def oracle_functions(zone: tzinfo) -> Functions:
    def now(evaluation: Evaluation) -> datetime:
        instant = evaluation.variables.now
        return to_datetime(instant - instant % MILLISECOND).astimezone(zone)

    def current_date_time(evaluation: Evaluation, picture: Value | None = None) -> str:
        return write_moment(now(evaluation)) if picture is None else format_moment(now(evaluation), string_of(picture))

    def add(_: Evaluation, moment: Value, duration: Value) -> str:
        return write_moment(add_duration(moment_of(string_of(moment)), string_of(duration)))

    def format_date_time(_: Evaluation, moment: Value, picture: Value) -> str:
        return format_moment(in_zone(moment_of(string_of(moment)), zone), string_of(picture))

    return {
        (XP20, "current-dateTime"): current_date_time,
        (XP20, "current-date"): lambda evaluation: now(evaluation).date().isoformat(),
        (XP20, "add-dayTimeDuration-to-dateTime"): add,
        (XP20, "format-dateTime"): format_date_time,
        (ORA, "getInstanceId"): lambda evaluation: evaluation.variables.instance.id,
    }


def comparable(value: Value, zone: tzinfo) -> Value:
    """One side of a comparison, in which every date has become the number of its instant."""

    def instant_or_text(node: Node) -> str:
        moment = find_moment(text := string_of(node))
        return str(to_instant(in_zone(moment, zone))) if moment else text

    if isinstance(value, list):
        return [*map(instant_or_text, value)]
    return instant_or_text(value) if isinstance(value, str) else value
