"""Operations from YAML, called by hand."""

import json

import pytest
from click.testing import CliRunner

from kickoff.cli import main
from kickoff.dataservices.running import session
from kickoff.management.data_services import OperationFailed
from kickoff.model.errors import InvalidInput, NotFound
from tests.support.databases import sql

SLOW = {
    "mysql": "select sleep(60)",
    "postgres": "select pg_sleep(60)",
    "sqlite": "with recursive n (i) as (select 1 union all select i + 1 from n) select max(i) from n",
}
THOUSAND = "with recursive n (i) as (select 1 union all select i + 1 from n where i < 1000)"


@pytest.fixture
def parts(target):
    sql(target, "create table parts (id integer primary key, name varchar(80), price decimal(8, 2), made date)")
    sql(target, "insert into parts values (1, 'bolt', 0.25, '2027-01-04'), (2, 'nut', 3, null)")
    return target


def ids(result):
    return [row["id"] for row in result["rows"]]


def test_values_are_bound_and_quoted_text_is_left_alone(deploy, parts):
    services = deploy(
        parts,
        add="insert into parts (id, name) values (:id, :name); -- isn't :this or ?\n",
        get="select name, ':id ? 5%; it''s' as t /* :no ? */ from parts where id = :id and name like '%'",
        all="select * from parts where id < 3 order by id limit :most",
    )
    name = "x'); drop table parts; -- \\' %s :id ${env:HOME} \N{SNOWMAN}"
    assert services.call("S.add", {"id": 7, "name": name})["updated"] == 1
    assert services.call("S.get", {"ID": "7"}) == {"rows": [{"name": name, "t": ":id ? 5%; it's"}]}
    assert services.call("S.get", {"id": 8}) == {"rows": []}
    assert services.call("S.all", {"most": "1"})["rows"] == [
        {"id": 1, "name": "bolt", "price": 0.25, "made": "2027-01-04"}
    ]


def test_postgres_casts_dollar_quotes_and_question_marks(deploy, scratch):
    services = deploy(
        scratch("postgres"), get="""select :n::int + 1 as n, $a$ :x; $a$ as d, '{"k":1}'::jsonb ?? 'k' as k"""
    )
    assert services.call("S.get", {"n": "4"})["rows"] == [{"n": 5, "d": " :x; ", "k": True}]


def test_postgres_comments_nest(deploy, scratch):
    services = deploy(scratch("postgres"), get="select /* a /* b */ isn't :this; ? */ :n::int /**/ as n")
    assert services.call("S.get", {"n": 4})["rows"] == [{"n": 4}]


AWKWARD = {
    "postgres": {
        "'infinity'::timestamp": "infinity",
        "array['-infinity', '2027-01-04']::date[]": ["-infinity", "2027-01-04"],
        "'0044-03-15 BC'::date": "0044-03-15 BC",
        "'24:00'::time": "24:00:00",
        "'2027-01-04 09:00'::timestamp": "2027-01-04T09:00:00",
        "interval '1 month 2 hours'": "1 mon 02:00:00",
        "daterange('2027-01-04', null)": "[2027-01-04,)",
        "array['NaN', '-infinity', null, 1.5]::float8[]": ["NaN", "-Infinity", None, 1.5],
        "'NaN'::numeric": "NaN",
        f"'[1, 1.5, {10**30 + 1}, 1e999999999]'::json": [1, 1.5, str(10**30 + 1), "1E+999999999"],
    },
    "mysql": {"cast('0000-00-00' as date)": "0000-00-00", "cast('-838:59:59' as time)": "-838:59:59"},
    "sqlite": {"9e999": "Infinity", "null": None},
}


def test_values_that_python_or_json_lack(deploy, backend, target):
    services = deploy(target, get=f"select {', '.join(AWKWARD[backend])}")
    (row,) = services.call("S.get")["rows"]
    assert [*row.values()] == [*AWKWARD[backend].values()]


@pytest.mark.parametrize(("given", "hour"), [("2027-01-04T09:00:00+02:00", 10), ("2027-01-04T09:00:00", 9)])
def test_mysql_moves_an_offset_to_the_zone_of_the_session(deploy, mariadb, given, hour):
    get = {"sql": "set time_zone = '+03:00'; select hour(:at) as h", "parameters": {"at": "timestamp"}}
    assert deploy(mariadb, get=get).call("S.get", {"at": given})["rows"] == [{"h": hour}]


def test_bounds_are_exact_however_large(deploy):
    bounds = {"n": {"maximum": 2**63 - 1}, "x": {"minimum": 0.1, "maximum": 10**30}}
    services = deploy("sqlite://", get={"sql": "select :n as n, :x as x", "parameters": bounds})
    assert services.call("S.get", {"n": 2**63 - 1, "x": 0.1})["rows"] == [{"n": 2**63 - 1, "x": 0.1}]
    with pytest.raises(InvalidInput, match="at most"):
        services.call("S.get", {"n": 2**63, "x": 1})


def test_huge_numbers_in_a_dbs_file_can_be_stored(deploy):
    text = f"""<data name="S"><config><property name="url">jdbc:sqlite::memory:</property>
        <property name="maxActive">1e30</property></config>
        <query id="q"><sql>select :n as n</sql><properties><property name="maxRows">1e30</property></properties>
        <param name="n" sqlType="INTEGER"><validateLength maximum="1e30"/><validateLongRange minimum="-{"9" * 19}"/>
        </param></query><operation name="get"><call-query href="q"/></operation></data>"""
    assert deploy(text=text, name="S.dbs").call("S.get", {"n": 1}) == {"rows": [{"n": 1}]}


def test_no_break_spaces_count_as_spaces_outside_quotes(deploy):
    services = deploy("sqlite://", get="select\xa0'a\xa0b'\xa0as\xa0t")
    assert services.call("S.get")["rows"] == [{"t": "a\xa0b"}]


def test_only_a_new_row_has_a_generated_key(deploy, scratch):
    url = scratch("sqlite")
    sql(url, "create table tags (id integer primary key, name text unique)")
    services = deploy(url, add="insert or ignore into tags (name) values (:name)")
    assert services.call("S.add", [{"name": "a"}] * 2) == [{"updated": 1, "generatedKey": 1}, {"updated": 0}]


def test_lists_expand_even_when_empty(deploy, parts):
    services = deploy(
        parts, among="select id from parts where id in (:ids)", but="select id from parts where id NOT IN (:ids)"
    )
    assert ids(services.call("S.among", {"ids": [2, 9]})) == [2]
    assert ids(services.call("S.among", {"ids": []})) == []
    assert sorted(ids(services.call("S.but", {"ids": []}))) == [1, 2]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "n: is required"),
        ({"n": "1,5"}, "n: '1,5' should be a whole number"),
        ({"n": 11}, "n: '11' should be at most 10"),
        ({"n": [1]}, "n: takes one value"),
        ({"n": 1, "code": "abc1"}, "code: 'abc1' does not match"),
        ({"n": 1, "cod": "a"}, "did you mean 'code'"),
        ([{"n": 1}, {"n": "x"}], r"\[1\].n: 'x' should be"),
    ],
)
def test_parameters_are_checked(deploy, given, message):
    parameters = {"n": {"type": "integer", "maximum": 10}, "code": {"default": "ab", "pattern": "[a-z]+"}}
    services = deploy("sqlite://", get={"sql": "select ? as n, ? as code", "parameters": parameters})
    assert services.call("S.get", {"n": " 3 "})["rows"] == [{"n": 3, "code": "ab"}]
    with pytest.raises(InvalidInput, match=message):
        services.call("S.get", given)


def test_a_batch_is_one_transaction(deploy, parts):
    services = deploy(parts, add="insert into parts (id) values (:id)")
    with pytest.raises(OperationFailed, match=r"(?i)duplicate|unique"):
        services.call("S.add", [{"id": 5}, {"id": 1}])
    assert [result["updated"] for result in services.call("S.add", [{"id": 5}, {"id": 6}])] == [1, 1]


def test_result_mapping_nesting_and_resources(deploy, parts):
    result = {"label": "NAME", "cost": {"net": "price"}, "others": {"operation": "others", "input": {"than": "id"}}}
    services = deploy(
        parts,
        get={"sql": "select * from parts where id = :id", "result": result, "resource": "GET /parts/{id}"},
        others="select id, id from parts where id <> :than",
    )
    expected = {"label": "bolt", "cost": {"net": 0.25}, "others": [{"id": 2, "id_2": 2}]}
    assert services.call_resource("S", "get", "parts/1") == {"rows": [expected]}
    with pytest.raises(NotFound):
        services.call_resource("S", "POST", "parts/1")


def test_out_parameters_on_postgres(deploy, scratch):
    url = scratch("postgres")
    sql(url, "create or replace procedure twice(inout a int, out b text) language sql as $$ select a * 2, 'ok' $$")
    parameters = {"n": {"type": "integer", "direction": "inout"}, "word": {"direction": "out"}}
    services = deploy(url, twice={"sql": "{call twice(?, ?)}", "parameters": parameters})
    assert services.call("S.twice", {"n": 4})["rows"] == [{"n": 8, "word": "ok"}]


def test_a_timeout_ends_the_statement_and_rolls_back(deploy, parts, backend):
    services = deploy(parts, slow=f"update parts set name = 'x'; {SLOW[backend]}", touch="update parts set id = id")
    with pytest.raises(OperationFailed, match=r"did not end within 0\.3 s") as failure:
        services.call("S.slow", timeout="300ms")
    assert services.call("S.touch", timeout="PT20S") == {"updated": 2}  # its locks are free
    del failure  # until here, its traceback has kept alive whatever was left open
    assert sql(parts, "select name from parts order by id") == [("bolt",), ("nut",)]


@pytest.mark.timeout(30)
def test_a_row_that_cannot_be_json_faults_and_frees_its_connection(deploy, scratch):
    services = deploy(scratch("postgres"), broken=r"""select '"\ud800"'::json""", one="select 1 as n")
    with pytest.raises(OperationFailed, match="surrogates"):
        services.call("S.broken")
    assert services.call("S.one") == {"rows": [{"n": 1}]}


def test_large_results(deploy, parts, timeline, monkeypatch):
    services = deploy(parts, many=f"{THOUSAND} select a.i, '{'x' * 1500}' as t from n a, n b where b.i <= 6")
    assert len(services.call("S.many")["rows"]) == 6000
    timeline.engine.schedule("many", operation="S.many")
    timeline.settle()
    (run,) = timeline.engine.history("many").items
    assert run.outcome == "completed"
    assert "xxxx" not in timeline.engine.instance("many").model_dump_json()
    monkeypatch.setattr(session, "MAX_ROWS", 500)
    for _ in range(2):
        with pytest.raises(OperationFailed, match="more than 500 rows"):
            services.call("S.many")


def test_the_command(deploy, sqlite_db):
    deploy("sqlite://", get="select :zip as zip, :n as n where 2 in (:among) and 10 > :least")
    words = ["call", "--db", sqlite_db, "S.get", "zip=01234", "n:=null", "among:=1", "among:=2", "least=9"]
    assert json.loads(CliRunner().invoke(main, [*words, "--json"]).stdout) == {"rows": [{"zip": "01234", "n": None}]}
    assert CliRunner().invoke(main, words).stdout.split() == ["zip", "n", "01234"]
    mistyped = CliRunner().invoke(main, ["call", "--db", sqlite_db, "S.got"])
    assert (mistyped.exit_code, "did you mean 'get'" in mistyped.stderr) == (2, True)
