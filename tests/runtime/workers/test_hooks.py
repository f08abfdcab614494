from urllib.parse import urlsplit

import pytest

from tests.support import databases

HOOKS = """
import os
from served_tasks import note

def worker_started():
    note(os.environ["NOTES"], "started")

def around_run(context):
    try:
        yield
    except Exception as error:
        note(os.environ["NOTES"], context.name, type(error).__name__)
        raise
    note(os.environ["NOTES"], context.name, "ended")
"""


def test_hooks_run_at_a_workers_start_and_around_each_run(serve, tmp_path):
    with serve(files={"kickoff_hooks.py": HOOKS}, env={"NOTES": str(tmp_path / "notes")}) as served:
        runs = [served.run("pid"), served.run("meddle", {"how": "1 / 0"}), served.run("use_the_loop")]
    assert [run.outcome for run in runs] == ["completed", "faulted", "completed"]
    expected = [f"{run.name} {end}" for run, end in zip(runs, ("ended", "ZeroDivisionError", "ended"), strict=True)]
    assert (tmp_path / "notes").read_text().splitlines() == ["started", *expected]


SITE = """
from asgiref.sync import sync_to_async
from django.contrib.contenttypes.models import ContentType  # needs django.setup()
from django.db import connection

def query(sql="select pg_backend_pid()"):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0]

async def query_async():
    return await sync_to_async(query)()
"""


@pytest.mark.slow
def test_a_django_connection_that_the_server_has_closed_is_replaced(serve, tmp_path):
    with databases.new_database("postgres", tmp_path) as url:
        parts = urlsplit(url)
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": parts.path[1:], "HOST": parts.hostname}
        database |= {"PORT": parts.port, "USER": parts.username, "PASSWORD": parts.password}
        database |= {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
        settings = f"INSTALLED_APPS = ['django.contrib.contenttypes']\nDATABASES = {{'default': {database}}}"
        files = {"shop_settings.py": settings, "shop.py": SITE}
        with serve(files=files, env={"DJANGO_SETTINGS_MODULE": "shop_settings"}) as served:
            for task in ("shop:query", "shop:query_async"):
                first = served.run(task).output
                served.run("shop:query", {"sql": f"select pg_terminate_backend({first}, 5000)"}, isolate=True)
                second = served.run(task)
                assert (second.outcome, second.output != first) == ("completed", True)
