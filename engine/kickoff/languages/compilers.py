"""From a stored process to a compiled one."""

from importlib import resources
from pkgutil import resolve_name

from kickoff.interpreter.definition import Process
from kickoff.model.definition import TIMER_KICKOFF, Document

# By a document's format: a function of its name and body. Imported on first use.
COMPILERS = {
    "yaml": "kickoff.languages.yaml.process:compile_process",
    "bpel": "kickoff.languages.bpel.compiler:compile_process",
}


def compile_document(document: Document) -> Process:
    process: Process = resolve_name(COMPILERS[document.format])(document.name, document.body)
    return process


def timer_kickoff() -> Document:
    from kickoff.languages.yaml.text import load_yaml

    content = resources.files("kickoff.workflows").joinpath("timer_kickoff.yaml").read_bytes()
    return Document("process", TIMER_KICKOFF, "yaml", load_yaml(content)["processes"][TIMER_KICKOFF])
