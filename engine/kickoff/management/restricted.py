"""The engine as viewers and operators get it. Every page and route reaches the engine through this.

Whatever it returns is redacted. For someone with groups, a method may be called only on a schedule, instance or
process of those groups, or if it is listed here as one that keeps to them. Any other is refused.
"""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, wraps
from typing import Any

from kickoff.management.core import Core, find_named, parse_id
from kickoff.management.redacted_views import Redactor
from kickoff.model.access import Actor
from kickoff.model.definition import TIMER_KICKOFF
from kickoff.model.errors import Conflict, Forbidden, InvalidInput, NotFound, quoted
from kickoff.store import groups

_NAMING_A_CHAIN = ("name", "name_or_id", "id", "instance")
# They keep to `groups.limit()` themselves.
_KEEPING_TO_GROUPS = {
    *("schedules", "instances", "history", "definitions.list", "definitions.problems", "repairs.in_bulk"),
    *("insight.attention", "insight.upcoming", "insight.activity", "insight.counts", "insight.nodes"),
    *("messages.list", "messages.drop"),
}
# They tell nothing of anyone's work. A reply's ticket is known only to whoever sent the message.
_FOR_EVERYONE = {"now", "insight.preview", "insight.is_searched_whole", "messages.reply"}
_NAMING_A_DEFINITION = ("definitions.get", "definitions.process")
_NEVER_SHOWN = ("data_services.definition",)
"""A WSDL is built from it, whose namespaces must not be cut down like URLs."""
_OUTSIDE_ALL_GROUPS = ("access.", "data_services.", "maintenance.", "pools.")

_signature = lru_cache(256)(inspect.signature)


class Restricted:
    """Stands for the engine, or for one of its subjects, such as `engine.insight`."""

    def __init__(self, subject: object, core: Core, actor: Actor, prefix: str = "") -> None:
        self._subject = subject
        self._core = core
        self._actor = actor
        self._prefix = prefix

    def __getattr__(self, name: str) -> Any:
        found, path = getattr(self._subject, name), self._prefix + name
        if inspect.ismethod(found):
            return self._guarded(found, path)
        if isinstance(found, Core):
            if self._actor.groups:
                raise self._refusal()
            return found
        return Restricted(found, self._core, self._actor, f"{path}.")

    def _guarded(self, method: Callable[..., Any], path: str) -> Callable[..., Any]:
        @wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            arguments = _signature(method).bind(*args, **kwargs).arguments
            with groups.limited_to(self._actor.groups):
                if self._actor.groups:
                    self._check(path, arguments)
                result = method(*args, **kwargs)
            if path in _NEVER_SHOWN:
                return result
            about = next((arguments[name] for name in _NAMING_A_CHAIN if arguments.get(name)), None)
            return Redactor(self._core).redact(result, None if path in _NAMING_A_DEFINITION else about)

        return call

    def _check(self, path: str, arguments: Mapping[str, Any]) -> None:
        if path.startswith(_OUTSIDE_ALL_GROUPS):
            raise self._refusal()
        if path in _NAMING_A_DEFINITION:
            if arguments.get("kind", "process") != "process":
                raise self._refusal()
            if arguments["name"] != TIMER_KICKOFF:
                self._check_process(arguments["name"])
        elif path == "start":
            self._check_process(arguments["process"])
            self._check_new_name(arguments.get("name"))
        elif chains := [arguments[name] for name in _NAMING_A_CHAIN if arguments.get(name)]:
            for name_or_id in chains:
                self._check_chain(name_or_id)
        elif path not in _KEEPING_TO_GROUPS | _FOR_EVERYONE:
            if not arguments.get("process"):
                raise self._refusal()
            self._check_process(arguments["process"])

    def _check_chain(self, name_or_id: str) -> None:
        """Another group's is answered like one that does not exist."""
        id = parse_id(name_or_id)
        with self._core.database.reading() as tx:
            if not groups.is_visible(tx, id[0] if id else find_named(tx, name_or_id).id):
                raise NotFound(f"there is no instance {name_or_id}" if id else f"nothing is named {quoted(name_or_id)}")

    def _check_process(self, name: str) -> None:
        self._core.catalog.refresh()
        with suppress(NotFound, InvalidInput):  # their suggestions would name other groups' processes
            if self._core.catalog.newest(name).process.group in self._actor.groups:
                return
        raise NotFound(f"there is no process {quoted(name)}")

    def _check_new_name(self, name: str | None) -> None:
        """Starting under the name of a chain that has ended takes over its history."""
        with self._core.database.reading() as tx, suppress(NotFound):
            if name and not groups.is_visible(tx, find_named(tx, name).id):
                raise Conflict(f"name: {quoted(name)} is taken; choose another name")

    def _refusal(self) -> Forbidden:
        return Forbidden(
            f"this belongs to no group, and {self._actor.name} is limited to {', '.join(self._actor.groups)}"
        )
