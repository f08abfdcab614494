"""Message exchanges: which caller a reply goes to."""

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.inbound import Inbound
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import Address, Answer
from kickoff.interpreter.state import HIDDEN
from kickoff.model.errors import Fault


def exchange_variable(name: str = "") -> str:
    """The frame that has this variable declares the exchange. The outermost frame declares all others."""
    return f"{HIDDEN}exchange {name}"


def link_exchange(partner_link: str) -> str:
    """A scope that declares a partner link lists this among its exchanges."""
    return f"of {partner_link}"


def open_request(run: Run, inbound: Inbound, caller: Address) -> None:
    owners, frame = {exchange_variable(inbound.exchange), exchange_variable(link_exchange(inbound.link))}, run.frame
    while frame.parent and owners.isdisjoint(frame.variables or ()):
        frame = frame.parent
    requests, pair = run.conversation.requests.setdefault(frame.id, {}), _pair(inbound.operation, inbound.exchange)
    if pair in requests:
        raise refuse(run, caller, Fault("conflictingRequest", f"an earlier request for {pair} has no reply yet"))
    requests[pair] = caller


def close_request(run: Run, operation: str, exchange: str) -> Address:
    requests, pair = run.conversation.requests, _pair(operation, exchange)
    frame: Frame | None = run.frame
    while frame and pair not in requests.get(frame.id, ()):
        frame = frame.parent
    if frame is None:
        raise Fault("missingRequest", f"no request for {pair} is open")
    caller = requests[frame.id].pop(pair)
    if not requests[frame.id]:
        del requests[frame.id]
    return caller


def missing_reply(run: Run, frame: Frame) -> Fault | None:
    """The fault of a scope that ends now, if its exchanges have open requests."""
    requests = run.state.conversation and run.state.conversation.requests.get(frame.id)
    return Fault("missingReply", f"the request for {', '.join(requests)} got no reply") if requests else None


def refuse_all(run: Run, frame: Frame, fault: Fault) -> None:
    for caller in run.conversation.requests.pop(frame.id).values():
        refuse(run, caller, fault)


def refuse(run: Run, caller: Address, fault: Fault) -> Fault:
    if caller:
        run.effects.append(Answer(caller, None, fault.dump()))
    return fault


def _pair(operation: str, exchange: str) -> str:
    return f"{operation} in the exchange {exchange}" if exchange else operation
