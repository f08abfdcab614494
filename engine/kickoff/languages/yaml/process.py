"""The YAML process language: from its plain values to a compiled process."""

from collections.abc import Iterator
from functools import partial

from kickoff.interpreter.activity import Activity, in_reading_order
from kickoff.interpreter.basic import Assign
from kickoff.interpreter.definition import Process
from kickoff.interpreter.inbound import Inbound, start_input
from kickoff.interpreter.links import Linked
from kickoff.interpreter.scope import Scope
from kickoff.interpreter.structured import Flow, Sequence
from kickoff.languages.yaml import inputs, messages, values
from kickoff.languages.yaml.expressions.jinja import compile_value
from kickoff.languages.yaml.fields import error_at, mapping, optional
from kickoff.languages.yaml.links import Links
from kickoff.languages.yaml.message_steps import MessageSteps
from kickoff.languages.yaml.steering import steering_variables
from kickoff.languages.yaml.steps import Steps
from kickoff.languages.yaml.syntax import ACTIVITIES, BESIDE_A_WORKFLOW, ON_A_PROCESS
from kickoff.model.action import Action
from kickoff.model.errors import InvalidInput, quoted, suggestion
from kickoff.model.values import Fields, Json, storable

_OF_A_SCHEDULE = ("schedule", "slot", "runs")


def compile_process(name: str, body: Json) -> Process:
    if "workflow" in mapping(body):
        return _named_workflow(name, body)
    own, step = _divide(mapping(body))
    is_schedule = own.get("inputs") == "schedule"
    parameters = () if is_schedule else messages.parameters(own)
    variables = optional(own, "variables", values.assignments)
    known = [*(_OF_A_SCHEDULE if is_schedule else (it.name for it in parameters)), *(own.get("variables") or ())]
    steps = Steps(is_schedule, known, Links(set()), {})
    root = _read_root(steps, own, step)
    if steps.links.awaited or steps.messages.replies:
        # How a step is built depends on whether a later one waits for it or replies to it.
        steps = Steps(is_schedule, known, Links(steps.links.awaited), steps.messages.replies)
        root = _read_root(steps, own, step)
    steps.links.connect(root, body)
    _check_messages(steps.messages, root, body)
    if steps.messages.starts and own.get("inputs"):
        raise InvalidInput("belong on the receive, in a process that a message starts", "inputs")
    one_way = {
        inbound.operation for start in steps.messages.starts for inbound in start.inbounds if not inbound.replies
    }
    for send, target in steps.messages.sends.items():
        send.reinstantiates = target in {f"{name}.{operation}" for operation in one_way}
    if variables:
        root = Sequence([Assign(variables), root])
    if not isinstance(root, Scope) and (
        steps.messages.replies or any(map(_has_work_after_a_fault, in_reading_order(root)))
    ):
        root = Scope(root)
    accept = partial(inputs.accept, parameters)
    if steps.messages.starts:
        first = next(iter(steps.messages.starts)).inbounds[0]
        accept = partial(_accept_as_message, first)
        parameters = messages.parameters(
            next(it for it in steps.messages.receives if _operation(it) == first.operation)
        )
    return Process(
        name,
        root,
        accept=accept,
        parameters=parameters,
        is_schedule=is_schedule,
        output=optional(own, "output", compile_value),
        variables=variables,
        blocks_on_fault=bool(optional(own, "onFault", values.blocks)),
        check_variable=partial(inputs.accept_variable, () if steps.messages.starts else parameters),
        may_steer=lambda variable: variable in steering_variables(body),
        description=str(own.get("description", "")),
    )


def _named_workflow(name: str, body: Fields) -> Process:
    from kickoff.languages.python.process import as_workflow

    declared = {field: value for field, value in body.items() if field != "workflow"}
    for field in declared:
        if field not in BESIDE_A_WORKFLOW or declared[field] == "schedule":
            raise InvalidInput(f"cannot stand beside workflow{suggestion(field, BESIDE_A_WORKFLOW)}", field)
    try:
        function = Action.parse({"task": body["workflow"] or ""}).task
    except InvalidInput as error:
        raise InvalidInput(error.cause.removesuffix(" or module:Class"), "workflow") from None
    return as_workflow(compile_process(name, {**declared, "empty": None}), function)


def _divide(body: Fields) -> tuple[Fields, Fields]:
    """The fields of the process itself, and those of its outermost step."""
    own = {key: value for key, value in body.items() if key in ON_A_PROCESS}
    step = {key: value for key, value in body.items() if key not in own}
    takes_output = any("output" in ACTIVITIES[word].companions for word in step.keys() & ACTIVITIES)
    if takes_output and isinstance(name := own.get("output"), str) and name.isidentifier():
        step["output"], own["output"] = name, f"{{{{ {name} }}}}"
    if "receive" in step and step.get("start") and "inputs" in own:
        step["inputs"] = own.pop("inputs")
    return own, step


def _read_root(steps: Steps, own: Fields, step: Fields) -> Activity:
    read = partial(steps.activity, step, ON_A_PROCESS)
    handlers = {key: own[key] for key in ("faultHandlers", "eventHandlers") if own.get(key)}
    return steps.scope(handlers, read) if handlers else read()


def _has_work_after_a_fault(activity: Activity) -> bool:
    return isinstance(activity, Scope) and bool(activity.compensation or activity.termination)


def _check_messages(steps: MessageSteps, root: Activity, body: Fields) -> None:
    declared: dict[str, Json] = {}
    for step in steps.receives:
        if step.get("inputs") and declared.setdefault(_operation(step), step["inputs"]) != step["inputs"]:
            raise error_at(step, body, "differ from those that an earlier receive of this message has", "inputs")
    received = {*map(_operation, steps.receives)}
    for operation, step in steps.replies.items():
        if operation not in received:
            raise error_at(
                step, body, f"nothing receives {quoted(operation)}{suggestion(operation, received)}", "reply"
            )
    first = [*_first_activities(root)]
    for activity, step in steps.starts.items():
        if activity not in first:
            raise error_at(step, body, "no step may come before one that starts the instance", "start")


def _first_activities(activity: Activity) -> Iterator[Activity]:
    yield activity
    parts = [part for _, part in activity.parts()]
    if isinstance(activity, Flow | Sequence | Scope) or (isinstance(activity, Linked) and not activity.targets):
        for part in parts if isinstance(activity, Flow) else parts[:1]:
            yield from _first_activities(part)


def _operation(receive: Fields) -> str:
    return str(receive["receive"]).strip()


def _accept_as_message(start: Inbound, given: Fields) -> Fields:
    return start_input(start.operation, start.accept(given) if start.accept else storable(given))
