"""From a bundle to a process."""

from dataclasses import dataclass, field
from functools import partial

from kickoff.interpreter.activity import in_reading_order
from kickoff.interpreter.definition import Parameter, Process
from kickoff.interpreter.inbound import start_input
from kickoff.languages.bpel.activities.reading import read_activity
from kickoff.languages.bpel.activities.scopes import read_scope
from kickoff.languages.bpel.activities.structure import check_structure
from kickoff.languages.bpel.bundle import Bundle
from kickoff.languages.bpel.declarations import Declarations, Project
from kickoff.languages.bpel.findings import Findings
from kickoff.languages.bpel.mending import accept_variable, may_steer
from kickoff.languages.bpel.names import children
from kickoff.languages.bpel.partners.conversations import is_start
from kickoff.languages.bpel.partners.inputs import MessageForm
from kickoff.model.errors import InvalidInput, quoted, suggestion
from kickoff.model.values import Fields


@dataclass
class BpelProcess(Process):
    project: Project = field(kw_only=True)


def compile_process(name: str, body: Fields) -> Process:
    findings = Findings()
    if process := compile_project(Project(name, Bundle.load(body), findings)):
        return process
    raise findings.errors[0]


def compile_project(project: Project) -> BpelProcess | None:
    """None if the project's findings have errors."""
    name, element, findings = project.name, project.bundle.process, project.findings
    check_structure(element, project)
    root = read_scope(element, Declarations(project), read_activity)
    for namespace, user in project.schemas.opaque.items():
        findings.warn(user, f"no schema declares the namespace {namespace}, so its values are taken unchecked")
    if not any(map(is_start, project.receivers)):
        findings.refuse(element, 'SA00015: the process needs a <receive> or <pick> with createInstance="yes"')
    if findings.errors:
        return None
    starts = [inbound.operation for each in in_reading_order(root) if each.creates for inbound in each.inbounds]
    start = _Start(project, starts)
    words = " ".join(each.text or "" for each in children(element, "documentation"))
    return BpelProcess(
        name,
        root,
        start.accept,
        start.parameters(),
        description=" ".join(words.split()),
        check_variable=partial(accept_variable, project),
        may_steer=partial(may_steer, project),
        project=project,
    )


class _Start:
    """The input of a process is its start message. If it has several, the field `operation` says which is meant."""

    def __init__(self, project: Project, starts: list[str]) -> None:
        self._project = project
        self._forms = {name: MessageForm(project.entrances[name].operation.input, project) for name in starts}
        self._first = starts[0]

    def parameters(self) -> tuple[Parameter, ...]:
        if len(self._forms) == 1:
            return self._forms[self._first].parameters()
        fields = {each.name: each for form in self._forms.values() for each in form.parameters()}
        choice = Parameter("operation", "string", False, self._first, f"One of {', '.join(self._forms)}.")
        return (choice, *(Parameter(each.name, each.type, False, None, each.description) for each in fields.values()))

    def accept(self, given: Fields) -> Fields:
        self._project.refuse_if_lacking()
        fields = dict(given)
        # This is how an instance's input is shown, and so how it comes back when it is started again.
        is_whole = {*fields} == {"operation", "message"} and isinstance(fields["message"], dict)
        operation = str(fields.pop("operation", self._first)) if is_whole or len(self._forms) > 1 else self._first
        if operation not in self._forms:
            raise InvalidInput(
                f"{quoted(operation)} starts no instance{suggestion(operation, self._forms)}", "operation"
            )
        return start_input(operation, self._forms[operation].accept(fields["message"] if is_whole else fields))
