"""Values that a person gives to the variables of an instance that has failed."""

from kickoff.languages.bpel.declarations import Project
from kickoff.languages.bpel.partners.inputs import MessageForm
from kickoff.languages.bpel.types.variables import MessageType
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Json, loads


def accept_variable(project: Project, name: str, given: Json, current: Json) -> Json:
    """As for a start message: fields, as a mapping or its JSON, or else XML."""
    types = project.variable_types.get(name, [])
    if not types or any(type != types[0] for type in types):
        raise InvalidInput("is not declared with one type throughout the process, so it cannot be set")
    if isinstance(types[0], MessageType):
        is_json = isinstance(given, str) and given.lstrip().startswith("{")
        return MessageForm(types[0], project).accept(loads(given) if is_json else given)
    return MessageForm(MessageType(name, {name: types[0]}), project).accept(given)[name]


def may_steer(project: Project, name: str) -> bool:
    """Any variable may, in a process that chooses addresses or has counterparts. Which do is not worked out."""
    targets = project.bundle.process.iter("{*}to")
    return bool(project.bundle.counterparts) or any("partnerLink" in target.attrib for target in targets)
