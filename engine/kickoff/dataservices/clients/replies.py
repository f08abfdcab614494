"""What a call is answered with. None stands for no content."""

from kickoff.activities.soap.envelope import NOT_XML
from kickoff.dataservices.model import WSO2_NAMESPACE, DataService, Endpoint, Shape
from kickoff.dataservices.xml_results import new_element, result_as_xml, tag_of
from kickoff.model.values import Json
from kickoff.model.xml import Element

STATUS = "REQUEST_STATUS"
FAULT = "DataServiceFault"
_SUCCESS = "SUCCESSFUL"


def json_reply(service: DataService, endpoint: Endpoint, result: Json) -> Json:
    if service.queries[endpoint.query].result:
        return result
    return {STATUS: _SUCCESS} if endpoint.reports_status else None


def xml_reply(service: DataService, endpoint: Endpoint, result: Json) -> Element | None:
    if service.queries[endpoint.query].result:
        return result_as_xml(service.queries, endpoint.query, result)
    return _wso2_element(STATUS, _SUCCESS) if endpoint.reports_status else None


def fault_detail(reason: str) -> Element:
    return _wso2_element(FAULT, NOT_XML.sub("?", reason))


def _wso2_element(name: str, text: str) -> Element:
    element = new_element(tag_of(name, WSO2_NAMESPACE))
    element.text = text
    return element


def as_one_result(shape: Shape | None, results: list[Json]) -> Json:
    """The rows of all of a batch's results, in one wrapper."""
    if shape is None:
        return None
    if shape.each:
        return [row for rows in results for row in (rows if isinstance(rows, list) else [rows])]
    if shape.fields is None:
        return results[0] if results else None
    parts = shape.fields.items()
    return {name: as_one_result(part, [each[name] for each in results if name in each]) for name, part in parts}
