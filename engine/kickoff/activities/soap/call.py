"""The activity `soap`: one SOAP call."""

from base64 import b64encode
from contextlib import suppress

from lxml import etree

from kickoff.activities import Performer
from kickoff.activities.soap.envelope import SOAP_11, SOAP_12, Envelope, read_envelope
from kickoff.model.context import Context, Unkept
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.values import Fields, shorten
from kickoff.model.xml import Element


class SoapCall(Performer):
    def perform(self, request: Fields, context: Context) -> list[str]:
        """Gives the elements of the reply's body, and with `replyHeaders` then its headers.

        The data of a `soapFault` are the elements of the fault's detail.
        """
        action = f'"{request["action"]}"'
        if request.get("version") == SOAP_12.number:
            headers = {"Content-Type": SOAP_12.media_type + (f"; action={action}" if request["action"] else "")}
        else:
            headers = {"Content-Type": SOAP_11.media_type, "SOAPAction": action}
        if "user" in request:
            login = b64encode(f"{request['user']}:{request.get('password', '')}".encode()).decode()
            context.secrets.remember(login)
            headers["Authorization"] = f"Basic {login}"
        call = {"url": request["soap"], "headers": headers, "body": request["envelope"]}
        try:
            reply = self.host.activity("url").perform(call | {"timeout": request.get("timeout")}, context)
        except Fault as fault:
            if fault.name == "httpError":
                with suppress(InvalidInput):
                    _raise_if_fault(_envelope_of(fault.data))
            raise
        try:
            envelope = _envelope_of(reply)
        except InvalidInput as error:
            if request["oneWay"]:
                return []
            raise Fault("invalidReply", str(error)) from None
        _raise_if_fault(envelope)
        return _texts(envelope.body + (envelope.headers if request.get("replyHeaders") else []))


def _envelope_of(reply: Fields | Unkept) -> Envelope:
    if isinstance(reply, Unkept):
        raise InvalidInput(reply.cause)
    if "body" not in reply:
        raise InvalidInput("the reply is not text in the encoding that it declares")
    return read_envelope(reply["body"])


def _raise_if_fault(envelope: Envelope) -> None:
    if (fault := envelope.fault) is None:
        return
    if envelope.version is SOAP_11:
        codes, reason, detail = fault.findall("{*}faultcode"), "{*}faultstring", "{*}detail/*"
    else:
        codes, reason, detail = fault.findall("{*}Code//{*}Value"), "{*}Reason/{*}Text", "{*}Detail/*"
    told = f"{' '.join((code.text or '').strip() for code in codes)}: {fault.findtext(reason, '').strip()}"
    raise Fault("soapFault", shorten(told), _texts(fault.findall(detail)))


def _texts(elements: list[Element]) -> list[str]:
    return [etree.tostring(element, encoding="unicode", with_tail=False) for element in elements]
