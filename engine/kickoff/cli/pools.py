"""`kickoff pools`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from kickoff.cli.common import db_option, emit, json_option, open_engine, table, when, with_engine
from kickoff.cli.scheduling import options_of
from kickoff.model.pool import Pool, PoolDetail, PoolView

if TYPE_CHECKING:
    from kickoff.engine import Engine

_name = click.argument("name")


@click.group(invoke_without_command=True)
@db_option
@json_option
@click.pass_context
def pools(context: click.Context, db: str, as_json: bool) -> None:
    """List the pools, with how many calls run and wait in each."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"db": db, "as_json": as_json}}
        return
    found = open_engine(db).pools.list()
    emit(as_json, {"items": found, "next": None}, _summary(found) if found else "No pool is defined.")


@pools.command()
@_name
@json_option
@with_engine()
def show(engine: "Engine", name: str, as_json: bool) -> None:
    """Show the calls that run in a pool, and the first that wait."""
    pool = engine.pools.get(name)
    emit(as_json, pool, lambda: _details(pool))


@pools.command("set")
@_name
@options_of(Pool)
@json_option
@with_engine(create=True)
def set_limits(engine: "Engine", name: str, as_json: bool, **limits: Any) -> None:
    """Define a pool, or replace all of its limits while it works."""
    pool = engine.pool(name, **{field: value for field, value in limits.items() if value is not None})
    emit(as_json, pool, _summary([pool]))


@pools.command()
@_name
@json_option
@with_engine()
def pause(engine: "Engine", name: str, as_json: bool) -> None:
    """Start no more of a pool's calls. Those that run go on."""
    pool = engine.pools.pause(name)
    emit(as_json, pool, _summary([pool]))


@pools.command()
@_name
@json_option
@with_engine()
def resume(engine: "Engine", name: str, as_json: bool) -> None:
    """Let a pool go on, whether it was paused or a Retry-After holds it."""
    pool = engine.pools.resume(name)
    emit(as_json, pool, _summary([pool]))


def _summary(found: Sequence[PoolView]) -> str:
    rows = [
        (
            it.name,
            it.limits,
            it.running,
            it.waiting,
            "paused" if it.paused else it.held_until and f"held until {when(it.held_until)}",
        )
        for it in found
    ]
    return table(("POOL", "LIMITS", "RUNNING", "WAITING", ""), rows)


def _details(pool: PoolDetail) -> str:
    keys = [(it.key, it.running, it.waiting, it.held_until) for it in pool.busiest_keys]
    calls = [
        (it.instance, it.name, status, it.key, it.priority, it.since, it.node)
        for status, shown in (("running", pool.running_calls), ("waiting", pool.waiting_calls))
        for it in shown
    ]
    parts = [
        _summary([pool]),
        keys and table(("KEY", "RUNNING", "WAITING", "HELD UNTIL"), keys),
        calls and table(("INSTANCE", "NAME", "STATUS", "KEY", "PRIORITY", "SINCE", "NODE"), calls),
    ]
    return "\n\n".join(str(part) for part in parts if part)
