"""Pools and calendars."""

from typing import Annotated

from kickoff.console.api.routes import Paging, route
from kickoff.engine import Engine
from kickoff.model.calendar import Calendar
from kickoff.model.deployment import DefinitionDetail
from kickoff.model.pool import Pool, PoolDetail, PoolView
from kickoff.model.values import Fields
from kickoff.model.views import Page


@route("GET /pools", "viewer")
def list_pools(engine: Engine, query: Paging) -> Page[PoolView]:
    """List the pools, with how many calls run and wait in each."""
    return query.of(engine.pools.list())


@route("GET /pools/<pool>", "viewer")
def get_pool(engine: Engine, pool: str) -> PoolDetail:
    """Show a pool, the calls that run in it, and the first that wait."""
    return engine.pools.get(pool)


@route("PUT /pools/<pool>", "admin")
def put_pool(engine: Engine, pool: str, body: Annotated[Fields, Pool]) -> PoolDetail:
    """Define a pool, or replace its limits while it works."""
    return engine.pool(pool, **body)


@route("POST /pools/<pool>/pause", "operator")
def pause_pool(engine: Engine, pool: str) -> PoolDetail:
    """Start no more of a pool's calls. Those that run go on."""
    return engine.pools.pause(pool)


@route("POST /pools/<pool>/resume", "operator")
def resume_pool(engine: Engine, pool: str) -> PoolDetail:
    """Let a pool go on, whether it was paused or a Retry-After holds it."""
    return engine.pools.resume(pool)


@route("PUT /calendars/<calendar>", "admin")
def put_calendar(engine: Engine, calendar: str, body: Annotated[Fields, Calendar]) -> DefinitionDetail:
    """Define a calendar, or replace it, which moves the pending slots of the schedules that use it."""
    engine.calendar(calendar, **body)
    return engine.definitions.get("calendar", calendar.strip())
