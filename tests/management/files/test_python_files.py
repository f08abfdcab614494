import pytest

JOBS = "schedules:\n  a: {interval: PT1M, task: 'folder_jobs:answer'}"


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("\ndef answer(:", "folder_jobs.py:2: is not valid Python: invalid syntax"),
        ("return 1", "folder_jobs.py:1: is not valid Python: 'return' outside function"),
        ("def answers(): answer = 1", "jobs.yaml:2: schedules.a.task: the module folder_jobs has no 'answer'; did you"),
        ("", "jobs.yaml:2: schedules.a.task: the module folder_jobs has no 'answer'"),
    ],
)
def test_a_module_that_cannot_give_its_task_is_an_error(folder, source, error):
    folder.write("jobs.yaml", JOBS)
    folder.write("folder_jobs.py", source)
    (found,) = folder.errors()
    assert found.startswith(error)


@pytest.mark.parametrize(
    "source",
    [
        "from elsewhere import other as answer",
        "from elsewhere import *",
        "try:\n  class answer: pass\nexcept ImportError: pass",
        "def __getattr__(name): pass",
        "globals()['answer'] = print",
        b"\xef\xbb\xbfanswer = print\r\n",
        b"# coding: latin-1\nanswer = '\xe9'.upper",
    ],
)
def test_a_module_may_come_by_its_task_in_any_way(folder, source):
    folder.write("jobs.yaml", JOBS)
    folder.write("folder_jobs.py", source)
    assert folder.errors() == []


def test_what_a_tasks_module_imports_from_the_folder_is_checked(folder):
    folder.write("jobs.yaml", JOBS)
    folder.write("folder_jobs.py", "from os import absent\nfrom shop import prices, answer")
    folder.write("shop/__init__.py", "from .prices import answer")
    folder.write("shop/prices.py", "def answers(): pass")
    assert folder.errors() == ["shop/__init__.py:1: the module shop.prices has no 'answer'; did you mean 'answers'?"]


def test_the_tasks_of_a_process_are_checked_too(folder):
    folder.write("p.yaml", "processes:\n  P:\n    sequence:\n      - invoke: {task: 'shop.jobs:shp'}")
    folder.write("shop/jobs.py", "def ship(): pass")
    assert folder.errors() == [
        "p.yaml:4: processes.P.sequence[0].invoke.task: the module shop.jobs has no 'shp'; did you mean 'ship'?"
    ]


@pytest.mark.parametrize(
    "broken",
    [
        "def answer(:",
        "def renamed(): return 2",
        "answer = 1 / 0",
        "import absent as answer",
        "import os\nanswer = os._exit(0)",
    ],
)
def test_a_node_keeps_its_code_until_the_new_code_is_mended(timeline, folder, broken):
    folder.write("jobs.yaml", JOBS)
    folder.write("folder_jobs.py", "def answer():\n  import folder_values\n  return folder_values.ANSWER")
    folder.write("folder_values.py", "ANSWER = 1")
    folder.serve(timeline)
    folder.write("folder_values.py", "ANSWER = 2")
    folder.write("folder_jobs.py", broken)
    folder.watch(timeline)
    assert len(timeline.engine.definitions.problems()) == 1
    timeline.advance("1m")
    folder.write("folder_jobs.py", "from folder_values import ANSWER\ndef answer(): return ANSWER")
    folder.watch(timeline)
    timeline.advance("1m")
    assert [item.output for item in timeline.history("a")] == [1, 1, 2]


def test_a_module_that_never_could_be_imported_holds_up_no_other(timeline, folder):
    folder.write("jobs.yaml", JOBS + "\n  b: {manual: true, task: 'folder_other:run'}")
    folder.write("folder_other.py", "import absent as run")
    folder.write("folder_jobs.py", "def answer(): return 1")
    folder.serve(timeline)
    folder.write("folder_jobs.py", "def answer(): return 22")
    folder.watch(timeline)
    timeline.advance("1m")
    assert [item.output for item in timeline.history("a")] == [1, 22]


@pytest.mark.parametrize(
    ("source", "is_lacking"),
    [
        ("class Jobs:\n  def nightli(): pass", True),
        ("class Base: pass\n@dataclass\nclass Jobs(Base): pass", True),
        ("class Base:\n  async def nightly(): pass\nclass Jobs(Base): pass", False),
        ("from elsewhere import Base\nclass Jobs(Base): pass", False),
        ("class Jobs: pass\nJobs.nightly = print", False),
        ("class Jobs: pass\nJobs = wrap(Jobs)", False),
        ("@register\nclass Jobs: pass", False),
        ("class Jobs(metaclass=Meta): pass", False),
    ],
)
def test_a_classs_method_is_checked_where_its_members_are_known(folder, source, is_lacking):
    folder.write("jobs.yaml", JOBS.replace("answer", "Jobs.nightly"))
    folder.write("folder_jobs.py", source)
    assert ["task: the class Jobs has no 'nightly'" in error for error in folder.errors()] == [True] * is_lacking


def test_options_that_a_schedule_would_not_get_from_its_task_are_named(folder):
    folder.write("jobs.yaml", JOBS.replace("interval", "retries: 0, interval"))
    folder.write("folder_jobs.py", "@task(retries=3, on_crash='fault', delay='PT1S')\ndef answer(): pass")
    assert folder.warnings() == [
        "jobs.yaml:2: schedules.a.task: the options of @task do not reach a file's schedule; give it onCrash here"
    ]
