"""Synapse's `<task>`, alone or inside `<definitions>`."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from lxml import etree

from kickoff.importers.injector import MESSAGE_INJECTOR, XML, add_injection
from kickoff.model.contents import Contents, NotKnownHere, read_xml_bytes, source_line
from kickoff.model.errors import InvalidInput, quoted, suggestion
from kickoff.model.values import Fields
from kickoff.model.xml import Element, local_name, parse_xml

_TASK_ATTRIBUTES = ("name", "class", "group", "pinnedServers")
_TRIGGER_ATTRIBUTES = ("interval", "count", "cron", "once")
_CHILDREN = ("trigger", "property", "description")
_PLACEHOLDER = re.compile(r"\$(SYSTEM|FILE):([\w.-]+)|\$\{(configs)\.([\w.-]+)\}", re.ASCII)


def read_synapse(path: Path) -> Contents:
    root, contents = parse_xml(read_xml_bytes(path)), Contents()
    for element in [root] if local_name(root) == "task" else root:
        if local_name(element) == "task":
            _Task(element, contents).read()
        else:
            name = f" {quoted(element.get('name'))}" if element.get("name") else ""
            cause = f"<{local_name(element)}>{name} is not run; only the tasks are taken from this file"
            contents.warn(cause, line=source_line(element))
    return contents


class _Task:
    def __init__(self, element: Element, contents: Contents) -> None:
        self._element = element
        self._contents = contents
        self._name = element.get("name", "").strip()
        self._path = ("schedules", self._name)

    def read(self) -> None:
        task, contents, name = self._element, self._contents, self._name
        if not name:
            raise InvalidInput("a <task> needs a name attribute", line=source_line(task))
        self._name_others(task, _TASK_ATTRIBUTES)
        children: dict[str, list[Element]] = {kind: [] for kind in _CHILDREN}
        for child in task:
            children.get(local_name(child), []).append(child)
            if local_name(child) not in _CHILDREN:
                self._unknown(child, f"<{local_name(child)}>", suggestion(local_name(child), ["trigger"]))
        for extra in (*children["trigger"][1:], *children["description"][1:]):
            self._warn(extra, f"only the first <{local_name(extra)}> counts")
        fields = self._timing(children["trigger"][0]) if children["trigger"] else {}
        descriptions = [" ".join((it.text or "").split()) for it in children["description"]]
        labels = {
            "group": task.get("group", "").strip(),
            "pinnedServers": self._setting(task, "pinnedServers").replace(",", " ").split(),
            "description": descriptions and descriptions[0],
        }
        fields |= {field: value for field, value in labels.items() if value}
        contents.add_schedule(name, fields, source_line(task))
        properties = self._properties(children["property"])
        java_class = task.get("class", "").strip() or MESSAGE_INJECTOR
        if java_class == MESSAGE_INJECTOR:
            add_injection(contents, name, properties)
        else:
            contents.java_classes[name] = java_class
            fields["input"] = properties or None

    def _timing(self, trigger: Element) -> Fields:
        self._name_others(trigger, _TRIGGER_ATTRIBUTES)
        for field in ("interval", "count", "cron"):
            self._contents.lines[*self._path, field] = source_line(trigger)
        cron, once = self._setting(trigger, "cron"), self._setting(trigger, "once")
        count, interval = self._whole_number(trigger, "count"), self._whole_number(trigger, "interval")
        if once not in ("", "true", "false"):
            self._warn(trigger, f"once={quoted(once)} is ignored, as in Synapse; only 'true' counts")
        if cron and (interval or once == "true"):
            raise self._error(trigger, f"cron cannot stand beside {'interval' if interval else 'once'}")
        if interval is not None and interval < 0:
            raise self._error(trigger, "interval may not be negative")
        if once == "true":
            self._contents.at_start.add(self._name)
            return {}
        if count == 0 and (cron or interval):
            self._warn(trigger, "count 0 is never in WSO2 but for ever in Apache Synapse, so it runs only by hand")
            return {"manual": True}
        is_counted = count is not None and count > 0
        if interval:
            return {"interval": f"PT{interval}S", **({"count": count} if is_counted else {})}
        if is_counted and count != 1:
            if interval is None:
                raise self._error(trigger, "a count above 1 needs an interval")
            self._warn(trigger, "count has no effect beside an interval of 0")
        return {"cron": cron} if cron else {}

    def _whole_number(self, trigger: Element, attribute: str) -> int | None:
        text = self._setting(trigger, attribute)
        if text and not re.fullmatch(r"[-+]?[0-9]{1,18}", text):
            unit = " of seconds" if attribute == "interval" else ""
            raise self._error(trigger, f"{attribute} should be a whole number{unit}, not {quoted(text)}")
        return int(text) if text else None

    def _properties(self, elements: list[Element]) -> Fields:
        properties: Fields = {}
        for element in elements:
            name, value = element.get("name", "").strip(), element.get("value")
            if not name:
                raise self._error(element, "a <property> needs a name attribute")
            if "expression" in element.attrib:
                raise self._error(element, f"the property {name} has an expression, which a task cannot take")
            self._name_others(element, ("name", "value"))
            if name in properties:
                self._warn(element, f"the property {name} is given twice; the last counts")
            if len(element) > (0 if value is not None else 1):
                self._warn(
                    element, f"the property {name} takes only its {'first element' if value is None else 'value'}"
                )
            if value is not None:
                variable = self._variable(element, value)
                properties[name] = f"${{env:{variable}}}" if variable else value
            elif len(element):
                properties[name] = {XML: etree.tostring(element[0], encoding="unicode", with_tail=False)}
            else:
                self._warn(element, f"the property {name} is not set: it has no value attribute and holds no element")
            self._contents.lines[*self._path, "input", name] = source_line(element)
        return properties

    def _setting(self, element: Element, attribute: str) -> str:
        """A value that is needed now, rather than at each run."""
        text = element.get(attribute, "").strip()
        if (variable := self._variable(element, text)) is None:
            return text
        if not os.environ.get(variable, "").strip():
            cause = f"{attribute} needs the environment variable {variable}, which is not set here"
            raise NotKnownHere(cause, *self._path, line=source_line(element))
        return os.environ[variable].strip()

    def _variable(self, element: Element, text: str) -> str | None:
        """The environment variable that stands for a WSO2 placeholder."""
        if not (found := _PLACEHOLDER.match(text)):
            return None
        variable = re.sub(r"\W", "_", found[2] or found[4])
        if text != f"$SYSTEM:{variable}":
            self._warn(element, f"{quoted(text)} is taken from the environment variable {variable}")
        return variable

    def _name_others(self, element: Element, known: Collection[str]) -> None:
        for attribute in map(str, element.attrib):
            if attribute not in known and not attribute.startswith("{"):
                what = f"the attribute {attribute} of <{local_name(element)}>"
                self._unknown(element, what, suggestion(attribute, known))

    def _unknown(self, element: Element, what: str, hint: str) -> None:
        # Passing over a misspelt trigger would turn a recurring task into a single run.
        if hint and (local_name(element) == "trigger" or what.startswith("<")):
            raise self._error(element, f"{what} is unknown{hint}")
        self._warn(element, f"{what} is ignored{hint}")

    def _warn(self, element: Element, cause: str) -> None:
        self._contents.warn(cause, *self._path, line=source_line(element))

    def _error(self, element: Element, cause: str) -> InvalidInput:
        return InvalidInput(cause, *self._path, line=source_line(element))
