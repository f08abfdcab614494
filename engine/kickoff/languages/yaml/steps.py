"""From the steps of a YAML process to activities."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial

from pydantic.alias_generators import to_snake

from kickoff.interpreter.activity import Activity, in_reading_order
from kickoff.interpreter.basic import Assign, Empty, Exit, Reinstantiate, Throw, Validate, Wait
from kickoff.interpreter.catch import Catch
from kickoff.interpreter.compensation import Compensate, Rethrow
from kickoff.interpreter.expression import Expression
from kickoff.interpreter.for_each import ForEach
from kickoff.interpreter.invoke import Invoke
from kickoff.interpreter.scope import Scope
from kickoff.interpreter.structured import Flow, If, RepeatUntil, Sequence, While
from kickoff.languages.yaml import syntax, values
from kickoff.languages.yaml.expressions.jinja import compile_condition, compile_template, compile_value, is_template
from kickoff.languages.yaml.fields import boolean, each, mapping, only, optional, required, word
from kickoff.languages.yaml.links import Enclosure, Links
from kickoff.languages.yaml.message_steps import MessageSteps, as_scope
from kickoff.languages.yaml.remembering import Remembering
from kickoff.model.errors import InvalidInput, quoted, suggestion, within
from kickoff.model.redaction import safe_fields
from kickoff.model.values import Fields, Json, shorten

MAX_DEPTH = 50
_TAKE_NO_TIME = ("assign", "empty", "if", "sequence", "throw", "validate")
_UNDOING = ("faultHandlers", "compensationHandler", "terminationHandler")


class Steps:
    """One method for each activity, here or in `messages`, which is named after it and is given the step's mapping."""

    def __init__(self, is_schedule: bool, known: Collection[str], links: Links, replies: dict[str, Fields]) -> None:
        """`known` are the variables that exist from the start. `links` and `replies` say what later steps will need."""
        self._is_schedule = is_schedule
        self._known = {*known}
        self._enclosures: list[Enclosure] = []
        self._undoable: list[str] = []
        self._remembering = Remembering()
        self.links = links
        self.messages = MessageSteps(self.block, self._output, replies)

    def block(self, written: Json) -> Activity:
        """One activity, or a list that runs in sequence."""
        if not isinstance(written, list):
            return self.activity(written)
        steps = each(written, self.activity)
        return steps[0] if len(steps) == 1 else Sequence(steps)

    def activity(self, written: Json, also_known: Collection[str] = ()) -> Activity:
        step = {written: None} if isinstance(written, str) else mapping(written)
        words = [key for key in step if key in syntax.ACTIVITIES]
        if len(words) > 1:
            raise InvalidInput(f"cannot stand beside {words[0]}; begin a new step with '- '", words[1])
        own = (*words, *syntax.ACTIVITIES[words[0]].companions) if words else syntax.ACTIVITIES
        only(step, (*own, *syntax.ON_ANY_STEP, *also_known))
        if not words:
            raise InvalidInput(f"needs an activity: one of {', '.join(syntax.ACTIVITIES)}")

        def read() -> Activity:
            if words[0] == "scope":
                return required(step, "scope", self.block)
            with self._inside(words[0]):
                reader = getattr(self.messages, words[0], None) or getattr(self, f"_{to_snake(words[0])}")
                activity: Activity = reader(step)
            activity.name = optional(step, "name", str)
            activity.definition = {key: step[key] for key in own if key in step}
            activity.summary = activity.summary or _summary(words[0], step[words[0]])
            return activity

        is_scope = words[0] == "scope" or not step.keys().isdisjoint(syntax.SCOPING)
        return self.links.wrap(self.scope(step, read) if is_scope else read(), step, self._enclosures)

    def scope(self, step: Fields, read_body: Callable[[], Activity]) -> Scope:
        def handler(key: str, read: Callable[[Json], object] = self.block) -> Json:
            with self._inside(key):
                return optional(step, key, read)

        variables = optional(step, "variables", values.assignments)
        own = {*(step.get("variables") or ())} - self._known
        self._known |= own
        outer, self._undoable = self._undoable, []
        with self._inside("scope"), self._remembering.variables_set(outputs_only=True) as outputs:
            body = read_body()
        events = handler("eventHandlers", lambda events: each(events, self.messages.event)) or ()
        inner = self._undoable
        catches = handler("faultHandlers", self._catches) or ()
        with self._remembering.variables_set() as set_by_handler:
            compensation = handler("compensationHandler")
        scope = Scope(
            body,
            variables,
            catches,
            compensation=compensation,
            termination=handler("terminationHandler"),
            events=events,
            isolated=bool(optional(step, "isolated", boolean)),
        )
        if compensation:
            self._remembering.add(scope, step["compensationHandler"], outputs, set_by_handler)
        if compensation:
            for call, rest in _last_calls(body, ()):
                call.undo = (*rest, compensation)
        scope.name = optional(step, "name", str)
        self._known -= own
        self._undoable = [*outer, scope.name or ""] if scope.compensation or inner else outer
        return scope

    @contextmanager
    def _inside(self, word: str) -> Iterator[None]:
        if len(self._enclosures) >= MAX_DEPTH:
            raise InvalidInput(f"activities are nested more than {MAX_DEPTH} deep")
        self._enclosures.append(Enclosure(word, self._undoable))
        yield
        self._enclosures.pop()

    def _catches(self, written: Json) -> list[Catch]:
        return [
            Catch(None if name == "catchAll" else name, required(written, name, self.block), "fault")
            for name in mapping(written)
        ]

    def _output(self, step: Fields) -> str | None:
        if name := optional(step, "output", values.variable):
            self._known.add(name)
            self._remembering.note_output(name)
        return name

    def _sequence(self, step: Fields) -> Activity:
        return Sequence(required(step, "sequence", lambda steps: each(steps, self.activity)))

    def _flow(self, step: Fields) -> Activity:
        return Flow(required(step, "flow", lambda branches: each(branches, self.block)), self._enclosures[-1].links)

    def _if(self, step: Fields) -> Activity:
        def branch(written: Fields) -> tuple[Expression, Activity]:
            return required(written, "if", compile_condition), required(written, "then", self.block)

        first = branch(step)
        others = optional(step, "elseif", lambda it: each(it, lambda one: branch(only(one, syntax.BRANCH))))
        return If([first, *(others or ())], optional(step, "else", self.block))

    def _while(self, step: Fields) -> Activity:
        return While(required(step, "while", compile_condition), self._loop_body(step))

    def _repeat_until(self, step: Fields) -> Activity:
        return RepeatUntil(required(step, "repeatUntil", compile_condition), self._loop_body(step))

    def _loop_body(self, step: Fields) -> Activity:
        with self._remembering.loop():
            return required(step, "do", self.block)

    def _for_each(self, step: Fields) -> Activity:
        for key, other in (("collect", "output"), ("output", "collect"), ("successfulOnly", "enough")):
            if key in step and step.get(other) is None:
                raise InvalidInput(f"has a meaning only beside {other}", key)
        outer, self._known = self._known, {*self._known}
        body = self._loop_body(step)
        own, self._known = self._known - outer, outer
        output = self._output(step)
        return ForEach(
            required(step, "forEach", values.variable),
            required(step, "in", values.items),
            as_scope(body),
            optional(step, "parallel", values.parallelism) or False,
            optional(step, "enough", partial(values.checked, parse=values.count)),
            bool(optional(step, "successfulOnly", boolean)),
            (output, required(step, "collect", compile_value)) if output else None,
            sorted(own),
        )

    def _wait(self, step: Fields) -> Activity:
        return Wait(required(step, "wait", values.deadline))

    def _assign(self, step: Fields) -> Activity:
        assign = Assign(required(step, "assign", values.assignments))
        self._known.update(step["assign"])
        self._remembering.note_assigned(step["assign"])
        return assign

    def _invoke(self, step: Fields) -> Activity:
        written, blocks = step["invoke"], optional(step, "onFault", values.blocks)
        if isinstance(written, dict) and "onFault" in written:
            blocks = required(step, "invoke", lambda it: optional(it, "onFault", values.blocks))
            step = {**step, "invoke": {key: value for key, value in written.items() if key != "onFault"}}
        if self._is_schedule and written == "schedule":
            invoke = Invoke(lambda variables: variables.read("schedule"), self._output(step))
        else:
            invoke = Invoke(required(step, "invoke", values.request), self._output(step))
        invoke.blocks_on_fault = bool(blocks)
        return invoke

    def _throw(self, step: Fields) -> Activity:
        name = required(step, "throw", word)
        return Throw(name, optional(step, "message", compile_value), optional(step, "data", compile_value))

    def _rethrow(self, step: Fields) -> Activity:
        if not (handler := self._handler()) or handler.word != "faultHandlers":
            raise InvalidInput("may only stand inside a fault handler", "rethrow")
        return Rethrow()

    def _compensate(self, step: Fields) -> Activity:
        handler, target = self._handler(), optional(step, "compensate", word)
        if handler is None:
            raise InvalidInput("may only stand inside a fault, compensation or termination handler", "compensate")
        if target and target not in handler.undoable:
            cause = f"no step {quoted(target)} directly inside this scope has anything to undo"
            raise InvalidInput(cause + suggestion(target, handler.undoable), "compensate")
        return Compensate(target)

    def _handler(self) -> Enclosure | None:
        return next((it for it in reversed(self._enclosures) if it.word in _UNDOING), None)

    def _validate(self, step: Fields) -> Activity:
        return Validate(values.validation(step))

    def _reinstantiate(self, step: Fields) -> Activity:
        changes: Json = step["reinstantiate"] or {}
        with within("reinstantiate"):
            return Reinstantiate(
                compile_template(changes, dict) if is_template(changes) else compile_value(mapping(changes))
            )

    def _exit(self, step: Fields) -> Activity:
        return Exit()

    def _empty(self, step: Fields) -> Activity:
        return Empty()


def _last_calls(activity: Activity, rest: tuple[Activity, ...]) -> Iterator[tuple[Invoke, tuple[Activity, ...]]]:
    """The calls after which only steps that take no time are left, each with those steps."""
    if isinstance(activity, Invoke):
        yield activity, rest
    elif isinstance(activity, If):
        for _, branch in activity.parts():
            yield from _last_calls(branch, rest)
    elif isinstance(activity, Sequence):
        for step in reversed(activity.steps):
            yield from _last_calls(step, rest)
            if any(it.kind not in _TAKE_NO_TIME for it in in_reading_order(step)):
                break
            rest = (step, *rest)


def _summary(word: str, written: Json) -> str:
    """Everyone who sees the process sees this."""
    if isinstance(written, dict):
        written = (
            safe_fields(written) if word == "invoke" else written if word == "wait" else dict.fromkeys(written, "")
        )
        written = ", ".join(f"{key} {value}" for key, value in list(written.items())[:1])
    return shorten(written, 60) if isinstance(written, str) and not is_template(written) else ""
