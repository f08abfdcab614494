"""Activities that stand for what only the old server could run: adapters, human tasks, rules and Java."""

from typing import Self

from kickoff.interpreter.expression import Overlay, Variables
from kickoff.languages.bpel.declarations import Project
from kickoff.model.action import kind_of
from kickoff.model.errors import InvalidInput, within
from kickoff.model.secrets import literal
from kickoff.model.values import Fields, Json, dumps, loads
from kickoff.model.xml import Element


class Counterpart:
    def __init__(self, written: Fields) -> None:
        """`written` has the fields of a YAML process's invoke, and may have `reply`."""
        from kickoff.languages.yaml.expressions.jinja import compile_value
        from kickoff.languages.yaml.values import request

        fields = {name: value for name, value in written.items() if name != "reply"}
        self.kind = kind_of(fields)
        self._request = request(fields)
        self._chooses_its_input = any("{{" in dumps(fields.get(name)) for name in ("input", "url", "command", "args"))
        with within("reply"):
            self._reply = compile_value(written["reply"]) if "reply" in written else None

    @classmethod
    def find(cls, project: Project, *names: str) -> Self | None:
        return next((cls(project.bundle.counterparts[it]) for it in names if it in project.bundle.counterparts), None)

    def request(self, variables: Variables, message: Fields) -> Fields:
        request: Fields = self._request(_seeing(variables, message=message))
        if self._chooses_its_input or self.kind == "mail":
            return request
        data = message if self.kind == "process" else literal(message)
        if self.kind == "url":
            return request if request.get("method") == "GET" else {"body": data, **request}
        if self.kind == "command":
            return {"stdin": dumps(data), **request}
        return {**request, "input": data | request.get("input", {})}

    def reply(self, variables: Variables, result: Json, list_field: str | None) -> Json:
        """The reply's fields. `list_field` is its only one, if that may be repeated."""
        if self._reply:
            return self._reply(_seeing(variables, result=result))
        if self.kind == "url":
            if "base64" in result:
                raise InvalidInput("it is not text")
            result = result["json"] if "json" in result else result["body"] or None
        elif self.kind == "command":
            text = result["stdout"].strip()
            result = loads(text) if text.startswith(("{", "[")) else text or None
        elif self.kind == "operation" and "rows" in result:
            result = result["rows"]
            if not list_field and len(result) != 1:
                raise InvalidInput(f"the query gave {len(result):,} rows, and the reply has room for one")
            result = result if list_field else result[0]
        elif self.kind in ("operation", "mail"):
            result = None
        return {list_field: result} if list_field and isinstance(result, list) else result


def java_name(code: Element) -> str:
    return code.get("name", "").strip() or "exec"


def _seeing(variables: Variables, **values: Json) -> Variables:
    overlay = Overlay(variables)
    overlay.values.update(values)
    return overlay
