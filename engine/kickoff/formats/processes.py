"""From a stored process to a compiled one."""

from importlib import resources
from pkgutil import resolve_name

from kickoff.model.definition import TIMER_KICKOFF, Document
from kickoff.process.definition import Process

# By a document's format: a function of its name and body. Imported on first use.
COMPILERS = {
    "yaml": "kickoff.formats.yaml_process:compile_process",
    "bpel": "kickoff.formats.bpel.compiler:compile_process",
}


def compile_document(document: Document) -> Process:
    process: Process = resolve_name(COMPILERS[document.format])(document.name, document.body)
    return process


def timer_kickoff() -> Document:
    from kickoff.formats.yaml_text import load_yaml

    content = resources.files("kickoff.workflows").joinpath("timer_kickoff.yaml").read_bytes()
    return Document("process", TIMER_KICKOFF, "yaml", load_yaml(content)["processes"][TIMER_KICKOFF])
