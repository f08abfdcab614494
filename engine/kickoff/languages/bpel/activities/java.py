"""Oracle's bpelx:exec, whose Java a counterpart replaces."""

import re

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.expression import Variables
from kickoff.interpreter.invoke import Invoke
from kickoff.interpreter.run import Run
from kickoff.languages.bpel.declarations import Declarations
from kickoff.languages.bpel.names import own_text
from kickoff.languages.bpel.partners.counterparts import Counterpart, java_name
from kickoff.languages.bpel.partners.faults import no_counterpart, remote_fault
from kickoff.languages.bpel.partners.inputs import MessageForm
from kickoff.languages.bpel.types.variables import MessageType, Variable
from kickoff.model.errors import InvalidInput, quoted, suggestion, within
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element

_READ = re.compile(r'getVariableData\s*\(\s*"([^"]+)"')


class JavaCall(Invoke):
    """Its input is the variables that the Java reads. Its result gives new values to variables, by their names."""

    def __init__(self, element: Element, declared: Declarations) -> None:
        super().__init__(self._request)
        self._project, self._variables = declared.project, declared.variables
        self.summary = name = java_name(element)
        self._read = [declared.variables[it] for it in _READ.findall(own_text(element)) if it in declared.variables]
        self._counterpart = Counterpart.find(declared.project, name)
        if not self._counterpart:
            declared.project.lack(element, f"{name} is Java", name, "classes")

    @property
    def uses_result(self) -> bool:
        return True

    def _request(self, variables: Variables) -> Fields:
        if not self._counterpart:
            raise no_counterpart(self.summary)
        return self._counterpart.request(variables, {it.name: self._value(it, variables) for it in self._read})

    def _value(self, variable: Variable, variables: Variables) -> Json:
        if (value := variables.read(variable.name)) is None:
            return None
        if isinstance(variable.type, MessageType):
            return MessageForm(variable.type, self._project).fields(value)
        return self._form(variable).part_value(variable.name, str(value))

    def check_result(self, given: Json) -> Json:
        self._new_values(given or {})
        return given

    def skip(self, run: Run, frame: Frame, result: Json) -> None:
        self._write(run, self._new_values(result or {}))
        run.finish(frame)

    def take(self, run: Run, output: Json) -> None:
        assert self._counterpart
        try:
            values = self._new_values(self._counterpart.reply(run, output, None) or {})
        except InvalidInput as error:
            fault = remote_fault("invalidReply", f"the result does not fit the variables: {error}")
            run.note(run.frame, error=str(fault))
            raise fault from None
        self._write(run, values)

    def _write(self, run: Run, values: Fields) -> None:
        for name, value in values.items():
            run.write(name, value)

    def _new_values(self, result: Json) -> Fields:
        if not isinstance(result, dict):
            raise InvalidInput(f"expected a mapping of variables to their new values, not {quoted(result)}")
        values = {}
        for name, value in result.items():
            if not (variable := self._variables.get(name)):
                raise InvalidInput(f"unknown variable{suggestion(name, self._variables)}", name)
            with within(name):
                message = self._form(variable).accept(value)
            values[name] = message if isinstance(variable.type, MessageType) else message[name]
        return values

    def _form(self, variable: Variable) -> MessageForm:
        type = variable.type
        return MessageForm(
            type if isinstance(type, MessageType) else MessageType("", {variable.name: type}), self._project
        )
