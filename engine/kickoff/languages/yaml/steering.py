"""Which variables of a YAML process may decide a command or a URL. When in doubt, a variable does."""

from collections import defaultdict

from kickoff.languages.yaml.expressions.jinja import names_in
from kickoff.model.values import Fields, Json, parts_of, texts_in

_TARGETS = ("url", "method", "headers", "command", "env", "cwd", "stdin", "soap", "operation", "process")


def steering_variables(body: Fields) -> set[str]:
    steering = {"schedule"} if body.get("inputs") == "schedule" else set[str]()
    sources: dict[str, set[str]] = defaultdict(set)
    for step in (part for _, part in parts_of(body) if isinstance(part, dict)):
        if isinstance(request := step.get("invoke"), dict):
            # What another process does with its input is not known here.
            fields = (*_TARGETS, "input") if "process" in request else _TARGETS
            steering |= _names([request.get(field) for field in fields])
        steering |= _names(step.get("reinstantiate"))
        for values in (step.get("assign"), step.get("variables")):
            for name, value in values.items() if isinstance(values, dict) else ():
                sources[name] |= _names(value)
        for target, source in (("forEach", "in"), ("output", "collect"), ("output", "invoke")):
            if isinstance(name := step.get(target), str):
                sources[name] |= _names(step.get(source))
        sources["fault"] |= _names([step.get("data"), step.get("message")])
    unvisited = [*steering]
    while unvisited:
        found = sources[unvisited.pop()] - steering
        steering |= found
        unvisited += found
    return steering


def _names(value: Json) -> set[str]:
    return {name for text in texts_in(value) for name in names_in(text)}
