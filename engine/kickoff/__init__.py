"""Kickoff: a durable workflow engine and job scheduler."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kickoff.engine import Engine
    from kickoff.languages.python.calls import patched, receive, reinstantiate, step
    from kickoff.languages.python.functions import task, workflow
    from kickoff.management.handles import Handle
    from kickoff.model.context import Context
    from kickoff.model.errors import Conflict, Fault, InvalidInput, KickoffError, NotFound, StoreError
    from kickoff.store.schema import include_name
    from kickoff.timing.trigger import Trigger

__all__ = [
    "Conflict",
    "Context",
    "Engine",
    "Fault",
    "Handle",
    "InvalidInput",
    "KickoffError",
    "NotFound",
    "StoreError",
    "Trigger",
    "include_name",
    "patched",
    "receive",
    "reinstantiate",
    "step",
    "task",
    "workflow",
]

_HOMES = {
    "Engine": "engine",
    "Context": "model.context",
    "Trigger": "timing.trigger",
    "include_name": "store.schema",
    "Handle": "management.handles",
    **dict.fromkeys(("task", "workflow"), "languages.python.functions"),
    **dict.fromkeys(("patched", "receive", "reinstantiate", "step"), "languages.python.calls"),
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `kickoff --help` does not pay for SQLAlchemy and pydantic.
    if name not in __all__:
        raise AttributeError(f"module 'kickoff' has no attribute {name!r}")
    return getattr(import_module(f"kickoff.{_HOMES.get(name, 'model.errors')}"), name)
