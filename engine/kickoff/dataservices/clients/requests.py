"""Which operation or resource a request is for, and with which parameters."""

import re
from collections import defaultdict
from collections.abc import Iterable

from kickoff.dataservices.model import CallerProperty, DataService, Endpoint, Parameter
from kickoff.dataservices.xml_results import NIL
from kickoff.model.access import Actor
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element, local_name

BATCH = "_batch_req"
_ONLY_TENANT = "-1234"

Parameters = Fields | list[Fields]
"""One set, or a batch."""


def request_names(service: DataService) -> dict[str, str]:
    """Each operation and resource, by its name in SOAP. `GET staff/{id}` is `_getstaff_id`."""
    resources = {"_" + re.sub(r"[{} ]", "", route).replace("/", "_").lower(): route for route in service.resources}
    return {**resources, **{name: name for name in service.operations}}


def find_request(service: DataService, name: str) -> str | None:
    """A resource's path may have been written with a slash before it, which shows in its name."""
    names = request_names(service)
    spellings = (name, plain := name.removesuffix(BATCH), re.sub(r"^(_[a-z]+)_", r"\1", plain))
    return next((names[each] for each in spellings if each in names), None)


def from_pairs(pairs: Iterable[tuple[str, Json]]) -> Fields:
    """A name that is repeated gives a list."""
    values = defaultdict(list)
    for name, value in pairs:
        values[name].append(value)
    return {name: items if len(items) > 1 else items[0] for name, items in values.items()}


def from_xml(request: Element) -> Parameters:
    is_batch = local_name(request).endswith(BATCH) or (len(request) and len(request[0]))
    return [*map(_xml_fields, request)] if is_batch else _xml_fields(request)


def _xml_fields(holder: Element) -> Fields:
    for each in (each for each in holder if len(each)):
        raise InvalidInput("should hold text, not elements", local_name(each))
    return from_pairs(
        (local_name(each), None if each.get(NIL) in ("true", "1") else each.text or "") for each in holder
    )


def from_json(request: Json, arguments: Iterable[str]) -> Parameters:
    """WSO2 wraps the parameters in the request's name, and a batch twice. They may also stand bare."""
    known = {name.lower() for name in arguments}
    while isinstance(request, dict) and len(request) == 1:
        ((name, inner),) = request.items()
        if name.lower() in known or not isinstance(inner, dict | list):
            break
        request = inner
    return [*map(_json_fields, request)] if isinstance(request, list) else _json_fields(request)


def _json_fields(fields: Json) -> Fields:
    if not isinstance(fields, dict):
        raise InvalidInput(f"expected a mapping of parameters to values, not {quoted(fields)}")
    return {name: None if value == {"@nil": "true"} else value for name, value in fields.items()}


def arguments_of(service: DataService, endpoint: Endpoint) -> dict[str, Parameter]:
    """What a client may give. It may say who it is only where the file passes that on, and does not force it."""
    return {
        name: parameter
        for parameter in service.queries[endpoint.query].parameters
        if (name := endpoint.argument_for(parameter))
        if not parameter.caller_property
        or (parameter.name in (endpoint.arguments or ()) and not parameter.default_replaces_null)
    }


def for_endpoint(service: DataService, endpoint: Endpoint, sent: Fields, caller: Actor) -> Fields:
    """As WSO2 does, pass over what the endpoint does not take, and fill in who the caller is."""
    known = {name.lower() for name in arguments_of(service, endpoint)}
    taken = {name: value for name, value in sent.items() if name.lower() in known}
    about: dict[CallerProperty, str] = {"USERNAME": caller.name, "USER_ROLES": caller.role, "TENANT_ID": _ONLY_TENANT}
    for parameter in service.queries[endpoint.query].parameters:
        name = endpoint.argument_for(parameter)
        if name and parameter.caller_property and name.lower() not in map(str.lower, taken):
            taken[name] = about[parameter.caller_property]
    return taken
