import pytest

PACKAGE = "de.innovationgate.wga.common.beans.csconfig"
CSCONFIG = "cms/files/system/csconfig.xml"


def csconfig(*jobs):
    entries = "".join(
        f"<{PACKAGE}.v1.JobDefinition><__name>{name}</__name><__description/><__resource>{resource}</__resource>"
        f"<__type>{type}</__type><schedule>{cron}</schedule></{PACKAGE}.v1.JobDefinition>\n"
        for name, type, resource, cron in jobs
    )
    return f"<{PACKAGE}.v7.CSConfig><jobDefinitions>\n{entries}</jobDefinitions></{PACKAGE}.v7.CSConfig>"


def outputs(timeline):
    return sorted((item.name, item.output) for item in timeline.history())


def test_each_application_gets_each_job(timeline, folder):
    folder.write(CSCONFIG, csconfig(("link-check", 1, "jobs:links", "0 00 * * * ?"), ("Purge", 2, "a.Purge", " ")))
    folder.write("cms/scripts/jobs/links.py", "def run(context): return context.input")
    folder.write("cms/files/site.yaml", "not: [a definition")
    folder.write("cms_tasks.py", "class Purge:\n  def execute(self): return self.database")
    folder.write("apps.yaml", "applications:\n  in: {design: cms}\n  ex: cms\nclasses:\n  a.Purge: cms_tasks:Purge")
    report = folder.serve(timeline)
    assert (report.errors, report.warnings, len(report.definitions)) == ([], [], 4)
    timeline.advance("1h")
    assert outputs(timeline) == [("ex.link-check", {"database": "ex"}), ("in.link-check", {"database": "in"})]
    timeline.engine.run("in.Purge")
    timeline.settle()
    assert [item.output for item in timeline.history("in.Purge")] == ["in"]


def test_a_change_to_the_design_reaches_its_applications(timeline, folder):
    folder.write(CSCONFIG, csconfig(("A", 1, "a", "")))
    folder.write("apps.yaml", "applications:\n  app: {design: cms}")
    folder.serve(timeline)
    folder.write(CSCONFIG, csconfig(("B", 1, "a", "")))
    folder.watch(timeline)
    assert {it.name: it.status for it in timeline.engine.schedules().items} == {"app.A": "paused", "app.B": "waiting"}


@pytest.mark.parametrize(
    "script",
    [
        "{}",
        "def run(context): {}",
        "async def execute(): {}",
        "def main(): {}\nmain()",
        "def main(): {}\nif __name__ == '__main__': main()",
    ],
)
def test_a_script_runs_once_however_it_is_written(timeline, folder, capsys, script):
    folder.write("scripts/a/b.py", script.format("print(database, context.name)"))
    folder.write("apps.yaml", "applications:\n  app:\n    jobs:\n      J: {script: a:b, interval: PT1H}")
    folder.serve(timeline)
    assert (timeline.history()[0].outcome, capsys.readouterr().out) == ("completed", "app app.J\n")


def test_yaml_and_an_overlay_add_to_a_design(folder):
    folder.write(CSCONFIG, csconfig(("A", 1, "a", "0 0 1 * * ?")))
    folder.write("own/files/system/csconfig.xml", csconfig(("B", 1, "a", "")))
    script = folder.write("own/scripts/a.py", "")
    application = "{design: cms, overlay: own, timezone: Europe/Berlin, jobs: {A: {retries: 2, input: {depth: 3}}}}"
    folder.write("apps.yaml", f"applications:\n  app: {application}")
    common = {"task": "kickoff.activities.script:run", "timezone": "Europe/Berlin"}
    input = {"database": "app", "$script": str(script)}
    assert folder.schedules() == {
        "app.A": {**common, "cron": "0 0 1 * * ?", "retries": 2, "input": {"depth": 3, **input}},
        "app.B": {**common, "manual": True, "input": input},
    }


def test_what_cannot_run_is_named(timeline, folder):
    folder.write(CSCONFIG, csconfig(("A", 3, "a", ""), ("B", 1, "b", "0 * * * * ?")))
    left_out = f"{CSCONFIG}:2: the job A is left out: its type is neither 1 (script) nor 2 (class)"
    unused = f"{CSCONFIG}: no application uses this design, so it has no jobs; name one under applications:"
    assert folder.warnings() == [left_out, unused]
    folder.write("apps.yaml", "applications:\n  app: cms\n  other: cms")
    assert folder.warnings() == [
        left_out,
        "apps.yaml:2: schedules.app.B: its runs will fault until there is a script cms/scripts/b.py",
        "apps.yaml:3: schedules.other.B: its runs will fault until there is a script cms/scripts/b.py",
    ]
    folder.serve(timeline)
    assert timeline.history("app.B")[0].reason.startswith("taskNotFound: cannot read the script")


@pytest.mark.parametrize(
    ("job", "application", "error"),
    [
        (("A", 1, "a", "0 0 25 * * ?"), "cms", f"{CSCONFIG}:2: A.cron: "),
        (("A", 1, "..:a", ""), "cms", f"{CSCONFIG}:2: A: '..:a' should name a module"),
        (("A", 1, "a", ""), "cmss", "apps.yaml:2: applications.app.design: there is no folder cmss"),
        (("A", 1, "a", ""), "\n    jobs:\n      J: {}", "apps.yaml:4: applications.app.jobs.J: needs either a script"),
        (
            ("A", 1, "a", ""),
            "\n    jobs:\n      J:\n        script: a\n        crom: x",
            "apps.yaml:6: schedules.app.J.crom",
        ),
    ],
)
def test_errors(folder, job, application, error):
    folder.write(CSCONFIG, csconfig(job))
    folder.write("apps.yaml", f"applications:\n  app: {application}")
    [found] = folder.errors()
    assert found.startswith(error)
