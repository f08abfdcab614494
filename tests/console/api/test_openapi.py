"""The OpenAPI document against the real routes. No node runs here, so nothing that is generated is carried out."""

import re

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from kickoff import Engine
from kickoff.console import create_app
from tests.support.api import PASSWORD, with_token
from tests.support.needs import ROOT

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
# These open a connection to an address that the request, or an earlier generated one, names.
CONNECTING = ("callOperation", "callResource", "tryDataSource")
# This one would wait.
LEFT_OUT = (*CONNECTING, "getReply")
EXAMPLES = 6


@pytest.fixture
def idle_api(sqlite_db):
    with Engine(sqlite_db) as engine:
        engine.schedule("known", start_date="2020-01-01", interval="P1Y")
        engine.define("known", {"wait": {"for": "PT1H"}})
        engine.access.add_user("known", PASSWORD)
        engine.access.create_token("known")
        yield with_token(create_app(engine, pages=False), "admin")


def test_the_document_is_valid_and_has_every_route(idle_api):
    document = idle_api.get("/api/openapi.json").json
    schemathesis.openapi.from_dict(document).validate()
    documented = [operation for path in document["paths"].values() for operation in path.values()]
    assert len(documented) == sum(rule.rule.startswith("/api/") for rule in idle_api.application.url_map.iter_rules())
    assert all(operation["summary"] for operation in documented)


def test_the_manual_lists_every_route_with_its_role(idle_api):
    rows = re.findall(r"^\| `([A-Z ]+) (/api/\S+)` \| (\w+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert {(method, path, role) for methods, path, role in rows for method in methods.split()} == {
        (method.upper(), re.sub(r"{(\w+)}", lambda name: name[1].upper(), path), operation["x-role"])
        for path, operations in idle_api.get("/api/openapi.json").json["paths"].items()
        for method, operation in operations.items()
    }


def test_generated_requests_meet_no_server_error_and_replies_fit_the_document(idle_api):
    headers = {"Authorization": idle_api.environ_base["HTTP_AUTHORIZATION"]}
    schema = schemathesis.openapi.from_wsgi("/api/openapi.json", idle_api.application, headers=headers)
    schema.config.generation.update(with_security_parameters=False)
    statuses = set()
    for operation in (result.ok() for result in schema.get_all_operations()):
        if operation.definition.raw["operationId"].startswith(LEFT_OUT):
            continue

        @settings(max_examples=EXAMPLES, phases=[Phase.generate])
        @given(case=operation.as_strategy())
        def check(case):
            statuses.add(case.call_and_validate(headers=headers, checks=CHECKS).status_code)
            if case.path_parameters:  # a generated name seldom gets past a 404
                case.path_parameters = dict.fromkeys(case.path_parameters, "known")
                statuses.add(case.call_and_validate(headers=headers, checks=CHECKS).status_code)

        check()
    assert statuses >= {200, 201, 204, 400, 404}
    assert 401 not in statuses
