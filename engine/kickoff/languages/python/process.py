"""The processes that stand for Python functions."""

from kickoff.interpreter.definition import Process
from kickoff.languages.python.root import WorkflowRoot


def workflow_process(name: str, function: str) -> Process:
    return Process(name, WorkflowRoot(function), function=function)
