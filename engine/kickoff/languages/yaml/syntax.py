"""The words of the YAML process language, each field with its JSON Schema. The reader takes these and no others."""

from typing import NamedTuple

from kickoff.model.values import Fields


def _of(type: str | list[str], description: str, **more: object) -> Fields:
    return {"type": type, "description": description, **more}


def _a(definition: str, description: str) -> Fields:
    return {"$ref": f"#/$defs/{definition}", "description": description}


def _list(definition: str, description: str) -> Fields:
    return _of("array", description, items={"$ref": f"#/$defs/{definition}"}, minItems=1)


def _condition(description: str) -> Fields:
    return _of(["string", "boolean"], f'{description}: one expression, like "{{{{ total > 100 }}}}".')


class Word(NamedTuple):
    value: Fields
    required: Fields = {}  # noqa: RUF012 - never changed
    optional: Fields = {}  # noqa: RUF012

    @property
    def companions(self) -> Fields:
        return {**self.required, **self.optional}


_THEN = _a("block", "What to do then.")
_DO = {"do": _a("block", "The loop's body.")}
_START = {"start": _of("boolean", "A message that no instance waits for starts a new one.")}
_DATA = {"data": {"description": "Any value."}}
_MESSAGE = {"message": _of("string", "What the fault says.")}
_OUTPUT = {"output": _of("string", "The variable that takes the result.")}
ON_FAULT = {"onFault": {"enum": ["block", "raise"], "description": "With block, a fault waits for a person."}}
_RECEIVING = {
    "match": _of("object", "Fields that the message must have, with their values."),
    "correlate": _of(["array", "string"], "Fields that all the instance's messages share. The first one sets them."),
    "inputs": _a("inputs", "The message's fields. A message that does not fit is refused when it is sent."),
    "output": _of("string", "The variable that takes the message."),
}
_RECEIVE = _of("string", "Wait for a message of this name.")

DEADLINE = {"until": _of("string", "A date and time."), "for": _of("string", "A duration, like PT30M.")}
ALARM = {**DEADLINE, "repeatEvery": _of("string", "A duration.")}
BRANCH = {"if": _condition("Whether to take this branch"), "then": _THEN}
ON_MESSAGE = {"receive": _RECEIVE, **_RECEIVING, "then": _THEN}
ON_DEADLINE = {"wait": _a("deadline", "When to give up."), "then": _THEN}
ON_ALARM = {"wait": _a("alarm", "When to act."), "then": _THEN}

ACTIVITIES = {
    "sequence": Word(_list("step", "Run steps one after the other.")),
    "flow": Word(_list("block", "Run branches side by side.")),
    "if": Word(
        BRANCH["if"], {"then": _THEN}, {"elseif": _list("branch", "Further branches."), "else": _a("block", "Or else.")}
    ),
    "while": Word(_condition("Repeat while this holds"), _DO),
    "repeatUntil": Word(_condition("Run, and repeat until this holds"), _DO),
    "forEach": Word(
        _of("string", "Run the body with each item in this variable."),
        {"in": _of(["array", "string"], "The items."), **_DO},
        {
            "parallel": _of(["boolean", "integer", "string"], "Run all branches at once, or at most this many."),
            "enough": _of(["integer", "string"], "Go on when this many branches have ended."),
            "successfulOnly": _of("boolean", "A branch that has handled a fault does not count towards enough."),
            "collect": {"description": "Each branch's entry in the output."},
            **_OUTPUT,
        },
    ),
    "scope": Word(_a("block", "Steps that share variables and handlers.")),
    "wait": Word(_a("deadline", "Wait, holding no thread.")),
    "assign": Word(_of("object", "Set variables, in order.")),
    "invoke": Word(_a("request", "Call a URL, task, operation, command or process."), optional={**_OUTPUT, **ON_FAULT}),
    "receive": Word(_RECEIVE, optional={**_RECEIVING, **_START}),
    "pick": Word(_list("choice", "Take the branch whose message or deadline comes first."), optional=_START),
    "reply": Word(
        _of("string", "Answer the message of this name."),
        optional={**_DATA, "fault": _of("string", "Answer with a fault of this name.")},
    ),
    "send": Word(
        _of("string", "Send a message: Process.message."),
        optional={
            **_DATA,
            "output": _of("string", "Wait for the reply, and put it in this variable."),
            "timeout": _of("string", "How long to wait for the reply."),
        },
    ),
    "throw": Word(_of("string", "Raise a fault of this name."), optional={**_MESSAGE, **_DATA}),
    "rethrow": Word({"description": "Pass on the fault that is being handled."}),
    "validate": Word(_condition("Raise invalidVariables unless this holds"), optional=_MESSAGE),
    "compensate": Word(_of(["string", "null"], "Undo the completed steps, or only the one of this name.")),
    "reinstantiate": Word(_of(["object", "string", "null"], "Start the chain's next instance, with these inputs.")),
    "exit": Word({"description": "End the instance at once."}),
    "empty": Word({"description": "Do nothing."}),
}

_HANDLERS = {
    "variables": _of("object", "Variables, with their first values."),
    "faultHandlers": _of("object", "By a fault's name, or catchAll.", additionalProperties={"$ref": "#/$defs/block"}),
    "eventHandlers": _list("event", "Messages and alarms that are handled meanwhile."),
}
# Any of these makes a step a scope.
SCOPING = {
    **_HANDLERS,
    "compensationHandler": _a("block", "How to undo the step once it has completed."),
    "terminationHandler": _a("block", "What to do if a fault elsewhere cuts the step off."),
    "isolated": _of("boolean", "Never run at the same time as another isolated step."),
}
ON_ANY_STEP = {
    "name": _of("string", "What the trail, after and compensate call it."),
    "after": _of(["string", "array", "object"], "In a flow: the steps to wait for, each perhaps with a condition."),
    "join": _of("string", 'all (the default), any, or an expression like "{{ after.a and not after.b }}".'),
    "suppressJoinFailure": _of("boolean", "With false, a join that does not hold is a fault instead of a skip."),
    **SCOPING,
}
ON_A_PROCESS = {
    "description": _of("string", "What it is for."),
    "group": _of("string", "The team that it belongs to."),
    "alert": _of(["array", "string"], "The mailto: addresses and URLs to tell when an instance faults or is blocked."),
    "inputs": {"anyOf": [{"$ref": "#/$defs/inputs"}, {"const": "schedule"}], "description": "What it is started with."},
    "output": {"description": "Its result."},
    **ON_FAULT,
    **_HANDLERS,
}
WORKFLOW = _of("string", "The Python workflow that it gives a name to: module:function.")
_ONLY_WITH_STEPS = ("output", "variables", "faultHandlers", "eventHandlers")
BESIDE_A_WORKFLOW = {name: field for name, field in ON_A_PROCESS.items() if name not in _ONLY_WITH_STEPS}
