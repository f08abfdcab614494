"""Who is asking, and the record of what they change. A change is recorded in its own transaction."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import orjson

from kickoff.model.access import Actor, ChangeView
from kickoff.model.clock import Instant, to_datetime
from kickoff.model.values import Json, clean, dumps, shorten
from kickoff.store import changes
from kickoff.store.changes import Change
from kickoff.store.database import Transaction

_MAX_TEXT = 500
_actor: ContextVar[Actor | None] = ContextVar("actor", default=None)
_noted: ContextVar[list[str] | None] = ContextVar("noted", default=None)


@contextmanager
def acting_as(actor: Actor | None) -> Iterator[None]:
    """For front ends. Without this, it is a Python program that asks."""
    token = _actor.set(actor)
    try:
        yield
    finally:
        _actor.reset(token)


@contextmanager
def noting() -> Iterator[list[str]]:
    """Gives the actions that are recorded in the block. One that changes nothing is not."""
    token = _noted.set(noted := list[str]())
    try:
        yield noted
    finally:
        _noted.reset(token)


def current_actor() -> Actor:
    return _actor.get() or local_actor("Python")


@cache
def local_actor(route: str) -> Actor:
    """This process's user, who has the database and so may do anything."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = str(os.getuid())
    return Actor(f"{user} ({route})", "admin")


def change(
    now: Instant, action: str, target: str, chain: int | None = None, before: Json = None, after: Json = None
) -> Change:
    if (noted := _noted.get()) is not None:
        noted.append(action)
    actor, target = (clean(shorten(text, _MAX_TEXT)) for text in (current_actor().name, target))
    old, new = (None if value is None else dumps(value) for value in (before, after))
    return Change(now, actor, action, target, chain, old, new)


def record(
    tx: Transaction,
    now: Instant,
    action: str,
    target: str,
    chain: int | None = None,
    before: Json = None,
    after: Json = None,
) -> None:
    """With `chain`, it is among that schedule's or instance's changes."""
    changes.append(tx, [change(now, action, target, chain, before, after)])


def view(made: Change) -> ChangeView:
    before, after = (orjson.loads(stored or "null") for stored in (made.old, made.new))
    time = to_datetime(made.at)
    return ChangeView(time=time, who=made.actor, action=made.action, target=made.target, before=before, after=after)
