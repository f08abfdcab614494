"""`partners` and `classes`: activities that stand for adapters, human tasks and Java."""

import json
import sqlite3
from ast import literal_eval
from contextlib import closing

import pytest

from kickoff.activities.soap.envelope import write_envelope
from kickoff.languages.bpel.partners import human_tasks
from kickoff.model.errors import Fault, InvalidInput
from tests.support.bpel import BUY, INVOKE, REPLY, copy, write_process

ANSWER = "task: 'tests.support.partners:answer'"
ORDER = {"id": 7, "rush": True, "note": "${env:HOME}", "line": [{"item": "tea", "count": 2}]}


def deploy(shop, body, yaml="", is_adapter=True, **options):
    write_process(shop.folder, body, **options)
    if is_adapter:
        wsdl = shop.folder / "shop.wsdl"
        wsdl.write_text(wsdl.read_text().replace("http://schemas.xmlsoap.org/wsdl/soap/", "urn:file-adapter"))
    (shop.folder / "partners.yaml").write_text(yaml)
    return shop.engine.definitions.deploy(shop.folder)


def bound(shop, activity, body=BUY + INVOKE + REPLY, more="", order=ORDER, **options):
    report = deploy(shop, body, f"partners:\n  P.supplier: {{{activity}}}\n{more}", **options)
    assert not report.errors + report.warnings
    return shop.buy(order)


def test_a_process_that_lacks_a_counterpart_loads_but_does_not_start(shop):
    [warning] = deploy(shop, BUY + INVOKE + REPLY).warnings
    advice = 'such as an adapter; in a YAML file, write partners: {P.supplier: {task: "module:function"}}'
    assert (warning.line, warning.message.endswith(advice)) == (3, True)
    for start in (shop.buy, lambda: shop.engine.start("P", {"id": 7})):
        with pytest.raises(InvalidInput, match="P cannot start, since supplier is bound to something other"):
            start()
    assert shop.engine.instances().items == []


def test_a_task_gets_the_messages_fields_and_gives_the_replys(shop):
    answer = bound(shop, "task: 'tests.support.partners:echo', input: {shelf: 3}")
    assert literal_eval(answer.removeprefix("answer(seen(").removesuffix("))")) == {**ORDER, "shelf": 3}


def test_templates_choose_the_input_and_the_reply(shop):
    activity = ANSWER + ", input: {answer: '{{ message.line[0].count }}'}, reply: {total: '{{ result * 2 }}'}"
    assert bound(shop, activity) == "answer(total(4))"


def test_a_url_is_sent_json(shop, web):
    web.respond = lambda _: (200, {"Content-Type": "application/json"}, b'{"left": [1, 2]}')
    assert bound(shop, f"url: '{web.url}'") == "answer(left(1) left(2))"
    assert [json.loads(each.body) for each in web.requests] == [ORDER]


def test_a_url_alone_is_a_soap_partners_new_address(shop, web):
    web.respond = lambda _: (200, {}, write_envelope(['<answer xmlns="urn:shop">yes</answer>']).encode())
    assert bound(shop, f"url: '{web.url}/services/P'", is_adapter=False) == "answer(yes)"


def test_a_data_service_gives_its_row(shop, tmp_path_factory):
    file = tmp_path_factory.mktemp("data") / "stock.db"
    with closing(sqlite3.connect(file)) as stock:
        stock.executescript("create table stock (id, name); insert into stock values (7, 'tea'), (8, 'a'), (8, 'b')")
    service = f"dataServices:\n  Stock:\n    url: sqlite:///{file}\n    operations:\n"
    service += "      find: select name from stock where id = :id"
    activity = "operation: Stock.find, input: {id: '{{ message.id }}'}"
    assert bound(shop, activity, more=service) == "answer(name(tea))"
    with pytest.raises(Fault, match="the query gave 2 rows, and the reply has room for one"):
        shop.buy({"id": 8})


def test_a_process_is_sent_the_message_if_it_takes_it_and_else_is_started(shop):
    write_process(shop.folder, BUY + copy("$in.body/s:id + 1") + REPLY, name="Next")
    assert bound(shop, "process: Next") == "answer(8)"
    double = "processes:\n  Double: {inputs: {id: integer, line: list}, sequence: [empty], output: '{{ id * 2 }}'}"
    assert bound(shop, "process: Double", more=double, order={"id": 7}) == "answer(14)"


@pytest.mark.parametrize(("fault", "caught"), [("soldOut", "no tea"), ("other", "remote")])
def test_a_fault_is_the_operations_own_by_its_name(shop, fault, caught):
    catches = (
        f'<catch faultName="s:soldOut" faultVariable="why" faultMessageType="s:Excuse">{copy("$why.body")}</catch>'
    )
    catches += f"""<catch faultName="bpelx:remoteFault">{copy("'remote'")}</catch>"""
    body = BUY + INVOKE.replace("/>", f">{catches}</invoke>") + REPLY
    assert bound(shop, f"{ANSWER}, input: {{fault: {fault}}}", body, oracle=True) == f"answer({caught})"


def test_the_result_of_a_one_way_call_is_its_callback(shop):
    ask = copy("7", "$notice.body/s:id") + '<invoke partnerLink="supplier" operation="tell" inputVariable="notice"/>'
    body = BUY + ask + '<receive partnerLink="supplier" operation="done" variable="out"/>' + REPLY
    assert bound(shop, f"{ANSWER}, input: {{answer: shipped}}", body, oracle=True) == "answer(shipped)"


@pytest.mark.parametrize("by_id", [False, True])
def test_a_human_task_ends_with_its_counterparts_outcome(shop, by_id):
    use = '<correlations><correlation set="task" {}/></correlations>' if by_id else ""
    prefixes = f'xmlns:h="{human_tasks.SERVICE}" xmlns:t="http://xmlns.oracle.com/bpel/workflow/task"'
    scope = f"""<scope {prefixes}>
      <partnerLinks><partnerLink name="Boss.TaskService" partnerLinkType="h:TaskService"
        partnerRole="TaskService" myRole="TaskServiceCallbackListener"/></partnerLinks>
      <variables>
        <variable name="ask" messageType="h:initiateTaskMessage"/><variable name="done" messageType="h:taskMessage"/>
        <variable name="made" messageType="h:initiateTaskResponseMessage"/>
      </variables>
      <correlationSets><correlationSet name="task" properties="h:taskId"/></correlationSets>
      <sequence>{copy("'Tea?'", "$ask.payload/t:task/t:title")}
        <invoke partnerLink="Boss.TaskService" operation="initiateTask" inputVariable="ask" outputVariable="made">
          {use.format('initiate="yes" pattern="response"')}</invoke>
        <receive partnerLink="Boss.TaskService" operation="onTaskCompleted" variable="done">{use.format("")}</receive>
        {copy("concat($done.payload/t:title, $done.payload//t:state, $done.payload//t:outcome)")}
      </sequence></scope>"""
    [warning] = deploy(shop, BUY + scope + REPLY, oracle=True).warnings
    assert "Boss.TaskService is a human task" in warning.message
    boss = f"partners:\n  P.Boss.TaskService: {{{ANSWER}, input: {{answer: 'no {{{{ message.title }}}}'}}}}"
    deploy(shop, BUY + scope + REPLY, boss, oracle=True)
    assert shop.buy() == "answer(Tea?COMPLETEDno Tea?)"


def test_java_is_named_under_classes(shop):
    code = '<bpelx:exec import="java.util.*"/><bpelx:exec name="Count">getVariableData("size"); count();</bpelx:exec>'
    variables = '<variable name="size" type="xs:int"><from>3</from></variable><variable name="seen" type="xs:string"/>'
    options = {"body": BUY + code + copy("$seen") + REPLY, "variables": variables, "oracle": True}
    [warning] = deploy(shop, **options).warnings
    assert warning.message.endswith('write classes: {P.Count: "module:function"}')
    deploy(shop, yaml="classes: {P.Count: 'tests.support.partners:echo'}", **options)
    assert shop.buy() == "answer({'size': 3})"


@pytest.mark.parametrize(
    ("yaml", "told"),
    [
        ("partners:\n  P.suplier: {url: 'http://127.0.0.1:1'}", "did you mean 'P.supplier'?"),
        ("partners:\n  P.supplier: {tsak: 'a:b'}", "unknown field"),
        ("partners:\n  P.supplier: a:b", "expected an activity"),
        ("locations:\n  'oramds:/': nowhere", "there is no file or folder 'nowhere'"),
    ],
)
def test_a_mistake_in_the_yaml_file_is_placed(shop, yaml, told):
    report = deploy(shop, BUY + INVOKE + REPLY, yaml)
    [problem] = [each for each in report.errors + report.warnings if each.file.endswith(".yaml")]
    assert (problem.line, told in problem.message) == (2, True)


def test_a_process_keeps_its_partners_while_their_file_is_broken(shop):
    assert bound(shop, f"{ANSWER}, input: {{answer: 1}}") == "answer(1)"
    report = deploy(shop, BUY + INVOKE + REPLY, "partners:\n  P.supplier: {")
    assert any("which may bind its partners" in each.message for each in report.errors)
    assert shop.buy() == "answer(1)"


def test_partners_that_are_deployed_without_their_process_are_not_taken_in_silence(shop):
    (shop.folder / "partners.yaml").write_text(f"partners:\n  P.supplier: {{{ANSWER}}}")
    [warning] = shop.engine.definitions.deploy(shop.folder).warnings
    assert "no process that is deployed with this file" in warning.message
