"""A book's Oracle SOA Suite projects, unchanged but for the address of one service."""

import re
import shutil

import pytest

from kickoff.activities.soap.envelope import write_envelope
from kickoff.management.files.loading import check
from kickoff.model.errors import InvalidInput
from tests.support.bpel import outline
from tests.support.needs import unpacked_suite

REFUSED = ["TravelApprovalBusinessEvents", "TravelApprovalEntityVariable", *["TravelApprovalMasterDetail"] * 2]
TRAVEL_CLASS = '<travelClass xmlns="http://packtpub.com/service/employee/">Business</travelClass>'
REQUEST = {
    "employee": {"FirstName": "A", "LastName": "B", "Department": "Sales"},
    "flightData": {
        "RequestNo": "1",
        "OriginFrom": "A",
        "DestinationTo": "B",
        "DesiredDepartureDate": "2027-02-01+01:00",
        "DesiredReturnDate": "2027-02-05+01:00",
    },
}
EMPLOYEES = "TravelApproval.EmployeeTravelStatus: {task: 'tests.support.partners:answer', input: {answer: First}}"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return unpacked_suite("oracle", tmp_path_factory)


def deploy(timeline, source, folder, *partners):
    shutil.copytree(source, folder, dirs_exist_ok=True)
    (folder / "partners.yaml").write_text("\n  ".join(["partners:", *partners]))
    report = timeline.engine.definitions.deploy(folder)
    assert not report.errors
    return report


def outcomes(timeline):
    timeline.settle()
    return sorted((each.process, each.outcome) for each in timeline.history())


def test_the_processes_load(suite):
    assert sorted(file.parts[-3] for file in suite.rglob("*.bpel") if check([file], 0).errors) == REFUSED


def test_the_travel_approval_runs_end_to_end(suite, timeline, tmp_path, web):
    web.respond = lambda _: (200, {}, write_envelope([TRAVEL_CLASS]).encode())
    project = shutil.copytree(suite / "Chapter 4" / "TravelApproval", tmp_path / "original")
    [wsdl] = project.rglob("EmployeeTravelStatusService.wsdl")
    wsdl.write_text(re.sub("http://localhost:7101", web.url, wsdl.read_text()))
    warnings = deploy(timeline, project, tmp_path / "project").warnings
    assert [each.message for each in warnings] == ["<web-app> is not something that Kickoff runs"]

    ticket = timeline.engine.messages.send("TravelApproval", "TravelApproval", REQUEST).ticket
    ended = outcomes(timeline)
    reply = timeline.engine.messages.reply(ticket, timeout=0)
    assert re.fullmatch(r"reservationData\(!FlightNo\(\w+\) !Confirmed\(true\)\)", outline(reply["reservationData"]))
    assert [outcome for _, outcome in ended] == ["completed"] * 4
    assert {process for process, _ in ended} == {"AmericanAirlines", "DeltaAirlines", "TravelApproval"}
    assert ["!Department(Sales)" in outline(each.body) for each in web.requests] == [True]


@pytest.mark.parametrize(
    ("project", "partner", "activity"),
    [
        ("Chapter 4/TravelApprovalAsynch", None, None),
        ("Chapter 4/TravelApprovalBPEL20", None, None),
        ("Chapter 7/TravelApprovalHT", "FlightTicketApproval.TaskService", "input: {answer: APPROVE}"),
        ("Chapter 5/TravelApprovalNotification", "NotificationService_1", "retries: 0"),
    ],
)
def test_a_variant_runs_once_its_partners_are_bound(suite, timeline, tmp_path, project, partner, activity):
    deploy(timeline, suite / project, tmp_path / "project", EMPLOYEES)
    if partner:
        with pytest.raises(InvalidInput, match=f"write partners: {{TravelApproval.{partner}:"):
            timeline.engine.messages.send("TravelApproval", "TravelApproval", REQUEST)
        binding = f"TravelApproval.{partner}: {{task: 'tests.support.partners:answer', {activity}}}"
        deploy(timeline, suite / project, tmp_path / "project", EMPLOYEES, binding)
    request = REQUEST | ({"mail": {"Address": "a@example.com"}} if "Notification" in project else {})
    timeline.engine.messages.send("TravelApproval", "TravelApproval", request)
    assert [outcome for _, outcome in outcomes(timeline)] == ["completed"] * 4
