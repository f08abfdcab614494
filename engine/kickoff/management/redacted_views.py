"""Views as viewers and operators are shown them. `model.redaction` says what is safe."""

from collections.abc import Iterator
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
from kickoff.store import changes, definitions, history, instances, schedules
from kickoff.store.history import Record
from kickoff.store.instances import Instance
from kickoff.store.schedules import Schedule
from kickoff.store.tables import InstanceId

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
        self._listed: set[InstanceId] = set()
        self._found: dict[InstanceId, Schedule | Instance | Record | None] = {}
        self._former_fields: dict[int, list[str]] = {}

    def redact(self, value: Any, about: str | None = None) -> Any:
        """`about` is the name or id that was asked for. Anything but views, such as a query's rows, stays as it is."""
        if isinstance(value, list):
            self._listed.update(filter(None, map(parse_id, filter(None, map(_id_in, value)))))
            return [self.redact(item, about) for item in value]
        if isinstance(value, DefinitionDetail):
            return value.model_copy(update={"text": self._definition(value)})
        if isinstance(value, Problem):
            return value.model_copy(update={"message": without_quotations(value.message)})
        if not isinstance(value, Model):
            return value
        fields = dict(value)
        about = _id_in(value) or about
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
        found = self._find(name_or_id)
        if isinstance(found, Schedule):
            yield found.declared_fields
            yield from map(readable, self._former_fields[found.id])  # its earlier runs had these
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

    def _find(self, name_or_id: str) -> Schedule | Instance | Record | None:
        """What one item of a list needs, the others will too, so they are read together."""
        if (id := parse_id(name_or_id)) and id in self._found:
            return self._found[id]
        ids = {id, *self._listed} - self._found.keys() if id else set()
        with self._core.database.reading() as tx:
            named = None if id else schedules.named(tx, [name_or_id]).get(name_or_id)
            chains = {it.id: it for it in ([named] if named else schedules.by_id(tx, {chain for chain, _ in ids}))}
            self._former_fields |= changes.former_values(tx, chains, _CHANGES_LOOKED_AT)
            others = {it for it in ids if it[0] not in chains}
            live = instances.find_all(tx, others)
            ended = history.of_instances(tx, others - live.keys())
        self._found |= {it: chains.get(it[0]) or live.get(it) or ended.get(it) for it in ids}
        return self._found[id] if id else named

    def _definition(self, view: DefinitionDetail) -> str:
        with self._core.database.reading() as tx:
            version = definitions.numbered(tx, view.kind, view.name, view.version)
        return safe_definition(self._core.catalog.document(version.id)) if version else ""


def _id_in(view: object) -> str | None:
    """That of the instance which it is about."""
    found = map(vars(view).get, ("instance", "id")) if isinstance(view, Model) else ()
    return next((it for it in found if isinstance(it, str) and parse_id(it)), None)


def _variable(name: str, value: Json, origin: _Origin) -> Json:
    if name == "schedule" and isinstance(value, dict):
        return safe_fields(value)
    return MASK if name in origin.variables else origin.secrets.mask(safe_data(value))
