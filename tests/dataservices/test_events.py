"""The Employees tutorial, event triggers and mail."""

import asyncio
import json
from urllib.parse import quote

import pytest
from aiosmtpd.smtp import AuthResult
from lxml import etree

from kickoff.management.data_services import OperationFailed
from tests.support.databases import sql
from tests.support.history import story
from tests.support.mail import Mailbox
from tests.support.tasks import TASK
from tests.support.tls import certify
from tests.support.web import eventually

TUTORIAL = """
dataServices:
  EmployeeDataService:
    url: ${env:EMPLOYEES_URL}
    operations:
      UpdateEmployeeOp: update Employees set Email = 'no-reply@example.com' where Email is NULL;
      incrementEmployeeSalary: update Employees set Salary = Salary + :increment where EmployeeNumber = :employeeNumber
      getProductQuantity:
        sql: select name, quantity from Products
        events:
          - when: "{{ rows | selectattr('quantity', 'lt', 10) | list }}"
            to: [mailto:stock@example.com]
schedules:
  UpdateEmailTask: {operation: EmployeeDataService.UpdateEmployeeOp, repeatCount: 1, interval: 300ms}
  Raise: {task: "raising:SampleDataTask"}
  Stock: {operation: EmployeeDataService.getProductQuantity, interval: PT1H}
"""
TASK_CLASS = """
class SampleDataTask:
    def execute(self, context):
        parameters = {"increment": "1000", "employeeNumber": "102"}
        context.invoke_operation("EmployeeDataService", "incrementEmployeeSalary", parameters)
"""
TRIGGERS = """<data name="S" serviceNamespace="urn:shop">
  <config><property name="url">jdbc:sqlite::memory:</property></config>
  <query id="echo" input-event-trigger="few" output-event-trigger="out">
    <sql>select :n as n, :note as note</sql>
    <param name="n" sqlType="INTEGER"/> <param name="note" sqlType="STRING"/>
    <result element="Items" rowName="Item"><attribute name="n" column="n"/><element name="note" column="note"/></result>
  </query>
  <event-trigger id="few"><expression>/echo/n &lt; 10</expression>
    <subscriptions><subscription>{url}/input</subscription></subscriptions></event-trigger>
  <event-trigger id="out"><expression>{expression}</expression>
    <subscriptions><subscription>{url}/output</subscription></subscriptions></event-trigger>
  <operation name="echo"><call-query href="echo"/></operation>
</data>"""


def test_the_employees_tutorial(deploy, mariadb, timeline, smtp, monkeypatch, tmp_path):
    mailbox = smtp()
    sql(mariadb, "create table Employees (EmployeeNumber int, Email varchar(255), Salary varchar(255))")
    sql(mariadb, "insert into Employees values (100, null, '10000'), (101, 'a@b.c', '10000'), (102, null, '10000')")
    sql(mariadb, "create table Products as select 'bolt' as name, 10 as quantity")
    monkeypatch.setenv("EMPLOYEES_URL", f"jdbc:{mariadb}")
    (tmp_path / "raising.py").write_text(TASK_CLASS)
    monkeypatch.syspath_prepend(tmp_path)
    deploy(text=TUTORIAL)
    timeline.advance("PT1M")
    assert story(timeline.engine, "UpdateEmailTask") == ["08:55:00 completed"] * 2
    filled = "no-reply@example.com"
    assert sql(mariadb, "select Email, Salary from Employees") == [
        (filled, "10000"),
        ("a@b.c", "10000"),
        (filled, "11000"),
    ]
    assert mailbox == []
    sql(mariadb, "update Products set quantity = 9")
    timeline.advance("PT1H")
    (mail,) = mailbox
    assert (mail.recipients, mail["Subject"]) == (["stock@example.com"], "EmployeeDataService: getProductQuantity")
    assert json.loads(mail.get_content())["result"] == {"rows": [{"name": "bolt", "quantity": 9}]}


@pytest.mark.parametrize("expression", ["/Items/Item/@n = 50", "//*[namespace-uri() = 'urn:shop']/@n = 50"])
def test_xpath_triggers(deploy, timeline, web, expression):
    services = deploy(text=TRIGGERS.format(url=web.url, expression=expression), name="S.dbs")
    note = "<b> ${env:HOME} {{ 1 }}"
    for n in (9, 10, 50):
        services.call("S.echo", {"n": n, "note": note})
    timeline.settle()
    sent = {request.path: etree.fromstring(request.body) for request in web.requests}
    assert len(web.requests) == 2
    assert sent["/input"].findtext("content/echo/n") == "9"
    assert sent["/output"].findtext("content/{urn:shop}Items/{*}Item/{*}note") == note


def test_a_message_outlasts_a_failing_recipient_and_a_restart(deploy, timeline, web):
    web.respond = lambda request: (503 if len(web.requests) == 1 else 200, {}, b"")
    services = deploy(
        "sqlite://", get={"sql": "select :n", "events": {"on": "input", "when": "{{ n > 1 }}", "to": web.url}}
    )
    services.call("S.get", {"n": 2})
    timeline.settle()
    timeline.outage(until="2027-01-04T10:00:00Z")
    timeline.advance("P1D")
    first, second = web.requests
    assert first.headers["Idempotency-Key"] == second.headers["Idempotency-Key"]
    assert json.loads(second.body)["input"] == {"n": 2}


def test_a_message_holds_the_true_values_whole_and_no_secret_default(deploy, timeline, web, monkeypatch):
    monkeypatch.setenv("ONE", "1")
    get = {
        "sql": "select :order as id, printf('%.*c', :length, 'x') as text where :key = '1'",
        "parameters": {"key": {"default": "${env:ONE}"}},
        "events": {"when": "{{ order == 'order-1017' }}", "to": web.url},
    }
    services = deploy("sqlite://", get=get)
    services.call("S.get", {"order": "order-1017", "length": 300_000})
    timeline.settle()
    message = json.loads(web.requests[0].body)
    assert message["input"] == {"order": "order-1017", "length": 300_000}
    assert message["result"] == {"rows": [{"id": "order-1017", "text": "x" * 300_000}]}
    with pytest.raises(OperationFailed, match="the message of the event get takes 5,000"):
        services.call("S.get", {"order": "order-1017", "length": 5_000_000})


def send(timeline, **mail):
    timeline.engine.schedule("mail", mail={"to": "ops@example.com", **mail})
    timeline.settle()
    return timeline.engine.history("mail").items[0]


def test_text_stays_text_in_a_mail(timeline, smtp):
    mailbox = smtp()
    send(timeline, subject="Grüße\r\nBcc: x@example.com =?utf-8?q?=0ACc:_y?=", body=".\nGrüße")
    (mail,) = mailbox
    assert (mail.recipients, mail["Bcc"], mail["Cc"]) == (["ops@example.com"], None, None)
    assert mail["Subject"].startswith("Grüße Bcc: x@example.com")
    assert mail.get_content().splitlines() == [".", "Grüße"]


def test_mail_with_no_server_named(timeline, monkeypatch):
    monkeypatch.delenv("KICKOFF_SMTP_URL", raising=False)
    assert "KICKOFF_SMTP_URL is not set" in send(timeline).reason


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context, with a certificate that this process trusts."""
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
    return certify(tmp_path / "server.pem")


@pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")
@pytest.mark.parametrize(("scheme", "password"), [("smtp", "p@ss"), ("smtps", "p@ss"), ("smtp", "grüß€")])
def test_mail_logs_in_over_tls(timeline, smtp, tls, scheme, password):
    options = {"tls_context": tls} if scheme == "smtp" else {"ssl_context": tls, "auth_require_tls": False}
    mailbox = smtp(
        f"{scheme}://me%40example.com:{quote(password)}@127.0.0.1:{{}}",
        auth_required=True,
        authenticator=lambda *given: AuthResult(success=given[-1].password == password.encode(), handled=False),
        **options,
    )
    assert send(timeline).reason is None
    assert mailbox[0]["From"] == "me@example.com"


def test_a_server_that_is_slow_to_accept_a_mail_is_waited_for(timeline, smtp, monkeypatch):
    keep = Mailbox.handle_DATA

    async def keep_slowly(*given):
        return await asyncio.sleep(1.5, await keep(*given))  # a socket's timeout knows only real time

    monkeypatch.setattr(Mailbox, "handle_DATA", keep_slowly)
    monkeypatch.setattr("kickoff.activities.mail.TIMEOUT_SECONDS", 1)
    mailbox = smtp()
    assert (send(timeline).reason, len(mailbox)) == (None, 1)


def test_the_timeout_hangs_up_on_a_server_that_never_accepts(timeline, smtp, monkeypatch):
    seen = []

    async def never(*given):
        seen.append("mail")
        try:
            await asyncio.Future()
        finally:
            seen.append("hung up")

    monkeypatch.setattr(Mailbox, "handle_DATA", never)
    smtp()
    timeline.engine.schedule("mail", mail={"to": "ops@example.com"})
    timeline.settle(until=lambda: seen)
    timeline.clock.advance("PT5M")
    timeline.settle()
    assert timeline.engine.history("mail").items[0].reason.startswith("timeout")
    eventually(lambda: "hung up" in seen)


def test_recipients_as_people_write_them(timeline, smtp, monkeypatch):
    mailbox = smtp()
    monkeypatch.setenv("TEAM", "c@example.com, d@example.com")
    send(timeline, to='"Ops, Berlin" <a@example.com>; b@example.com, ${env:TEAM}')
    assert mailbox[0].recipients == [f"{name}@example.com" for name in "abcd"]


@pytest.mark.parametrize("statement", ["create table t (n integer)", "select 1"])
def test_a_retried_task_sends_its_messages_once(deploy, timeline, calls, web, smtp, tmp_path, statement):
    (tmp_path / "data.db").touch()
    mailbox, events = smtp(), {"when": True, "to": [web.url, "ops@example.com"]}
    deploy(f"sqlite:///{tmp_path}/data.db", make={"sql": statement, "events": events})

    def write_and_fail(context):
        context.invoke_operation("S", "make")
        raise ValueError

    calls.on("job", write_and_fail)
    timeline.engine.schedule("job", task=TASK, retries=1)
    timeline.advance("PT1M")
    assert len(calls.contexts) == 2
    assert (len(web.requests), len(mailbox)) == (1, 1)
