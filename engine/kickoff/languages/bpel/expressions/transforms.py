"""The XPath functions that apply a stylesheet."""

from collections.abc import Sequence

from kickoff.languages.bpel.bundle import locate
from kickoff.languages.bpel.declarations import Project
from kickoff.languages.bpel.functions.stylesheets import as_documents, from_items
from kickoff.languages.bpel.names import BPELS, ORA, XDK
from kickoff.languages.bpel.types.variables import Evaluation
from kickoff.languages.bpel.xpath.evaluation import Functions, Value
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.xml import Element

NAMES = ("doXslTransform", "processXSLT", "doXSLTransform", "doXSLTransformForDoc")


def check_call(element: Element, project: Project, name: str, literals: Sequence[str | None], count: int) -> None:
    """`literals` are the first of its `count` arguments, as far as they are written out."""
    if not literals or (count % 2 and (name, count) != ("processXSLT", 3)):
        cause = f"{name} takes a stylesheet's path in quotes, a source, and pairs of name and value"
        raise InvalidInput(f"{'SA00040' if literals else 'SA00039'}: {cause}")
    try:
        project.stylesheets.compiled(locate(element, str(literals[0])))
    except Fault as fault:
        project.findings.warn(element, f"{fault.message}, so this will fault with {fault.name}")


def functions(element: Element, project: Project) -> Functions:
    def transform(evaluation: Evaluation, path: str, source: Value, *parameters: Value) -> Value:
        return project.stylesheets.transform(evaluation, locate(element, path), source, from_items(parameters))

    def transform_documents(evaluation: Evaluation, path: str, source: Value, *parameters: Value) -> Value:
        return transform(evaluation, path, source, *as_documents(parameters))

    return {
        **{(namespace, "doXslTransform"): transform for namespace in BPELS},
        **{(namespace, "processXSLT"): transform for namespace in (ORA, XDK)},
        (ORA, "doXSLTransform"): transform_documents,
        (ORA, "doXSLTransformForDoc"): transform_documents,
    }
