"""From a stored process to a compiled one."""

from pkgutil import resolve_name

from kickoff.interpreter.definition import Process
from kickoff.model.definition import Document
from kickoff.model.schedule import Owners

# By a document's format: a function of its name and body. Imported on first use.
COMPILERS = {
    "yaml": "kickoff.languages.yaml.process:compile_process",
    "bpel": "kickoff.languages.bpel.compiler:compile_process",
    "job": "kickoff.languages.python.process:compile_job",
    "workflow": "kickoff.languages.python.process:compile_workflow",
}


def compile_document(document: Document) -> Process:
    process: Process = resolve_name(COMPILERS[document.format])(document.name, document.body)
    if document.format != "bpel":
        owners = Owners.parse({field: document.body[field] for field in Owners.model_fields if field in document.body})
        process.group, process.alert = owners.group, owners.alert or ()
    return process
