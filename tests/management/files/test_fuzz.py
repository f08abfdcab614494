"""Whatever a file holds, it is taken or refused with a cause."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kickoff.management.files import loading
from tests.support.needs import ROOT

YAML = """
x-a: &a {interval: PT1H, retries: 2}
schedules:
  a: {<<: *a, command: [ls, -l], env: {A: 1}, startDate: 2027-01-04, timezone: UTC}
  b: {cron: 0 2 * * *, url: "http://a/b", headers: {A: b}, body: {c: [1.5]}}
processes:
  P: {inputs: {n: integer}, sequence: [{wait: {for: PT1S}}, {assign: {m: "{{ n }}"}}]}
classes: {a.B: "c:D"}
applications:
  app: {design: ., jobs: {J: {script: "a:b", input: {c: d}}, K: {class: a.B, cron: 0 0 1 * * ?}}}
"""
INJECTOR = """<definitions><task name="T" pinnedServers="a"><trigger cron="0 * * * * ?" count="1"/>
<property name="to" value="http://a/b"/><property name="format" value="get"/><property name="soapAction" value="a"/>
<property name="injectTo" value="main"/><property name="message"><a><b>c</b></a></property></task></definitions>"""
SAMPLES = {
    "a.yaml": YAML,
    "injector.xml": INJECTOR,
    **{
        path.name: path.read_text()
        for pattern in ("*.xml", "*.crontab")
        for path in (ROOT / "definitions").rglob(pattern)
    },
}
ODD = ["", "0", "-1", "9" * 30, "1e999", "null", "true", "[]", "{}", "[a]", "{a: b}", "*a", "<a/>", "root", "proxy"]
ODD += ["\0", '"\\0"', "&#10;", "%", "..", "x" * 300, "$SYSTEM:a", "${env:a}", "http://[", "\n", "!%ff ", "é"]


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files(name, folder):
    words = re.findall(r"[\w.]+|\W", SAMPLES[name])
    damage = st.tuples(st.sampled_from(range(len(words))), st.sampled_from(ODD + words) | st.text(max_size=3))

    @settings(max_examples=150)
    @given(st.lists(damage, min_size=1, max_size=2))
    def check(damages):
        replaced = dict(damages)
        file = folder.write(name, "".join(replaced.get(place, word) for place, word in enumerate(words)).encode())
        report = loading.check([file], 0)
        assert [it for it in report.errors if "Kickoff failed" in it.message] == []
        report.model_dump_json()

    check()
