"""Oracle's human tasks. Its server has their WSDL, so a project does not."""

from lxml import etree

from kickoff.languages.bpel.names import WSDL as WSDL_NAMESPACE
from kickoff.languages.bpel.names import XSD, qualified
from kickoff.languages.bpel.partners.conversations import REPLY_TO
from kickoff.languages.bpel.trees import add_child, copy_of, text_of
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element, parse_xml

SERVICE = "http://xmlns.oracle.com/bpel/workflow/taskService"
FILE = "human-tasks.wsdl"
COMPLETED = "onTaskCompleted"

_TASK = "http://xmlns.oracle.com/bpel/workflow/task"
_REQUESTS = ("initiateTask", "reinitiateTask")
_CALLBACKS = (COMPLETED, "onTaskAssigned", "onTaskUpdated", "onSubTaskUpdated")
_ELEMENTS = [name + side for name in _REQUESTS for side in ("", "Response")]
_HOLDS_A_TASK = '<xs:complexType><xs:sequence><xs:element ref="t:task"/></xs:sequence></xs:complexType>'


def _each(names: tuple[str, ...] | list[str], template: str) -> str:
    return "".join(template.format(name) for name in names)


_CALL = '<operation name="{0}"><input message="s:{0}Message"/><output message="s:{0}ResponseMessage"/></operation>'
_ALIAS = '<v:propertyAlias propertyName="s:taskId" messageType="s:{0}" part="payload" query="//t:taskId"/>'
WSDL = f"""<definitions xmlns="{WSDL_NAMESPACE}" targetNamespace="{SERVICE}" xmlns:s="{SERVICE}" xmlns:t="{_TASK}"
    xmlns:xs="{XSD}" xmlns:p="http://docs.oasis-open.org/wsbpel/2.0/plnktype"
    xmlns:v="http://docs.oasis-open.org/wsbpel/2.0/varprop">
  <types>
    <xs:schema targetNamespace="{_TASK}"><xs:element name="task"/></xs:schema>
    <xs:schema targetNamespace="{SERVICE}">
      <xs:import namespace="{_TASK}"/>{_each(_ELEMENTS, f'<xs:element name="{{0}}">{_HOLDS_A_TASK}</xs:element>')}
    </xs:schema>
  </types>
  {_each(_ELEMENTS, '<message name="{0}Message"><part name="payload" element="s:{0}"/></message>')}
  <message name="taskMessage"><part name="payload" element="t:task"/></message>
  <portType name="TaskService">{_each(_REQUESTS, _CALL)}</portType>
  <portType name="TaskServiceCallback">
    {_each(_CALLBACKS, '<operation name="{0}"><input message="s:taskMessage"/></operation>')}
  </portType>
  <v:property name="taskId" type="xs:string"/>
  {_each([f"{name}Message" for name in ("task", *_ELEMENTS)], _ALIAS)}
  <p:partnerLinkType name="TaskService">
    <p:role name="TaskService" portType="s:TaskService"/>
    <p:role name="TaskServiceCallbackListener" portType="s:TaskServiceCallback"/>
  </p:partnerLinkType>
</definitions>"""


def task_in(request: Fields) -> Element:
    task = parse_xml(request["payload"].encode()).find(qualified(_TASK, "task"))
    return etree.Element(qualified(_TASK, "task")) if task is None else copy_of(task)


def _created(request: Fields) -> Element:
    """Older designers correlate by the task's id."""
    task = task_in(request)
    _child(_child(task, "systemAttributes"), "taskId").text = request.get(REPLY_TO, {}).get("conversation")
    return task


def acknowledgement(request: Fields, tag: str) -> Fields:
    """The reply to `initiateTask`."""
    (response := etree.Element(tag)).append(_created(request))
    return {"payload": text_of(response)}


def completed(request: Fields, result: Json) -> Fields:
    """The message `onTaskCompleted`. `result` is the outcome, or a mapping that has it."""
    outcome = result.get("outcome") if isinstance(result, dict) else result
    if not isinstance(outcome, str) or not outcome.isprintable():
        raise InvalidInput(f"a human task's result should be its outcome, such as APPROVE, not {quoted(result)}")
    attributes = _child(task := _created(request), "systemAttributes")
    _child(attributes, "outcome").text = outcome
    _child(attributes, "state").text = "COMPLETED"
    return {"payload": text_of(task)}


def _child(parent: Element, name: str) -> Element:
    found = parent.find(qualified(_TASK, name))
    return add_child(parent, qualified(_TASK, name)) if found is None else found
