"""One operation of a partner for which a counterpart stands."""

import re

from kickoff.interpreter.expression import Variables
from kickoff.languages.bpel.declarations import PartnerLink, Project
from kickoff.languages.bpel.names import children, local, namespace_of
from kickoff.languages.bpel.partners import human_tasks
from kickoff.languages.bpel.partners.conversations import RELATES_TO, REPLY_TO
from kickoff.languages.bpel.partners.counterparts import Counterpart
from kickoff.languages.bpel.partners.faults import foreign_name, typed
from kickoff.languages.bpel.partners.inputs import MessageForm
from kickoff.languages.bpel.types.skeletons import skeleton
from kickoff.languages.bpel.types.wsdl import Operation
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element


class StandIn:
    """The counterpart's result is the reply; or, where the process waits to be called back, the callback."""

    def __init__(
        self, counterpart: Counterpart, invoke: Element, link: PartnerLink, operation: Operation, project: Project
    ) -> None:
        assert link.partners
        self.counterpart = counterpart
        self._operation = operation
        self._project = project
        self._is_human_task = namespace_of(link.partners.name) == human_tasks.SERVICE
        self._callback = None if operation.output and not self._is_human_task else _callback(invoke, link, project)
        self.uses_result = bool(self._callback or (operation.output and _uses_reply(invoke)))
        self._entrance = self._callback and project.entrance_name(link.name, self._callback.name)

    def request(self, variables: Variables, message: Fields) -> Fields:
        form = MessageForm(self._operation.input, self._project)
        fields = form.untyped(human_tasks.task_in(message)) if self._is_human_task else form.fields(message)
        return self.counterpart.request(variables, fields or {})

    def reply(self, variables: Variables, message: Fields, result: Json) -> Fields | None:
        if not (output := self._operation.output):
            return None
        if self._is_human_task:
            return human_tasks.acknowledgement(message, output.parts["payload"].tag)
        if not self.uses_result:
            return {name: shape.dump(skeleton(self._project.schemas, shape)) for name, shape in output.parts.items()}
        form = MessageForm(output, self._project)
        return form.accept(self.counterpart.reply(variables, result, form.list_field))

    def callback(self, variables: Variables, message: Fields, result: Json) -> tuple[str, Fields] | None:
        """An operation of the process, and its message. A counterpart that gives nothing leaves that to others."""
        if not (self._callback and self._entrance):
            return None
        form = MessageForm(self._callback.input, self._project)
        if (fields := self.counterpart.reply(variables, result, form.list_field)) is None:
            return None
        callback = human_tasks.completed(message, fields) if self._is_human_task else form.accept(fields)
        return self._entrance, callback | (
            {RELATES_TO: message[REPLY_TO]["conversation"]} if REPLY_TO in message else {}
        )

    def declared(self, fault: Fault) -> Fault | None:
        """The operation's fault of that name, with the fault's data as its fields."""
        for name, type in self._operation.faults.items():
            if fault.name in (name, local(name)):
                form = MessageForm(type, self._project)
                message = form.accept(fault.message if fault.data is None else fault.data)
                return Fault(foreign_name(name), fault.message, typed(type, message))
        return None


def _callback(invoke: Element, link: PartnerLink, project: Project) -> Operation | None:
    """The first that the process takes from the link after the invoke."""
    later: list[Element] = invoke.xpath("following::*[@partnerLink = $link]", link=link.name)  # type: ignore[assignment]
    names = [each.get("operation", "") for each in later if each in project.receivers]
    if not (link.mine and names):
        return None
    return link.mine.operations.get(human_tasks.COMPLETED if human_tasks.COMPLETED in names else names[0])


def _uses_reply(invoke: Element) -> bool:
    """Designers make a variable for every reply, even that of a mail or an insert, for which none can be given."""
    if children(invoke, "fromParts") or children(invoke, "correlations"):
        return True
    mention = re.compile(rf"(?<![\w-]){re.escape(invoke.get('outputVariable', ' '))}(?![\w-])")
    texts = (
        str(text)
        for each in invoke.getroottree().iter()
        for text in (each.text, each.tail, *(it for name, it in each.items() if name not in ("name", "outputVariable")))
    )
    return "outputVariable" in invoke.attrib and any(map(mention.search, texts))
