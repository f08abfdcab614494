"""Apache ODE's own tests and examples, unchanged, over SOAP."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import pytest
from lxml import etree

from kickoff.activities.soap.envelope import read_envelope, write_envelope
from kickoff.console import create_app
from kickoff.languages.bpel.bundle import parse_file
from kickoff.languages.bpel.partners.routing import route
from kickoff.languages.bpel.trees import text_of
from kickoff.languages.bpel.xpath.evaluation import string_of
from kickoff.management.files.loading import check
from kickoff.testing import Timeline
from tests.support.api import with_token
from tests.support.needs import unpacked_suite
from tests.support.web import eventually

REFUSED = {"ExtVar-GenKey", "ExtVar2", "ExtVar3", "TestExtensionActivityMustUnderstand"}
# docs/bpel.md says why. TestWait1 is not run: its request is not one that its WSDL has.
REPLY_OTHERWISE = {"NegativeCorrelationTest", "TestIMA", "TestPubSubOutOfProc"}

STAND_INS = {"probeMessagePT": "probe", "faultMessagePT": "throw_fault"}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return unpacked_suite("ode", tmp_path_factory)


def test_the_processes_load(suite):
    files = [*suite.rglob("*.bpel")]
    assert {file.parent.name for file in files if check([file], 0).errors} == REFUSED


def requests_in(folder):
    """Each is an operation, a message as ODE writes it, and the pattern of the reply or None."""
    for file in sorted(folder.glob("test*.properties")):
        lines = (line.partition("=") for line in file.read_text().splitlines() if not line.startswith("#"))
        written = {name.strip(): value.strip() for name, _, value in lines}
        for number in count(1):
            if f"request{number}" not in written:
                break
            yield written["operation"], written[f"request{number}"], written.get(f"response{number}")


def soap_request(operation, message):
    parts = {each.tag: each for each in etree.fromstring(message)}
    shapes = operation.input.parts
    texts = {
        name: string_of(part) if shapes[name].built_in else text_of(part if shapes[name].type_name else part[0])
        for name, part in parts.items()
    }
    return write_envelope(*operation.styles[-1].request.write(texts))


def as_ode_writes(operation, reply):
    envelope = read_envelope(reply)
    if envelope.fault is not None:
        return reply.decode()
    message = operation.styles[-1].response.read(envelope.body)
    parts = (
        text if operation.output.parts[name].type_name else f"<{name}>{text}</{name}>"
        for name, text in operation.output.elements(message).items()
    )
    return re.sub(r' xmlns(:\w+)?="[^"]*"', "", f"<message>{''.join(parts)}</message>")


def prepare(folder, web):
    """Points the files at our own server, and binds the partners that ODE's harness answers for."""
    lines = []
    for file in folder.glob("*.bpel"):
        file.write_text(re.sub(r"http://localhost:808[56]", web.url, file.read_text()))
        process = parse_file(file.name, file.read_bytes())
        for invoke in process.iter("{*}invoke"):
            if task := STAND_INS.get(invoke.get("portType", "").rpartition(":")[2]):
                lines.append(
                    f"  {process.get('name')}.{invoke.get('partnerLink')}: {{task: 'tests.support.partners:{task}'}}"
                )
    (folder / "partners.yaml").write_text("\n".join(["partners:", *dict.fromkeys(lines)]))


def rest_service(request):
    words = "GET response data" if request.method == "GET" else f"{request.method} Method Test Result"
    return 200 if request.path == "/test" else 404, {}, f"<answer><result>{words}</result></answer>".encode()


def mismatches(folder, monkeypatch):
    with Timeline() as timeline, ThreadPoolExecutor(20) as pool:
        engine, stored = timeline.engine, []
        names = [each.name for each in engine.definitions.deploy(folder).definitions]
        entrances = {
            entrance.operation.name: (name, entrance.operation)
            for name in reversed(names)
            for entrance in engine.definitions.process(name).project.entrances.values()
        }
        app, sent, send = create_app(engine, pages=False), [], engine.messages._store
        monkeypatch.setattr(
            engine.messages, "_store", lambda *it, **options: (send(*it, **options), stored.append(1))[0]
        )
        for name, message, pattern in requests_in(folder):
            process, operation = entrances[name]
            post = with_token(app, "operator").post
            stored.clear()
            call = partial(post, f"/services/{process}", data=soap_request(operation, message))
            sent.append((operation, pattern, future := pool.submit(call)))
            eventually(lambda: stored or future.done())
            timeline.settle()
        timeline.advance("PT30S")
        replies = [(operation, pattern, future.result()) for operation, pattern, future in sent]
    texts = [(pattern, as_ode_writes(operation, it.data) if it.data else "") for operation, pattern, it in replies]
    return [text for pattern, text in texts if "Fault>" in text or not re.fullmatch(pattern or "", text, re.DOTALL)]


@pytest.mark.slow
def test_each_replies_as_its_patterns_say(suite, web, monkeypatch):
    web.respond, found = rest_service, {}
    folders = sorted({file.parent for file in suite.glob("tests/*/test*.properties")})
    for folder in (each for each in folders if each.name not in {*REFUSED, "TestWait1"}):
        # Some of those that reply otherwise never reply.
        monkeypatch.setattr("kickoff.console.soap.REPLY_SECONDS", 3 if folder.name in REPLY_OTHERWISE else 100)
        prepare(folder, web)
        found[folder.name] = mismatches(folder, monkeypatch)
    assert len(found) == 38
    assert {name for name, texts in found.items() if texts} == REPLY_OTHERWISE, found


@pytest.mark.parametrize("name", ["HelloWorld2", "DynPartner", "MagicSession"])
def test_an_example_answers_its_request(suite, timeline, name):
    folder, messages = suite / "examples" / name, timeline.engine.messages
    process = next(
        it.name for it in timeline.engine.definitions.deploy(folder).definitions if "Responder" not in it.name
    )
    envelope = read_envelope((folder / "testRequest.soap").read_bytes())
    routed = route(timeline.engine.definitions.process(process).project, envelope, "", None)
    ticket = messages.send(process, routed.entrance.name, routed.message).ticket
    timeline.settle()
    assert re.search("Hello World|>OK<", str(messages.reply(ticket, timeout=0)))
