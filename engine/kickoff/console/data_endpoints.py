"""The services of `.dbs` files, at the addresses and in the forms that WSO2's clients use."""

import re

from flask import Blueprint, Response, request
from lxml import etree
from werkzeug.exceptions import HTTPException, MethodNotAllowed, UnsupportedMediaType

from kickoff.activities.soap.envelope import read_xml
from kickoff.console.api.problems import problem
from kickoff.console.envelopes import request_action, request_content, request_envelope, soap_fault, soap_reply
from kickoff.console.long_requests import data_call
from kickoff.console.security import current_actor, current_engine, requires
from kickoff.dataservices.clients import requests
from kickoff.dataservices.clients.replies import as_one_result, fault_detail, json_reply, xml_reply
from kickoff.dataservices.clients.requests import BATCH, Parameters
from kickoff.dataservices.clients.wsdl import wsdl_of
from kickoff.dataservices.model import DataService
from kickoff.dataservices.xml_results import fields_as_xml
from kickoff.management.data_services import OperationFailed
from kickoff.model.errors import Fault, InvalidInput, KickoffError, NotFound, quoted, suggestion
from kickoff.model.values import Fields, Json, dumps, loads
from kickoff.model.xml import Element, local_name

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_JSON, _XML = "application/json", "application/xml"
# WSO2 also serves each under the names of its ports, such as `Staff.HTTPEndpoint`.
_PORT = re.compile(r"\.\w+Endpoint$")
_ENVELOPE = re.compile(rb"(?:[^<]|<\?.*?\?>|<!--.*?-->)*+<(?:[\w.-]+:)?Envelope\b", re.DOTALL)

blueprint = Blueprint("data_endpoints", __name__, url_prefix="/services")


def find_service(name: str) -> DataService | None:
    service = current_engine().data_services.definition(_PORT.sub("", name))
    return service if service and service.namespace else None


@blueprint.route("/<name>/", methods=_METHODS)
@blueprint.route("/<name>/<path:path>", methods=_METHODS)
@requires("operator")
def serve(name: str, path: str = "") -> Response:
    try:
        if (service := find_service(name)) is None:
            raise NotFound(f"there is no service {quoted(name)} from a .dbs file")
        name, path = _PORT.sub("", name), path.strip("/")
        method = "GET" if request.method == "HEAD" else request.method
        asks_for_wsdl = "wsdl" in map(str.lower, request.args) or not service.resource_at(method, path)
        if method == "GET" and not path and asks_for_wsdl:
            return Response(wsdl_of(name, service, request.base_url), content_type="text/xml; charset=utf-8")
        return _by_soap(name, service, path) if _is_soap() else _as_resource(name, service, method, path)
    except (KickoffError, Fault, HTTPException) as error:
        return _fault(error)


def _by_soap(name: str, service: DataService, path: str) -> Response:
    """The path, the action and the body may each name the operation."""
    envelope = request_envelope()
    envelope.check_headers()
    written = [path, request_action().rpartition(":")[2], *map(local_name, envelope.body[:1])]
    keys = {key for each in written if (key := requests.find_request(service, each))}
    if not keys:
        wanted = next(filter(None, reversed(written)), "")
        raise InvalidInput(f"{name} has no operation {quoted(wanted)}{suggestion(wanted, service.operations)}")
    if len(keys) > 1:
        raise InvalidInput(f"the request names more than one operation: {', '.join(sorted(keys))}")
    key, sent = keys.pop(), requests.from_xml(envelope.body[0]) if envelope.body else {}
    reply = xml_reply(service, service.endpoint(key), _call(name, service, key, sent))
    return Response(status=202) if reply is None else soap_reply([_text(reply)])


def _as_resource(name: str, service: DataService, method: str, path: str) -> Response:
    key, in_path = _resource(name, service, method, path)
    endpoint, in_query = service.endpoint(key), requests.from_pairs(request.args.items(multi=True))
    body = _body([*requests.arguments_of(service, endpoint)])
    sent = [in_query | each | in_path for each in body] if isinstance(body, list) else in_query | body | in_path
    result = _call(name, service, key, sent)
    if _wants_json():
        reply = json_reply(service, endpoint, result)
        return Response(status=202) if reply is None else Response(dumps(reply), mimetype=_JSON)
    root = xml_reply(service, endpoint, result)
    return Response(status=202) if root is None else Response(_text(root), mimetype=_XML)


def _resource(name: str, service: DataService, method: str, path: str) -> tuple[str, Fields]:
    """An operation is offered as a resource too, under its name."""
    single = path.removesuffix(BATCH)
    if found := service.resource_at(method, path) or service.resource_at(method, single):
        return found
    if operation := next((each for each in (path, single) if each in service.operations), None):
        return operation, {}
    if allowed := [each for each in _METHODS if service.resource_at(each, path)]:
        raise MethodNotAllowed(allowed, f"{quoted(path)} takes {', '.join(allowed)}")
    raise NotFound(f"{name} has no resource or operation {quoted(path)}")


def _body(arguments: list[str]) -> Parameters:
    if request.mimetype in ("application/x-www-form-urlencoded", "multipart/form-data"):
        return requests.from_pairs(request.form.items(multi=True))
    if not request.get_data().strip():
        return {}
    if request.is_json:
        return requests.from_json(loads(request_content()), arguments)
    if request.mimetype.endswith("xml"):
        return requests.from_xml(read_xml(request_content()))
    raise UnsupportedMediaType("the body should be XML, JSON or a form, and its Content-Type say which")


def _call(name: str, service: DataService, key: str, sent: Parameters) -> Json:
    endpoint, caller = service.endpoint(key), current_actor()
    assert caller
    batch = [
        requests.for_endpoint(service, endpoint, each, caller) for each in (sent if isinstance(sent, list) else [sent])
    ]
    with data_call():
        result = current_engine().data_services.call_endpoint(name, key, batch if isinstance(sent, list) else batch[0])
    return as_one_result(service.queries[endpoint.query].result, result) if isinstance(sent, list) else result


def _is_soap() -> bool:
    if request.method != "POST" or not (request.mimetype.endswith("xml") or not request.mimetype):
        return False
    is_declared = request.mimetype == "application/soap+xml" or "SOAPAction" in request.headers
    is_for_the_service = "path" not in (request.view_args or {})
    return bool(_ENVELOPE.match(request.get_data())) or (
        request.mimetype != _XML and (is_declared or is_for_the_service)
    )


def _wants_json() -> bool:
    """Where `Accept` leaves the choice, the answer is of the request's kind."""
    offered = [_JSON, _XML, "text/xml"] if request.is_json else [_XML, "text/xml", _JSON]
    return request.accept_mimetypes.best_match(offered, offered[0]) == _JSON


def _fault(error: Exception) -> Response:
    if _is_soap():
        return soap_fault(error, [_text(fault_detail(str(error)))])
    response = problem(error)
    reason = loads(response.data)["detail"]
    if isinstance(error, OperationFailed | Fault):
        response.status_code = 500
    fault = {"faultcode": "Server" if response.status_code >= 500 else "Client", "faultstring": reason}
    response.mimetype = _JSON if _wants_json() else _XML
    response.data = dumps({"Fault": fault}) if _wants_json() else _text(fields_as_xml("Fault", fault))
    return response


def _text(element: Element) -> str:
    return etree.tostring(element, encoding="unicode")
