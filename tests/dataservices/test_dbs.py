"""`.dbs` files: our own, and the outside suite's on tables of ours."""

import json

import pytest
from lxml import etree

from kickoff.dataservices.dbs.reader import read_dbs
from kickoff.management.data_services import OperationFailed
from kickoff.model.errors import InvalidInput
from tests.support.databases import sql
from tests.support.needs import outside_suite

AWKWARD = """<data name="S" enableBoxcarring="true">
  <config id="default"><property name="url">jdbc:sqlite::memory:</property></config>
  <config id="other"><property name="url">jdbc:oracle:thin:me/hunter2@db</property></config>
  <query id="pasted"><sql>select :what</sql><param name="what" sqlType="QUERY_STRING"/></query>
  <query id="q"><sql>select ? as a, ? as b, ? as c</sql>
    <param name="b" sqlType="STRING" ordinal="2" defaultValue="#{NULL}"/>
    <param name="a" sqlType="BOOLEAN" ordinal="1"/><param name="c" sqlType="DATE" defaultValue="2027-01-04Z"/>
    <result element="R" rdfBaseURI="urn:a"><element name="a" column="A" xsdType="xs:boolean"/>
      <element name="group"><element name="b" column="2"/><element name="c" column="c"/></element>
      <element name="k" value="fixed"/><element name="gone" column="nope" optional="true"/>
      <element name="secret" column="a" requiredRoles="admin"/></result></query>
  <operation name="get"><call-query href="q"><with-param name="a" query-param="flag"/></call-query></operation>
  <operation name="paste"><call-query href="pasted"/></operation>
  <operation name="lost"><call-query href="nowhere"/></operation>
</data>"""
SCHEMA = (
    "create table Customers (customerNumber int, customerName text, contactLastName text, contactFirstName text,"
    " phone text, city text, state text, country text, creditLimit int)",
    "insert into Customers values (103, 'Acme', 'Ash', 'Al', '1', 'Boston', 'MA', 'USA', 500),"
    " (104, 'Bolt', 'Birch', 'Al', '2', 'Reno', 'NV', 'USA', 100)",
    "create table Payments as select 104 customerNumber, 'C1' checkNumber, date '2027-01-04' paymentDate, 9.50 amount",
    "create table Offices as select '1' officeCode, '' addressLine1, '' addressLine2, 'Reno' city, '' state,"
    " 'USA' country, '3' phone",
    "create table Employees (employeeNumber int, lastName text, firstName text, email text, salary double,"
    " jobTitle text, officeCode varchar(5) default '1')",
    "create table students (id int auto_increment primary key, name text, school text, grade int)",
    "create procedure getCustomerFullWithNumber(inout n int, out name text) begin"
    " select customerName into name from Customers where customerNumber = n;"
    " select contactLastName, phone, city from Customers where customerNumber = n; end",
    "create procedure get103CustomerLim(out n int, out name text) select 103, 'Acme' into n, name",
    "create procedure getPaymentInfo() select * from Payments",
    "create procedure getCustomerInfoWithId(n int) select * from Customers where customerNumber = n",
)
BOLT = {"customerNumber": 104, "customerName": "Bolt", "contactLastName": "Birch", "phone": "2", "city": "Reno"}


def test_what_cannot_be_honoured_is_named_with_its_line(deploy, tmp_path):
    services = deploy(text=AWKWARD, name="S.dbs")
    reading = read_dbs(tmp_path / "S.dbs")
    words = {1: "enableBoxcarring", 3: "jdbc:oracle", 4: "paste", 8: "rdfBaseURI", 11: "secret", 14: "nowhere"}
    assert [(each.line, words[each.line] in each.cause) for each in reading.warnings] == [(n, True) for n in words]
    assert "hunter2" not in str(reading)
    expected = {"a": True, "group": {"b": None, "c": "2027-01-04"}, "k": "fixed"}
    assert services.call("S.get", {"flag": "true"}) == {"R": expected}
    with pytest.raises(InvalidInput, match="no such parameter"):
        services.call("S.get", {"flag": "true", "b": "not for callers"})
    with pytest.raises(OperationFailed, match="only binds values"):
        services.call("S.paste", {"what": "1"})


def test_the_outside_suites_services_run(deploy, mariadb, timeline):
    files = sorted((outside_suite("wso2") / "dbs").glob("*.dbs"))
    for statement in SCHEMA:
        sql(mariadb, statement)
    documents = [read_dbs(file).documents[0] for file in files]
    sources = {f"{document.name}.{id}": mariadb for document in documents for id in document.body["sources"]}
    services = deploy(text=json.dumps({"dataSources": sources}))
    timeline.engine.definitions.deploy(files)

    wanted = {"country": "USA", "state": ["MA", "NV"], "creditLimit": "50", "city": "Reno", "contactFirstName": "Al"}
    assert services.call("MySQLBasicService.basic_array_type_op", wanted) == {"Customers": {"Customer": [BOLT]}}

    procedures = "MySQLAdvancedStoredProcService.stored_procedure_with"
    assert services.call(f"{procedures}_out_params_op")["Customers"]["Customer"] == [
        {"customerNumber": 103, "customerName": "Acme"}
    ]
    found = services.call(f"{procedures}_inout_params_result_set_op", {"customerNumber": "104"})
    assert found == {"Customers": {"Customer": [BOLT]}}

    payment = {"@customerNumber": 104, "@paymentDate": "2027-01-04", "@amount": 9.5, "checkNumber": "C1"}
    for operation in ("payment_info_op", "stored_procedure_nested_op3"):
        found = services.call(f"MySQLNestedQueryStoredProcService.{operation}")
        assert found == {"Payments": {"Payment": [{**payment, "Customers": {"Customer": [BOLT]}}]}}

    employee = {"employeeNumber": 7, "lastName": "Cedar", "firstName": "Cy", "email": "cy@example.com"}
    with pytest.raises(InvalidInput, match="email"):
        services.call("RDBMSSample.addEmployee", {**employee, "email": "none"})
    services.call("RDBMSSample.addEmployee", employee)
    services.call("RDBMSSample.incrementEmployeeSalary", {"employeeNumber": "7", "increment": "0.5"})
    found = services.call_resource("JSONSample", "GET", "employee/7")
    assert found == {"employees": {"employee": [{"lastName": "Cedar", "firstName": "Cy", "salary": 1500.5}]}}
    (office,) = services.call_resource("JSONSample", "GET", "offices")["Offices"]["Office"]
    assert (office["officeCode"], office["Employees"]["Employee"][0]["employeeNumber"]) == (1, 7)

    services.call_resource("RESTDataService", "POST", "student", {"name": "Di", "school": "Elm", "grade": 4})
    found = services.call_resource("RESTDataService", "GET", "student")
    assert found == {"students": {"student": [{"name": "Di", "school": "Elm", "grade": "4"}]}}


def test_a_negative_query_timeout_is_none(deploy):
    text = """<data name="S">
      <config><property name="url">jdbc:sqlite::memory:</property><property name="queryTimeout">-1</property></config>
      <query id="q">
        <sql>with recursive n (i) as (select 1 union all select i + 1 from n limit 99999) select max(i) m from n</sql>
      </query>
      <operation name="q"><call-query href="q"/></operation>
    </data>"""
    assert deploy(text=text, name="S.dbs").call("S.q") == {"rows": [{"m": 99999}]}


def service(url, *queries):
    """A `.dbs` file's text, with an operation for each query that passes on all of its parameters."""
    operations = ""
    for query in map(etree.fromstring, queries):
        passed = "".join(f'<with-param name="{name}" query-param="{name}"/>' for name in query.xpath("param/@name"))
        call = f'<call-query href="{query.get("id")}">{passed}</call-query>'
        operations += f'<operation name="{query.get("id")}">{call}</operation>'
    config = f'<config><property name="url">{url}</property></config>'
    return {"text": f'<data name="S">{config}{"".join(queries)}{operations}</data>', "name": "S.dbs"}


def optional(sql):
    return f"""<query id="q"><sql>{sql}</sql><param name="a" sqlType="STRING" optional="true"/>
      <param name="b" sqlType="STRING" optional="true"/><param name="id" sqlType="INTEGER" optional="true"/></query>"""


@pytest.mark.parametrize(
    "update",
    [
        "update t set a = ?, b = ?, n = n + 1 where id = ?",
        "UPDATE t SET n = n + (select 1 from (select 1, 2) x where true), -- a, b\n b=lower(:b),a=:a\nWHERE id=:id",
    ],
)
def test_an_update_leaves_alone_the_column_of_a_parameter_that_is_left_out(deploy, target, update):
    sql(target, "create table t (id int, a text, b text, n int)")
    sql(target, "insert into t values (1, 'a', 'b', 0), (2, 'a', 'b', 0)")
    services = deploy(**service(target, optional(update)))
    services.call("S.q", [{"id": 1, "a": "new"}, {"id": 2, "b": None}, {"id": 2}])
    assert sql(target, "select * from t order by id") == [(1, "new", "b", 1), (2, "a", None, 2)]


@pytest.mark.parametrize(
    ("statement", "given", "refusal"),
    [
        ("update t set a = :a, b = :b where id = :id", {"id": 1}, "give at least one of a, b"),
        ("update t set a = :a where id = :id or :id is null", {"a": "x"}, "id: is required here"),
        ("update t set a = :a || :b", {"a": "x"}, "b: is required here"),
        ("insert into t values (1, :a, :b) on conflict do update set b = excluded.b", {"a": "x"}, "b: is required"),
    ],
)
def test_what_is_left_out_overwrites_nothing(deploy, scratch, statement, given, refusal):
    sql(url := scratch("sqlite"), "create table t (id int primary key, a text, b text)")
    sql(url, "insert into t values (1, 'a', 'b')")
    with pytest.raises(InvalidInput, match=refusal):
        deploy(**service(url, optional(statement))).call("S.q", given)
    assert sql(url, "select * from t") == [(1, "a", "b")]


def test_defaults_are_read_as_wso2_reads_them(deploy):
    query = """<query id="q"><sql>select :empty e, :forced f, :absent a, 'y,z' in (:list) l</sql>
      <param name="empty" sqlType="STRING" defaultValue=""/><param name="absent" sqlType="STRING" optional="true"/>
      <param name="forced" sqlType="INTEGER" defaultValue="5" forceDefault="true"/>
      <param name="list" sqlType="STRING" paramType="ARRAY" defaultValue="x,y\\,z"/></query>"""
    services = deploy(**service("sqlite://", query))
    assert services.call("S.q")["rows"] == [{"e": "", "f": 5, "a": None, "l": 1}]
    assert services.call("S.q", {"empty": None, "forced": None})["rows"] == [{"e": None, "f": 5, "a": None, "l": 1}]
    assert services.call("S.q", {"forced": 6})["rows"][0]["f"] == 6


def test_in_a_json_template_the_nested_querys_parameter_stands_left_of_the_arrow(deploy):
    outer = """<query id="outer"><sql>select 1 a, 2 b</sql>
      <result outputType="json">{"R": {"row": [{"@inner": "$a->b, $b->a"}]}}</result></query>"""
    inner = """<query id="inner"><sql>select :a a, :b b</sql><param name="a"/><param name="b"/>
      <result outputType="json">{"got": {"a": "$a", "b": "$b", "c": "$c(optional:true)"}}</result></query>"""
    result = deploy(**service("sqlite://", outer, inner)).call("S.outer")
    assert result == {"R": {"row": [{"got": {"a": "2", "b": "1"}}]}}


@pytest.mark.parametrize("attribute", ['xsltPath="hide-salaries.xsl"', 'outputType="rdf"'])
def test_a_result_that_would_not_be_transformed_is_refused(deploy, attribute):
    query = f'<query id="q"><sql>select 1</sql><result element="R" {attribute}/></query>'
    with pytest.raises(OperationFailed, match=attribute.partition("=")[0]):
        deploy(**service("sqlite://", query)).call("S.q")


def test_two_elements_of_one_name_are_both_given(deploy):
    query = """<query id="q"><sql>select 1 a, 2 b</sql>
      <result element="R"><element name="n" column="a"/><element name="n" column="b"/></result></query>"""
    assert deploy(**service("sqlite://", query)).call("S.q") == {"R": {"n": 1, "n_2": 2}}


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
def test_every_generated_key_is_given(deploy, target):
    sql(target, "create table t (n int, id serial primary key)")
    query = """<query id="q" returnGeneratedKeys="true" keyColumns="id"><sql>insert into t (n) values (7), (8)</sql>
      <result element="Keys" rowName="Key" useColumnNumbers="true"><element name="id" column="1"/></result></query>"""
    assert deploy(**service(target, query)).call("S.q") == {"Keys": {"Key": [{"id": 1}, {"id": 2}]}}
