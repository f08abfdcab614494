"""Views as viewers and operators are shown them. `model.redaction` says what is safe."""

from collections.abc import Iterable, Iterator
from typing import Any

from kickoff.interpreter.stored import StoredInstance
from kickoff.management.core import Core, parse_id
from kickoff.management.redacted_definitions import safe_definition, secret_variables
from kickoff.model.deployment import DefinitionDetail, Problem
from kickoff.model.errors import MASK
from kickoff.model.inputs import Model
from kickoff.model.redaction import requests_in, safe_data, safe_fields, without_quotations
from kickoff.model.secrets import Secrets
from kickoff.model.values import Fields, Json, readable
from kickoff.runtime.hidden import hidden_texts
from kickoff.store import changes, definitions, history, instances, listings, schedules
from kickoff.store.changes import Change
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.schedules import Schedule

_WRITTEN_BY_AN_ADMIN = {"fields", "settled", "before", "after", "request"}
_GIVEN_BY_RUNS = {
    *("input", "variables", "output", "result", "data", "match"),
    *("reason", "message", "error", "trace", "text", "answer"),
}
_CHANGES_LOOKED_AT = 100


class _Origin:
    """What a chain's schedule and definition hide, which its runs must not give away by repeating it."""

    def __init__(self) -> None:
        self.secrets = Secrets()
        self.variables: set[str] = set()


class Redactor:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._origins: dict[str, _Origin] = {}

    def redact(self, value: Any, about: str | None = None) -> Any:
        """`about` is the name or id that was asked for. Anything but views, such as a query's rows, stays as it is."""
        if isinstance(value, list):
            return [self.redact(item, about) for item in value]
        if isinstance(value, DefinitionDetail):
            return value.model_copy(update={"text": self._definition(value)})
        if isinstance(value, Problem):
            return value.model_copy(update={"message": without_quotations(value.message)})
        if not isinstance(value, Model):
            return value
        fields = dict(value)
        about = next((id for name in ("instance", "id") if _is_an_id(id := fields.get(name))), about)
        shown = {name: self._field(name, item, about) for name, item in fields.items()}
        if fields.get("kind") == "file":
            shown["message"] = without_quotations(shown["message"])
        if "masked" in shown and shown != fields:
            shown["masked"] = True
        return value.model_copy(update=shown)

    def _field(self, name: str, value: Any, about: str | None) -> Any:
        if isinstance(value, Model) or (isinstance(value, list) and value and isinstance(value[0], Model)):
            return self.redact(value, about)
        if name in _WRITTEN_BY_AN_ADMIN and isinstance(value, dict):
            return safe_fields(value)
        if name not in _GIVEN_BY_RUNS or not value or not about:
            return safe_data(value)
        origin = self._origin(about)
        if name in ("input", "variables") and isinstance(value, dict):
            return {key: _variable(key, item, origin) for key, item in value.items()}
        return origin.secrets.mask(safe_data(value))

    def _origin(self, name_or_id: str) -> _Origin:
        key = name_or_id.partition(".")[0] if parse_id(name_or_id) else name_or_id
        if key not in self._origins:
            origin = self._origins.setdefault(key, _Origin())
            origin.secrets.remember(*hidden_texts(self._core.catalog, [*self._requests(name_or_id, origin)]))
        return self._origins[key]

    def _requests(self, name_or_id: str, origin: _Origin) -> Iterator[Fields]:
        with self._core.database.reading() as tx:
            id = parse_id(name_or_id)
            schedule = schedules.get(tx, id[0]) if id else schedules.named(tx, [name_or_id]).get(name_or_id)
            found = schedule or (instances.find(tx, id) or history.of_instance(tx, *id) if id else None)
            edits = _latest_changes(tx, schedule) if schedule else ()
        if isinstance(found, Schedule):
            yield found.declared_fields
            yield from (readable(edit.old) for edit in edits)  # its earlier runs had these
        elif found:
            stored = StoredInstance(readable(found.state if isinstance(found, Instance) else found.detail))
            if isinstance(fields := stored.input.get("schedule"), dict):
                yield fields
            if stored.lineage.parent:
                yield from self._requests(stored.lineage.parent, _Origin())
        if found:
            document = self._core.catalog.document(found.definition)
            origin.variables = secret_variables(document)
            yield from requests_in(document.body)

    def _definition(self, view: DefinitionDetail) -> str:
        with self._core.database.reading() as tx:
            version = definitions.numbered(tx, view.kind, view.name, view.version)
        return safe_definition(self._core.catalog.document(version.id)) if version else ""


def _latest_changes(tx: Transaction, schedule: Schedule) -> Iterable[Change]:
    listing = listings.of_changes(tx, schedule.id, None, None, listings.Period())
    return changes.by_id(tx, listing.ids(tx, None, _CHANGES_LOOKED_AT)).values()


def _is_an_id(value: object) -> bool:
    return isinstance(value, str) and parse_id(value) is not None


def _variable(name: str, value: Json, origin: _Origin) -> Json:
    if name == "schedule" and isinstance(value, dict):
        return safe_fields(value)
    return MASK if name in origin.variables else origin.secrets.mask(safe_data(value))
