"""The YAML process language: from its plain values to the activity tree."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from kickoff.expressions.jinja import (
    BUILT_INS,
    compile_condition,
    compile_template,
    compile_value,
    in_order,
    is_template,
)
from kickoff.expressions.time_filters import instant_of, later
from kickoff.formats import yaml_inputs
from kickoff.model.action import KINDS, Action, kind_of
from kickoff.model.errors import Fault, InvalidInput, quoted, suggestion, within
from kickoff.model.values import Fields, Json, dumps, shorten
from kickoff.process.activity import Activity, Expression, Variables
from kickoff.process.basic import Assign, Empty, Exit, Reinstantiate, Throw, Wait
from kickoff.process.definition import Process
from kickoff.process.invoke import Invoke
from kickoff.process.scope import Catch, Rethrow, Scope
from kickoff.process.structured import Flow, If, Sequence, While
from kickoff.timing.durations import parse_duration
from kickoff.timing.settle import settle_durations

T = TypeVar("T")

MAX_DEPTH = 50
_PROCESS_FIELDS = ("description", "inputs", "variables", "output", "faultHandlers")


def compile_process(name: str, body: Json) -> Process:
    body = _mapping(body)
    is_schedule = body.get("inputs") == "schedule"
    reader = _Reader(is_schedule)
    root = reader.activity({key: value for key, value in body.items() if key not in _PROCESS_FIELDS}, _PROCESS_FIELDS)
    if catches := _field(body, "faultHandlers", reader.catches):
        root = Scope(root, catches=catches)
    if variables := _field(body, "variables", _assignments):
        root = Sequence([Assign(variables), root])
    parameters = () if is_schedule else _field(body, "inputs", lambda it: yaml_inputs.read_parameters(_variables(it)))
    return Process(
        name,
        root,
        accept=partial(yaml_inputs.accept, parameters or ()),
        parameters=parameters or (),
        is_schedule=is_schedule,
        output=_field(body, "output", compile_value),
        description=str(body.get("description", "")),
    )


class _Reader:
    """One method for each activity, named after it, which is given the step's whole mapping."""

    def __init__(self, is_schedule: bool) -> None:
        self._is_schedule = is_schedule
        self._depth = 0
        self._in_handler = False

    def block(self, written: Json) -> Activity:
        """One activity, or a list that runs in sequence."""
        if not isinstance(written, list):
            return self.activity(written)
        steps = self._each(written, self.activity)
        return steps[0] if len(steps) == 1 else Sequence(steps)

    def activity(self, written: Json, also_known: Iterable[str] = ()) -> Activity:
        step = {written: None} if isinstance(written, str) else _mapping(written)
        words = [word for word in step if word in _COMPANIONS]
        if len(words) > 1:
            raise InvalidInput(f"cannot stand beside {words[0]}; begin a new step with '- '", words[1])
        _only(step, (*(words or _COMPANIONS), *(_COMPANIONS[words[0]] if words else ()), "name", *also_known))
        if not words:
            raise InvalidInput(f"needs an activity: one of {', '.join(_COMPANIONS)}")
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise InvalidInput(f"activities are nested more than {MAX_DEPTH} deep")
        activity: Activity = getattr(self, f"_{words[0]}")(step)
        self._depth -= 1
        activity.name = _field(step, "name", str)
        activity.summary = activity.summary or _summary(step[words[0]])
        return activity

    def catches(self, written: Json) -> list[Catch]:
        outer, self._in_handler = self._in_handler, True
        handlers = _mapping(written)
        catches = [
            Catch(None if name == "catchAll" else name, _required(handlers, name, self.block), "fault")
            for name in sorted(handlers, key=lambda name: name == "catchAll")
        ]
        self._in_handler = outer
        return catches

    def _each(self, written: Json, read: Callable[[Json], T]) -> list[T]:
        if not isinstance(written, list) or not written:
            raise InvalidInput("should be a list of one or more activities")
        items = []
        for place, item in enumerate(written):
            with within(place):
                items.append(read(item))
        return items

    def _sequence(self, step: Fields) -> Activity:
        return Sequence(_required(step, "sequence", lambda steps: self._each(steps, self.activity)))

    def _flow(self, step: Fields) -> Activity:
        return Flow(_required(step, "flow", lambda branches: self._each(branches, self.block)))

    def _if(self, step: Fields) -> Activity:
        def branch(written: Fields) -> tuple[Expression, Activity]:
            return _required(written, "if", compile_condition), _required(written, "then", self.block)

        first = branch(step)
        others = _field(step, "elseif", lambda it: self._each(it, lambda one: branch(_only(one, ("if", "then")))))
        return If([first, *(others or ())], _field(step, "else", self.block))

    def _while(self, step: Fields) -> Activity:
        return While(_required(step, "while", compile_condition), _required(step, "do", self.block))

    def _scope(self, step: Fields) -> Activity:
        body = _required(step, "scope", self.block)
        return Scope(body, _field(step, "variables", _assignments), _field(step, "faultHandlers", self.catches) or ())

    def _wait(self, step: Fields) -> Activity:
        return Wait(_required(step, "wait", _deadline))

    def _assign(self, step: Fields) -> Activity:
        return Assign(_required(step, "assign", _assignments))

    def _invoke(self, step: Fields) -> Activity:
        if self._is_schedule and step["invoke"] == "schedule":
            return Invoke(lambda variables: variables.read("schedule"), _field(step, "output", _variable))
        return Invoke(_required(step, "invoke", _request), _field(step, "output", _variable))

    def _throw(self, step: Fields) -> Activity:
        name = _required(step, "throw", str)
        return Throw(name, _field(step, "message", compile_value), _field(step, "data", compile_value))

    def _rethrow(self, step: Fields) -> Activity:
        if not self._in_handler:
            raise InvalidInput("may only stand inside a fault handler", "rethrow")
        return Rethrow()

    def _reinstantiate(self, step: Fields) -> Activity:
        changes: Json = step["reinstantiate"] or {}
        with within("reinstantiate"):
            return Reinstantiate(
                compile_template(changes, dict) if is_template(changes) else compile_value(_mapping(changes))
            )

    def _exit(self, step: Fields) -> Activity:
        return Exit()

    def _empty(self, step: Fields) -> Activity:
        return Empty()


# Each activity's word, and the fields that may stand beside it.
_COMPANIONS: dict[str, tuple[str, ...]] = {
    "sequence": (),
    "flow": (),
    "if": ("then", "elseif", "else"),
    "while": ("do",),
    "scope": ("variables", "faultHandlers"),
    "wait": (),
    "assign": (),
    "invoke": ("output",),
    "throw": ("message", "data"),
    "rethrow": (),
    "reinstantiate": (),
    "exit": (),
    "empty": (),
}


def _deadline(written: Json) -> Expression:
    if len(_only(written, ("until", "for"))) != 1:
        raise InvalidInput("needs either until or for")
    if "until" in written:
        return _required(written, "until", lambda moment: _checked(moment, instant_of))
    duration = _required(written, "for", lambda text: _checked(text, lambda it: str(parse_duration(it))))
    return lambda variables: later(variables.now, duration(variables))


def _checked(written: Json, parse: Callable[[str], Any]) -> Expression:
    """A literal is parsed now, and a template each time that it is evaluated."""
    if is_template(written):
        return compile_template(written, lambda result: parse(str(result)))
    value = parse(str(written))
    return lambda variables: value


def _request(written: Json) -> Expression:
    kind = kind_of(_mapping(written))
    try:
        _check_request(written)
    except InvalidInput as error:
        # What a template will give can only be checked when it runs.
        if "unknown field" in error.cause or not error.path or "{{" not in dumps(written.get(str(error.path[0]))):
            raise
    if kind is None:
        raise InvalidInput(f"needs one of {', '.join(kind for kind in KINDS if kind in Action.model_fields)}")
    if written.get("shell") and "{{" in dumps(written.get("command")):
        raise InvalidInput("data in a shell command would be run as code; pass it through env instead", "command")
    request = compile_value(written, keep_secrets=kind != "process")

    def evaluate(variables: Variables) -> Fields:
        try:
            return _check_request(request(variables))
        except InvalidInput as error:
            raise Fault("invalidRequest", str(error)) from None

    if "{{" in dumps(written) or "{%" in dumps(written):
        return evaluate
    constant = _check_request(written)
    return lambda variables: constant


def _check_request(request: Fields) -> Fields:
    return settle_durations(Action.parse(request).model_dump(exclude_defaults=True))


def _assignments(written: Json) -> Expression:
    return in_order({name: _required(written, name, compile_value, True) for name in _variables(written)})


def _variables(written: Json) -> Fields:
    for name in _mapping(written):
        with within(name):
            _variable(name)
    return dict(written)


def _variable(name: Json) -> str:
    if not isinstance(name, str) or not name.isidentifier():
        raise InvalidInput(f"{quoted(name)} cannot name a variable; use letters, digits and underscores")
    if name in BUILT_INS:
        raise InvalidInput(f"{quoted(name)} is built in; choose another name")
    return name


def _summary(written: Json) -> str:
    if isinstance(written, dict):
        written = ", ".join(f"{key} {value}" for key, value in list(written.items())[:1])
    return shorten(written, 60) if isinstance(written, str) and not is_template(written) else ""


def _mapping(written: Json) -> Fields:
    if not isinstance(written, dict):
        raise InvalidInput(f"expected a mapping of names to values, not {quoted(written)}")
    return written


def _only(written: Json, known: tuple[str, ...]) -> Fields:
    for key in _mapping(written):
        if key not in known:
            raise InvalidInput(f"unknown field{suggestion(key, known)}", key)
    return _mapping(written)


def _field(step: Fields, key: str, read: Callable[[Json], T]) -> T | None:
    return None if step.get(key) is None else _required(step, key, read)


def _required(step: Fields, key: str, read: Callable[[Json], T], may_be_null: bool = False) -> T:
    with within(key):
        if step.get(key) is None and not may_be_null:
            raise InvalidInput("is required")
        return read(step[key])
