"""Elements made from their schema, so that a copy can go straight into a path."""

from collections.abc import Sequence
from typing import NamedTuple

from lxml import etree

from kickoff.languages.bpel.trees import add_child
from kickoff.languages.bpel.types.schemas import ANY_TYPE, Member, Schemas, Type
from kickoff.languages.bpel.types.variables import Shape
from kickoff.model.xml import Element


class Step(NamedTuple):
    name: str
    is_attribute: bool = False


def skeleton(schemas: Schemas, shape: Shape) -> Element:
    """An element with all that its type requires, empty but for defaults. What is optional comes with `grow`."""
    root = etree.Element(shape.tag)
    _furnish(schemas, root, (shape.type,))
    return root


def grow(schemas: Schemas, parent: Element, type: Type, steps: Sequence[Step], undeclared: bool) -> None:
    """Add what is missing along a path, each element in its place, as far as the schema allows it.

    With `undeclared`, all of it is added.
    """
    for step in steps:
        members = schemas.members(type)
        order = [Step(member.name, member.is_attribute) for member in members]
        if step not in order:
            if not undeclared and type != ANY_TYPE:
                return
            members, order = [*members, Member(step.name, ANY_TYPE)], [*order, step]
        member = members[order.index(step)]
        if step.is_attribute:
            parent.set(step.name, parent.get(step.name, ""))
            return
        if (found := parent.find(step.name)) is None:
            earlier = {name for name, _ in order[: order.index(step)]}
            found = _add(schemas, parent, member, ())
            parent.insert(sum(each.tag in earlier for each in parent), found)
        parent, type = found, member.type


def _furnish(schemas: Schemas, element: Element, types: tuple[Type, ...]) -> None:
    """`types` are those of the element's ancestors, and last its own."""
    for member in schemas.members(types[-1]):
        if member.required and member.is_attribute:
            element.set(member.name, member.default or "")
        elif member.required and member.type not in types:
            _add(schemas, element, member, types)


def _add(schemas: Schemas, parent: Element, member: Member, types: tuple[Type, ...]) -> Element:
    element = add_child(parent, member.name)
    element.text = member.default
    _furnish(schemas, element, (*types, member.type))
    return element
