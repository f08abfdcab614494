"""Commands that take a schedule's fields, with an option for each field of the model."""

from collections.abc import Callable, Mapping
from typing import Any

import click
from pydantic import BaseModel

from kickoff.cli.common import (
    Handler,
    db_option,
    emit,
    json_argument,
    json_option,
    merged,
    open_engine,
    pairs,
    table,
    when,
)
from kickoff.model.action import MAPPINGS
from kickoff.model.clock import Clock
from kickoff.model.definition import TIMER_KICKOFF
from kickoff.model.errors import InvalidInput, NotFound, quoted, within
from kickoff.model.schedule import Schedule, Timing
from kickoff.model.values import Fields
from kickoff.model.views import ScheduleView
from kickoff.timing.moments import find_zone
from kickoff.timing.preview import preview
from kickoff.timing.resolve import NO_CALENDARS
from kickoff.timing.words import describe


def options_of(model: type[BaseModel]) -> Callable[[Handler], Handler]:
    def decorate(handler: Handler) -> Handler:
        for name, field in reversed(model.model_fields.items()):
            flag = f"--{name.replace('_', '-')}"
            how: dict[str, Any] = {"metavar": "VALUE"}
            if field.annotation in (bool, bool | None):
                flag, how = f"{flag}/--no-{flag[2:]}", {"default": None}
            elif name in MAPPINGS:
                how = {"multiple": True, "metavar": "NAME=VALUE|JSON"}
            handler = click.option(flag, name, help=field.description, **how)(handler)
        return handler

    return decorate


def _fields(options: Fields) -> Fields:
    fields = {name: value for name, value in options.items() if value not in (None, ())}
    for name in fields.keys() & MAPPINGS:
        with within(name):
            fields[name] = _mapping(fields[name])
    return fields


def _mapping(words: list[str]) -> Fields:
    return merged(_json_object(word) if word.lstrip().startswith(("{", "@")) else pairs([word]) for word in words)


def _json_object(text: str) -> Fields:
    if not isinstance(value := json_argument(text), dict):
        raise InvalidInput("should be a JSON object")
    return value


def _check_before_creating_the_database(name: str, fields: Fields) -> None:
    from kickoff.management.schedules import check

    if not _names_a_calendar(fields):
        check(name, fields, Clock().now())


def _stored_calendars(db: str) -> Mapping[str, Fields]:
    from kickoff.management.calendars import StoredCalendars

    return StoredCalendars(open_engine(db).core)


def _names_a_calendar(fields: Fields) -> bool:
    return isinstance(calendar := fields.get("calendar"), str) and not set(calendar) & set("={")


def _summary(change: str, schedule: ScheduleView) -> str:
    following = when(schedule.next_slot, find_zone(schedule.timezone))
    state = f"Next slot: {following}" if following and schedule.status == "waiting" else f"It is {schedule.status}"
    warning = f"\nWarning: {schedule.warning}" if schedule.warning else ""
    return f"{schedule.name}: {change}. {describe(schedule.settled)}. {state}.{warning}"


@click.command()
@click.argument("name")
@options_of(Schedule)
@db_option
@json_option
def schedule(name: str, db: str, as_json: bool, **options: Any) -> None:
    """Create a schedule, or replace all of its fields. If they are unchanged, nothing changes."""
    fields = _fields(options)
    _check_before_creating_the_database(name, fields)
    engine = open_engine(db, create=True)
    change, view = engine.put_schedule(name, fields)
    emit(as_json, view, _summary(change, view))


@click.command()
@click.argument("name")
@options_of(Schedule)
@click.option("--unset", multiple=True, metavar="FIELD", help="Remove a field.")
@db_option
@json_option
def edit(name: str, unset: tuple[str, ...], db: str, as_json: bool, **options: Any) -> None:
    """Change some of a schedule's fields, and keep the others."""
    engine = open_engine(db)
    view = engine.edit(name, **dict.fromkeys(field.replace("-", "_") for field in unset) | _fields(options))
    emit(as_json, view, _summary("updated", view))


@click.command()
@click.argument("process")
@click.argument("inputs", nargs=-1, metavar="[INPUT=VALUE]...")
@click.option("--name", help="A name for the chain. One that is live is refused.")
@click.option("--input", "whole", metavar="JSON", help="Inputs as one JSON object. @FILE or - reads it.")
@db_option
@json_option
def start(process: str, inputs: tuple[str, ...], name: str | None, whole: str | None, db: str, as_json: bool) -> None:
    """Start an instance of a process, such as: kickoff start TimerKickoff startDate=now interval=PT30M"""
    with within("input"):
        given = _json_object(whole) if whole else {}
    given |= pairs(inputs)
    if process == TIMER_KICKOFF:
        _check_before_creating_the_database(process if name is None else name, given)
    engine = open_engine(db, create=process == TIMER_KICKOFF)
    instance = engine.start(process, given, name=name)
    waits = f" It waits until {when(instance.wakes_at)}." if instance.slot else ""
    emit(as_json, instance, f"Started {instance.name or process} as instance {instance.id}.{waits}")


@click.command("next")
@click.argument("name", required=False)
@options_of(Timing)
@click.option("--after", default="now", metavar="TIME", help="Show the slots from this time on.")
@click.option("--limit", "-n", type=click.IntRange(1, 1000), default=10, show_default=True)
@db_option
@json_option
def next_slots(name: str | None, after: str, limit: int, db: str, as_json: bool, **options: Any) -> None:
    """Say a rule in plain words, and show its coming slots. Only a schedule's or calendar's name needs a database."""
    if name is None:
        fields = _fields(options)
        calendars = _stored_calendars(db) if _names_a_calendar(fields) else NO_CALENDARS
        outlook = preview(fields, Clock().now(), limit, after, calendars)
    elif _fields(options) or after != "now":
        raise InvalidInput(
            f"give a schedule's name or a rule, not both; if {quoted(name)} is part of a value, quote that"
        )
    else:
        try:
            outlook = open_engine(db).insight.outlook(name, limit)
        except NotFound as error:
            raise NotFound(f"{error}; if {quoted(name)} is a rule, put --cron or --interval before it") from None
    zone = find_zone(outlook.timezone)
    rows = [(f"{slot.at.astimezone(zone):%a}", when(slot.at, zone), slot.note) for slot in outlook.slots]
    parts = [outlook.rule, table((), rows) or "It has no further slot.", *(f"Warning: {it}" for it in outlook.warnings)]
    emit(as_json, outlook, "\n\n".join(parts))
