"""What a YAML process receives and sends."""

from functools import partial

from kickoff.interpreter.definition import Parameter
from kickoff.interpreter.expression import Expression, Variables
from kickoff.interpreter.inbound import Correlation, Inbound, field_values
from kickoff.interpreter.invoke import send_request
from kickoff.languages.yaml import inputs, values
from kickoff.languages.yaml.expressions.jinja import compile_value
from kickoff.languages.yaml.fields import each, mapping, optional, required, word
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.values import Fields, Json


def inbound(step: Fields, output: str | None, replies: bool) -> Inbound:
    if "match" in step and "correlate" in step:
        raise InvalidInput("cannot stand beside correlate", "match")
    correlation = optional(step, "match", _match) or optional(step, "correlate", _correlate)
    declared = parameters(step)
    return Inbound(
        required(step, "receive", word),
        (lambda variables, message: {output: message}) if output else None,
        [correlation] if correlation else [],
        replies=replies,
        accept=partial(_accept, declared) if declared else None,
        fields={parameter.name: parameter.type for parameter in declared},
    )


def parameters(step: Fields) -> tuple[Parameter, ...]:
    return optional(step, "inputs", lambda it: inputs.read_parameters(values.variables(it))) or ()


def sending(step: Fields) -> Expression:
    process, _, operation = required(step, "send", word).rpartition(".")
    if not (process and operation):
        raise InvalidInput(f"{quoted(step['send'])} should be Process.message", "send")
    data, timeout = optional(step, "data", compile_value), optional(step, "timeout", values.duration)

    def evaluate(variables: Variables) -> Fields:
        request = send_request(process, operation, data(variables) if data else {}, waits="output" in step)
        return {**request, "timeout": timeout(variables)} if timeout else request

    return evaluate


def _accept(declared: tuple[Parameter, ...], message: Json) -> Fields:
    return inputs.accept(declared, mapping({} if message is None else message))


def _correlate(written: Json) -> Correlation:
    fields = sorted(each(written if isinstance(written, list) else [written], word))
    return Correlation(", ".join(fields), partial(field_values, fields), "join", fields=fields)


def _match(written: Json) -> Correlation | None:
    fields, expected = sorted(mapping(written)), compile_value(written)
    if not fields:
        return None
    return Correlation(
        ", ".join(fields),
        partial(field_values, fields),
        expected=lambda it: field_values(fields, expected(it)),
        fields=fields,
    )
