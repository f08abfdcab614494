import pytest

from kickoff.model import contents


def test_text_fields_mean_what_was_typed(folder):
    folder.write(
        "a.yaml",
        """
        schedules:
          010:
            command: [chmod, 0755, 1.10, no, 09:00, True, 1e3, 0x1F, ~, null]
            env: {VERSION: 1.10, input: 010, EMPTY: , FLAG: TRUE}
            description: 1.10
            group: no
            pinnedServers: [10.10]
            allowConcurrent: yes
            retries: 03
          input: {description: 2.50}
        """,
    )
    assert folder.schedules() == {
        "010": {
            "command": ["chmod", "0755", "1.10", "no", "09:00", "True", "1e3", "0x1F", "~", "null"],
            "env": {"VERSION": "1.10", "input": "010", "EMPTY": "", "FLAG": "TRUE"},
            "description": "1.10",
            "group": "no",
            "pinnedServers": ["10.10"],
            "allowConcurrent": True,
            "retries": 3,
        },
        "input": {"description": "2.50"},
    }


def test_free_data_has_numbers_and_booleans(folder):
    values = "{name: 1.50, n: -3, ok: true, none: ~, zip: 01234, country: NO, at: 09:00, day: 2027-01-04, s: !!str 5}"
    folder.write("a.yaml", f"schedules:\n  a:\n    task: a:b\n    input: {values}")
    texts = {"zip": "01234", "country": "NO", "at": "09:00", "day": "2027-01-04", "s": "5"}
    assert folder.schedules()["a"]["input"] == {"name": 1.5, "n": -3, "ok": True, "none": None, **texts}


def test_a_number_that_loses_its_spelling_gets_a_warning(folder):
    values = "{version: 1.10, commit: 12e3, agent: 007, quoted: '1.10', plain: [1.0, 1.5, 1e-3]}"
    folder.write("a.yaml", f"schedules:\n  a:\n    task: os:getcwd\n    input: {values}")
    assert folder.warnings() == [
        'a.yaml:4: schedules.a.input.version: 1.10 is read as the number 1.1; write that, or "1.10" if it is text',
        'a.yaml:4: schedules.a.input.commit: 12e3 is read as the number 12000.0; write that, or "12e3" if it is text',
    ]
    assert folder.schedules()["a"]["input"]["agent"] == "007"


def test_the_first_of_many_merged_mappings_wins(folder):
    others = ", ".join(f"{{n: {n}, key{n}: 1}}" for n in range(20_000))
    folder.write("a.yaml", f"schedules:\n  a:\n    task: a:b\n    input: {{key0: 2, <<: [{others}]}}")
    merged = folder.schedules()["a"]["input"]
    assert (merged["n"], merged["key0"], len(merged)) == (0, 2, 20_001)


def test_a_template_with_an_endless_number_is_refused(folder):
    folder.write("a.yaml", "processes:\n  P:\n    assign: {a: '{{ " + "9" * 5000 + " }}'}")
    assert folder.errors()[0].endswith("holds a number that cannot be read")


def test_anchors_and_several_documents(folder):
    folder.write(
        "a.yaml",
        """
        x-common: &common {interval: PT1H, retries: 2, description: 1.10}
        schedules:
          a: {<<: *common, retries: 3}
        ---
        ---
        schedules:
          b: {alert: [mailto:ops@example.com]}
        """,
    )
    assert folder.schedules() == {
        "a": {"interval": "PT1H", "retries": 3, "description": "1.10"},
        "b": {"alert": ["mailto:ops@example.com"]},
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_windows(folder, encoding):
    folder.write("a.yaml", "schedules:\r\n  a:\r\n    description: Grüße  \r\n".encode(encoding))
    assert folder.schedules() == {"a": {"description": "Grüße"}}


BOMB = "x-0: &a0 [x, x]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
TOWER = "x-0: &a0 x\n" + "".join(f"x-{n}: &a{n} [[[[*a{n - 1}]]]]\n" for n in range(1, 300))


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("schedule:\n  a: {}", "1: schedule: unknown section; did you mean 'schedules'?"),
        ("schedules:\n  - a: {}", "1: schedules: expected names"),
        ("schedules:\n  a:\n    url: http://a\n    interval: 30", "4: schedules.a.interval: "),
        ("schedules:\n  a:\n", "2: schedules.a: is empty"),
        ("schedules:\n  a/b: {}", "2: schedules.a/b.name: "),
        ("schedules:\n  a: {}\n  a: {}", "3: 'a' is given twice; the first is on line 2"),
        ("schedules:\n  a: {}\n---\nschedules:\n  a: {}", "5: 'a' is given twice; the first is on line 2"),
        ("schedules:\n  a: {}\n  'a ': {}", "2: schedules.a: is also defined in a.yaml:2"),
        ("schedules:\n\xa0\xa0a: {}", "2: a no-break space indents this line"),
        ("schedules:\n  a:\n    cron:\xa0x\n    group: b", "3: malformed YAML: a no-break space stands"),
        ("```yaml\nschedules:", "1: malformed YAML: remove the Markdown fence"),
        ("schedules:\n\ta: {}", "2: malformed YAML: a tab indents this line"),
        ("schedules:\n  a:\n    cron: */5 * * * *", "put the value in quotes"),
        ("schedules:\n  a:\n    cron: @daily", "put the value in quotes"),
        ("schedules:\n  a: {url: ${env:URL}}", "put the value in quotes"),
        ("schedules:\n  a: !!python/object:os.system {}", "2: the tag"),
        ("schedules:\n  a:\n    description: Gr\xfc\xdfe".encode("latin-1"), "3: invalid leading UTF-8 octet; save"),
        (
            "processes:\n  P:\n    sequence:\n      - empty\n      - wait: {for: soon}",
            "5: processes.P.sequence[1].wait",
        ),
        ("processes:\n  TimerKickoff: {empty: }", "2: processes.TimerKickoff: TimerKickoff is built in"),
        ("dataServices:\n  S:\n    url: sqlite://\n    operation: {}", "4: dataServices.S.operation: unknown field"),
        ("classes:\n  a.B: tasks.B", "2: classes.a.B: 'tasks.B' should be module:function"),
        ("schedules: &a\n  a: *a", "2: there is no anchor &a above"),
        pytest.param(BOMB, "aliases add more than the limit", id="bomb"),
        pytest.param(TOWER, "nested more than 200 deep", id="tower"),
        pytest.param("[" * 100_000, "nest", id="deep"),
    ],
)
def test_errors_name_the_line_and_the_cause(folder, content, error):
    folder.write("a.yaml", content)
    [found] = folder.errors()
    assert found.startswith("a.yaml:")
    assert error in found


def test_every_bad_schedule_is_named_up_to_a_limit(folder):
    folder.write("a.yaml", "schedules:\n" + "".join(f"  s{n}: {{cron: never}}\n" for n in range(25)))
    errors = folder.errors()
    assert [error.split(":")[1] for error in errors] == [*map(str, range(2, 22)), " and 5 more"]


@pytest.mark.parametrize(
    ("name", "limit"), [("a.yaml", "16,777,216"), *((name, "4,194,304") for name in ("a.xml", "a.dbs", "a.bpel"))]
)
def test_a_file_past_the_size_limit_is_refused(folder, name, limit):
    folder.write(name, b"#" * (contents.MAX_FILE_BYTES + 1))
    assert folder.errors() == [f"{name}: the file is larger than the limit of {limit} bytes; split it"]


def test_targets_that_cannot_be_seen_are_warnings(folder):
    folder.write("a.yaml", "schedules:\n  a: {process: Here}\n  b: {process: Away}\n  c: {operation: Shop.sell}")
    folder.write(
        "b.yaml", "processes:\n  Here: {empty: }\ndataServices:\n  Bank: {source: db, operations: {pay: select 1}}"
    )
    folder.write("c.yaml", "schedules:\n  d: {operation: Bank.pays}\n  e: {process: Here, input: {n: 1}}")
    folder.write("d.yaml", "schedules:\n  f: {task: nested_jobs:go}\n  g: {task: sub.nested_jobs:go}")
    folder.write("sub/nested_jobs.py", "raise SystemExit\ndef go(): pass")
    assert folder.warnings() == [
        "a.yaml:3: schedules.b.process: its runs will fault until a process named 'Away' is deployed",
        "a.yaml:4: schedules.c.operation: its runs will fault until a data service named 'Shop' is deployed",
        "b.yaml:4: dataServices.Bank: it needs a data source named 'db'",
        "c.yaml:2: schedules.d.operation: its runs will fault since Bank has no operation 'pays'; did you mean 'pay'?",
        "c.yaml:3: schedules.e.process: its runs will fault since Here refuses its input: n: unknown field",
        "d.yaml:2: schedules.f.task: its runs will wait for a node that can import 'nested_jobs', which is not here",
    ]


def test_free_data_loses_no_digit(folder):
    folder.write("a.yaml", "schedules: {a: {task: 'a:b', input: {sum: 12345678901234567.89, rate: 0.1}}}")
    assert folder.schedules()["a"]["input"] == {"sum": "12345678901234567.89", "rate": 0.1}


def test_a_file_with_too_many_templates_is_refused_before_any_is_compiled(folder):
    steps = "      - assign: {n: '{{ n | no_such_filter }}'}\n" * 10_000
    folder.write("p.yaml", f"processes:\n  P:\n    sequence:\n{steps}")
    assert folder.errors() == [
        "p.yaml:1: processes: the templates hold more than 200,000 characters in braces; split the file"
    ]
