import logging
import re
import sys

import sqlalchemy as sa

from tests.support.api import PASSWORD, log_in, with_token
from tests.support.databases import connect

IN_ENVIRONMENT = "s3cr3t-of-the-bank"
OF_A_SOURCE = "s3cr3t-of-the-source"
MASTER_TOKEN = "s3cr3t-master-token"
ADMINS_PASSWORD = "s3cr3t-of-the-admin"


def test_a_secrets_value_is_in_no_reply_page_or_log(app, timeline, sqlite_db, web, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG, "kickoff")
    monkeypatch.setenv("BANK_KEY", IN_ENVIRONMENT)
    monkeypatch.setenv("KICKOFF_API_TOKEN", MASTER_TOKEN)
    monkeypatch.setenv("KICKOFF_ADMIN_PASSWORD", ADMINS_PASSWORD)
    timeline.engine.access.ensure_admin()
    api, browser = with_token(app, "admin"), app.test_client()
    web.respond = lambda request: (500, {}, f"{request.path} {request.headers['X-Key']}".encode())
    key = "${env:BANK_KEY}"
    schedules = {
        "web": {"url": f"{web.url}/?key={key}", "headers": {"X-Key": key}},
        "command": {"command": [sys.executable, "-c", "import sys; print(sys.argv); sys.exit(sys.argv[1])", key]},
    }
    replies = [
        api.post("/api/schedules", json=schedules, headers={"Authorization": f"Bearer {MASTER_TOKEN}"}),
        api.put("/api/data-sources/hr", json={"url": f"postgresql://hr:{OF_A_SOURCE}@db.invalid/hr"}),
        api.post("/api/users", json={"name": "ops", "password": PASSWORD}),
        log_in(browser, "admin", ADMINS_PASSWORD),
    ]
    assert [reply.status_code for reply in replies] == [200, 200, 201, 303]
    api.get("/api/counts", auth=(PASSWORD, "typed into the wrong box"))
    timeline.settle()
    assert web.requests[0].headers["X-Key"] == IN_ENVIRONMENT

    reads = [rule.rule for rule in app.url_map.iter_rules() if "GET" in rule.methods]
    paths = {re.sub("<(name|id)>", name, rule) for rule in reads for name in schedules}
    paths |= {"/api/definitions/dataSource/hr", "/definitions/dataSource/hr"}
    replies += [(api if path.startswith("/api") else browser).get(path) for path in paths if "<" not in path]
    with connect(sqlite_db) as connection:
        # The history has what the calls really returned.
        tables = {*sa.inspect(connection).get_table_names()} - {"kickoff_history"}
        rows = str([connection.exec_driver_sql(f"SELECT * FROM {table}").all() for table in tables])
    with browser.session_transaction() as session:
        session_key = session["_user_id"]

    shown = "\n".join(reply.text for reply in replies)
    assert "/?key=*** ***" in shown
    secrets = f"s3cr3t|{PASSWORD}|{api.environ_base['HTTP_AUTHORIZATION'].split()[1]}|{session_key}"
    assert [re.findall(secrets, text) for text in (shown, caplog.text, rows)] == [[], [], []]
