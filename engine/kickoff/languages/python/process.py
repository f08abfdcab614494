"""The processes that stand for Python functions."""

import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import attrgetter

from kickoff.interpreter.definition import Process
from kickoff.interpreter.expression import Variables
from kickoff.interpreter.run import Run
from kickoff.interpreter.state import OPTIONS
from kickoff.languages.python.frames import CallWithOptions
from kickoff.languages.python.functions import Workflow, as_data
from kickoff.languages.python.records import arguments_and_options
from kickoff.languages.python.root import WorkflowRoot
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields, Json, storable


def compile_job(function: str, body: Json) -> Process:
    """One step. Its result is that of its call, which the history has anyway."""
    invoke = CallWithOptions(partial(_job_request, function))
    invoke.name = function.partition(":")[2]
    return Process(function, invoke, is_job=True)


def compile_workflow(function: str, body: Json) -> Process:
    return as_workflow(Process(function, WorkflowRoot(function)), function)


def as_workflow(declared: Process, function: str) -> Process:
    """A process with the name, the inputs and the like of `declared`, which runs a workflow."""
    accept = declared.accept if declared.parameters else partial(_accept, function)
    return replace(declared, root=WorkflowRoot(function), function=function, accept=accept)


def _job_request(function: str, run: Variables) -> Fields:
    assert isinstance(run, Run)
    arguments, options = arguments_and_options(run.state)
    return {"task": function, **options, "input": as_data(arguments)}


def _accept(function: str, given: Fields) -> Fields:
    """Kickoff imports no user's code to check it. Where that is at hand, a mistake is the caller's error."""
    input: Fields = storable(given)
    if OPTIONS in input:
        raise InvalidInput("unknown field", OPTIONS)
    module, _, name = function.partition(":")
    with suppress(KeyError, AttributeError):
        if isinstance(code := attrgetter(name)(sys.modules[module]), Workflow):
            code.signature.to_arguments(input, None)
    return input
