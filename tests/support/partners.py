"""Tasks that stand for the partners of BPEL processes."""

from kickoff import Context
from kickoff.model.errors import Fault


def probe(context: Context):
    """What ODE's own test harness answers for the service that its tests call."""
    request = context.input
    return {**request, "probeData": f"{request['probeData']} -> {request['probeName']}"}


def throw_fault(context: Context):
    name = "FaultMessage1" if context.input["faultIndicator1"] == "yes" else "FaultMessage2"
    raise Fault(name, data={"errorID": "FA-1", "errorText": context.input["faultData"]})


def answer(context: Context):
    """Gives its input `answer`, or raises its `fault`."""
    if "fault" in context.input:
        raise Fault(context.input["fault"], "no tea")
    return context.input.get("answer")


def echo(context: Context):
    return {"seen": repr(context.input)}
