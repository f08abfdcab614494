import pytest

from kickoff import workflow
from kickoff.model.errors import InvalidInput


@workflow
async def greet(whom: str) -> str:
    return whom


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"operation": "Parts.fnd"}, "operation: there is no operation 'Parts.fnd'; did you mean 'Parts.find'?"),
        ({"operation": "Parts.find"}, "input.id: is required"),
        ({"process": "Nothing"}, "process: there is no process 'Nothing'"),
        ({"process": "Greet"}, "input.whom: is required"),
        (
            {"startDate": "2026-01-01", "endDate": "2027-01-03"},
            "endDate: '2027-01-03' has passed, so no slot would come",
        ),
        ({"operation": "Parts.find", "input": {"id": 1}, "endDate": "2027-01-04"}, None),
        ({"process": greet, "input": {"whom": "you"}}, None),
        ({"startDate": "2027-01-02", "endDate": "2027-01-03", "catchUp": "all"}, None),
    ],
)
def test_a_program_is_warned_of_what_a_form_is_refused_for(timeline, tmp_path, fields, warning):
    engine = timeline.engine
    engine.define("Greet", {"inputs": {"whom": "string"}, "empty": None})
    engine.data_services.save_source("db", {"url": f"sqlite:///{tmp_path}/parts.db"})
    engine.data_services.save_operation("Parts", "find", {"source": "db", "sql": "select :id"})
    assert engine.schedule("job", interval="PT1H", **fields).warning == warning
    assert engine.edit("job", description="edited").warning == warning
    engine.insight.check_it_can_run({"interval": "PT1H", **fields}, ["description"] if warning else None)
    if warning:
        with pytest.raises(InvalidInput, match=warning.partition(":")[0]):
            engine.insight.check_it_can_run({"interval": "PT1H", **fields})
