"""betsy's WS-BPEL 2.0 cases, through the outside suite's own SOAP client, several at a time."""

import json
import runpy
from concurrent.futures import ThreadPoolExecutor
from http.server import ThreadingHTTPServer
from threading import Thread

from tests.support.needs import outside_suite
from tests.support.server import Server

# It enables two receives for one operation and correlation set at once, which section 10.4 of the standard makes a
# conflictingReceive. It also awaits a reply to its first request that the process gives only after the second.
CONTRADICTORY = {"ReceiveReply-ConflictingRequestFault"}


def test_the_conformance_suite(tmp_path):
    folder, runner = outside_suite("bpel"), runpy.run_path(str(outside_suite("run_bpel.py")))
    tests = json.loads((folder / "cases.json").read_text())
    # The partner has one count of its calls, so the cases that touch it run one after the other.
    counted = [test for test in tests if "MultipleInstances" in test["name"] or "partnerReset" in str(test["cases"])]
    lanes = [counted, *([test] for test in tests if test not in counted)]
    environment = {"KICKOFF_API_TOKEN": runner["TOKEN"]}
    server = Server(f"sqlite:///{tmp_path}/k.db", tmp_path, "--definitions", "definitions", env=environment)

    def run(lane):
        return [(test["name"], runner["test_failure"](server.port, test)) for test in lane]

    with ThreadingHTTPServer(("127.0.0.1", 0), runner["Partner"]) as partner:
        Thread(target=partner.serve_forever, daemon=True).start()
        try:
            runner["lay_out"](tests, folder, tmp_path / "definitions", server.port, partner.server_port)
            with server, ThreadPoolExecutor(14) as pool:
                failures = {name: failure for lane in pool.map(run, lanes) for name, failure in lane if failure}
        finally:
            partner.shutdown()
    assert failures.keys() == CONTRADICTORY, failures
