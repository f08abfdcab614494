import pytest
from lxml import etree

from kickoff.management.files import loading
from tests.support.history import story
from tests.support.needs import outside_suite

SYNAPSE = "http://ws.apache.org/ns/synapse"
MESSAGE = '<property name="message"><q:ask xmlns:q="urn:q"><q:city>Köln &amp; Bonn</q:city></q:ask></property>'
COUNTER = """
class Counter:
    step: int = 0
    limits = None
    total = 0

    def execute(self):
        self.total += self.step
        return [self.total, self.limits.get("max")]
"""
WSDL = """<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:q" xmlns:q="urn:q"
    xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:p="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
  <types><x:schema targetNamespace="urn:q"><x:element name="city" type="x:string"/></x:schema></types>
  <message name="ask"><part name="payload" element="q:city"/></message>
  <portType name="Port"><operation name="ask"><input message="q:ask"/></operation></portType>
  <p:partnerLinkType name="Link"><p:role name="me" portType="q:Port"/></p:partnerLinkType>
</definitions>"""
BPEL = """<process xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable" name="Weather"
    targetNamespace="urn:p" xmlns:q="urn:q">
  <import namespace="urn:q" location="weather.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
  <partnerLinks><partnerLink name="client" partnerLinkType="q:Link" myRole="me"/></partnerLinks>
  <variables><variable name="asked" messageType="q:ask"/></variables>
  <receive partnerLink="client" operation="ask" variable="asked" createInstance="yes"/>
</process>"""


def task(body, attributes='class="os:getpid"', name="T"):
    return f'<task xmlns="{SYNAPSE}" name="{name}" {attributes}>\n{body}\n</task>'


def injector(message=MESSAGE, **properties):
    values = "".join(f'<property name="{name}" value="{value}"/>' for name, value in properties.items())
    return task(f'<trigger interval="60"/>{message}{values}', "")


@pytest.mark.parametrize(
    ("trigger", "timing"),
    [
        ('interval="5"', {"interval": "PT5S"}),
        ('interval=" 5 " count="-1"', {"interval": "PT5S"}),
        ('interval="5" count="-7"', {"interval": "PT5S"}),
        ('interval="5" count="3"', {"interval": "PT5S", "count": 3}),
        ('interval="5" count="0"', {"manual": True}),
        ('interval="5" count="3" once="true"', {}),
        ('interval="5" once="TRUE"', {"interval": "PT5S"}),
        ('interval="0" count="3"', {}),
        ('count="1"', {}),
        ("", {}),
        ('cron="0 0 2 ? * 1" count="1" once="false"', {"cron": "0 0 2 ? * 1"}),
        ('interval="$SYSTEM:EVERY"', {"interval": "PT7S"}),
    ],
)
def test_triggers(folder, monkeypatch, trigger, timing):
    monkeypatch.setenv("EVERY", "7")
    folder.write("t.xml", task(f"<trigger {trigger}/>"))
    assert folder.schedules() == {"T": {"task": "os:getpid", **timing}}


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ('<trigger count="2"/>', "a count above 1 needs an interval"),
        ('<trigger count="2" cron="0 * * * * ?"/>', "a count above 1 needs an interval"),
        ('<trigger interval="2" cron="0 * * * * ?"/>', "cron cannot stand beside interval"),
        ('<trigger once="true" cron="0 * * * * ?"/>', "cron cannot stand beside once"),
        ('<trigger interval="1.5"/>', "interval should be a whole number of seconds, not '1.5'"),
        ('<trigger cron="0 61 * * * ?"/>', "schedules.T.cron: "),
        ('<trigger intervall="5"/>', "did you mean 'interval'?"),
        ('<triger interval="5"/>', "did you mean 'trigger'?"),
        ('<property name="a" expression="//a"/>', "has an expression"),
        ('<property value="a"/>', "needs a name"),
    ],
)
def test_errors(folder, body, error):
    folder.write("t.xml", task(body))
    [found] = folder.errors()
    assert found.startswith("t.xml:2: ")
    assert error in found


@pytest.mark.parametrize("namespace", [SYNAPSE, "http://www.wso2.org/products/wso2commons/tasks", ""])
def test_tasks_among_other_definitions(folder, namespace):
    folder.write(
        "synapse.xml",
        f"""<definitions xmlns="{namespace}">
        <sequence name="main"/>
        <task name="A" class="os:getpid" group="g" pinnedServers="one, two three" statistics="enable">
          <description>Does
            this</description>
          <property name="blank">text</property>
          <property name="key" value="$SYSTEM:KEY"/>
          <property name="other" value="${{invocation.uuid}}-x"/>
          <trigger interval="1"/><trigger interval="2"/>
        </task>
        </definitions>""",
    )
    labels = {"group": "g", "pinnedServers": ["one", "two", "three"], "description": "Does this"}
    input = {"key": "${env:KEY}", "other": "${invocation.uuid}-x"}
    assert folder.schedules() == {"A": {"task": "os:getpid", "interval": "PT1S", "input": input, **labels}}
    assert [warning.split(":")[1] for warning in folder.warnings()] == ["2", "3", "9", "6"]


def test_a_value_that_only_the_node_has(timeline, folder):
    folder.write("t.xml", task('<trigger interval="$SYSTEM:NO_SUCH_VARIABLE"/>'))
    expected = ["t.xml:2: schedules.T: interval needs the environment variable NO_SUCH_VARIABLE, which is not set here"]
    assert folder.warnings() == folder.tell(folder.serve(timeline).errors) == expected


def test_a_class_runs_once_it_has_a_counterpart(timeline, folder):
    properties = '<property name="step" value="2"/><property name="limits"><limits max="9"/></property>'
    folder.write("t.xml", task(f'<trigger interval="60" count="4"/>{properties}', 'class="com.acme.Counter"'))
    folder.write("synapse_tasks.py", COUNTER)
    assert "com.acme.Counter has no Python counterpart" in folder.serve(timeline).warnings[0].message
    folder.write("elsewhere/classes.yaml", "classes:\n  com.acme.Counter: synapse_tasks:Counter")
    folder.watch(timeline)
    timeline.advance("1m")
    folder.write("elsewhere/classes.yaml", "classes: [")  # a broken mapping takes nothing away
    folder.watch(timeline)
    timeline.advance("1h")
    first, *others = timeline.history("T")
    assert first.reason.startswith("notRunnable: the class com.acme.Counter has no Python counterpart")
    assert [item.output for item in others] == [[2, "9"], [4, "9"], [6, "9"]]


def test_a_pinned_task_runs_only_on_its_node(timeline, folder):
    for node in ("test", "Test"):
        folder.write(f"{len(node)}{node[0] == 't'}.xml", task("", f'class="os:getpid" pinnedServers="x,{node}"', node))
    folder.serve(timeline)
    assert [len(timeline.history(name)) for name in ("test", "Test")] == [1, 0]


def test_once_runs_each_time_a_first_node_starts(each_timeline, folder):
    timeline, engine = each_timeline, each_timeline.engine
    folder.write("t.xml", task('<trigger once="true"/>', 'class="tests.support.tasks:perform"'))
    folder.serve(timeline)
    second = engine.make_node("second")
    engine.definitions.serve(folder.path, second)
    folder.write("other.yaml", "")
    folder.watch(timeline)
    second.housekeeping.do_due()
    second.close()
    timeline.outage(until="2027-01-04T10:00Z")
    folder.serve(timeline)
    folder.watch(timeline)
    assert story(engine, "T") == ["08:55:00 completed", "10:00:00 completed"]


def test_once_runs_after_a_crash_too(timeline, folder):
    folder.write("t.xml", task('<trigger once="true"/>', 'class="tests.support.tasks:perform"'))
    folder.serve(timeline)
    crashed, timeline.node = timeline.node, timeline.engine.make_node("again")
    folder.serve(timeline)
    assert len(timeline.history("T")) == 1
    folder.watch(timeline, 15)
    assert len(timeline.history("T")) == 2
    crashed.close()


@pytest.mark.parametrize(
    ("format", "content_type", "action", "root"),
    [
        ("soap11", "text/xml; charset=UTF-8", '"urn:ask"', "{http://schemas.xmlsoap.org/soap/envelope/}Envelope"),
        (
            "SOAP12",
            'application/soap+xml; charset=UTF-8; action="urn:ask"',
            None,
            "{http://www.w3.org/2003/05/soap-envelope}Envelope",
        ),
        ("pox", "application/xml; charset=UTF-8", "urn:ask", "{urn:q}ask"),
    ],
)
def test_the_injector_posts(timeline, folder, web, format, content_type, action, root):
    folder.write("t.xml", injector(to=f"{web.url}/weather", format=format, soapAction="urn:ask"))
    assert folder.serve(timeline).warnings == []
    [request] = web.requests
    assert (request.method, request.path) == ("POST", "/weather")
    assert (request.headers["Content-Type"], request.headers["SOAPAction"]) == (content_type, action)
    body = etree.fromstring(request.body)
    assert (body.tag, body.findtext(".//{urn:q}city")) == (root, "Köln & Bonn")


def test_the_injector_gets(timeline, folder, web):
    folder.write("t.xml", injector(to=f"{web.url}/weather?days=1", format="get"))
    folder.serve(timeline)
    assert [(it.method, it.path) for it in web.requests] == [("GET", "/weather?days=1&city=K%C3%B6ln%20%26%20Bonn")]


@pytest.mark.parametrize(
    "target", [{"injectTo": "Sequence", "sequenceName": "P"}, {"injectTo": "proxy", "proxyName": "P"}]
)
def test_the_injector_starts_a_process(timeline, folder, target):
    folder.write("t.xml", injector('<property name="message"><a xmlns="">{{ 1 }}</a></property>', to="urn:x", **target))
    folder.write("p.yaml", "processes:\n  P:\n    inputs: {message: string}\n    empty:\n    output: '{{ message }}'")
    assert folder.tell(folder.serve(timeline).warnings) == ["t.xml:1: schedules.T: the process P has no input for: to"]
    assert timeline.history("T")[0].output == '<a xmlns="">{{ 1 }}</a>'


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (injector("", to="http://127.0.0.1:1"), "it has no message"),
        (injector(to="jms:/queue"), "only http and https addresses can be reached"),
        (injector(injectTo="proxy"), "injectTo proxy needs the property proxyName"),
    ],
)
def test_an_injector_that_lacks_something_says_so_at_each_run(timeline, folder, content, reason):
    folder.write("t.xml", content)
    assert reason in folder.serve(timeline).warnings[0].message
    assert reason in timeline.history("T")[0].reason


def test_the_injector_starts_a_process_that_receives(timeline, folder):
    folder.write("t.xml", injector('<property name="message"><a xmlns=""/></property>', soapAction="urn:a"))
    folder.write(
        "p.yaml", "processes:\n  main:\n    sequence: [{receive: go, start: true, output: m}]\n    output: '{{ m }}'"
    )
    assert folder.serve(timeline).warnings == []
    assert timeline.history("T")[0].output == {"message": '<a xmlns=""/>', "soapAction": "urn:a"}


@pytest.mark.parametrize(("element", "reason"), [("city", None), ("town", "expected the element {urn:q}city")])
def test_the_injector_starts_a_bpel_process(timeline, folder, element, reason):
    folder.write("weather.wsdl", WSDL)
    folder.write("weather.bpel", BPEL)
    message = f'<property name="message"><{element} xmlns="urn:q">Bonn</{element}></property>'
    folder.write("t.xml", injector(message, injectTo="proxy", proxyName="Weather"))
    assert folder.serve(timeline).errors == []
    [run] = timeline.history("T")
    if reason:
        assert reason in run.reason
    else:
        [instance] = timeline.engine.instances(status="completed", process="Weather").items
        assert (run.outcome, "Bonn" in str(timeline.engine.instance(instance.id).variables)) == ("completed", True)
        assert timeline.engine.definitions.get("process", "Weather").text.startswith("<process")


def test_entities_are_not_resolved(folder):
    secret = folder.write("secret.txt", "secret")
    doctype = f'<!DOCTYPE task [<!ENTITY x SYSTEM "file://{secret}">]>'
    folder.write("t.xml", doctype + task("<description>&x;</description>"))
    assert folder.errors() == ["t.xml: XML entities are not resolved; write their text in place"]


def test_the_outside_task_files_are_taken():
    files = sorted((outside_suite("wso2") / "tasks").glob("*.xml"))
    reports = {file.name: loading.check([file], 0) for file in files}
    assert [name for name, report in reports.items() if report.errors or not report.definitions] == ["taskNoName.xml"]
