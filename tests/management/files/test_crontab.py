import os
import pwd

import pytest

ME = pwd.getpwuid(os.geteuid()).pw_name


def only(folder, content, name="crontab"):
    folder.write(name, content)
    [fields] = folder.schedules().values()
    return fields


def test_a_comment_may_be_in_any_encoding(folder):
    assert only(folder, b"# f\xfcr J\xfcrgen\n@daily ls\n")["command"] == "ls"


def test_a_crontab_runs(timeline, folder, tmp_path):
    folder.write(
        "jobs.crontab",
        f"""
        # m h dom mon dow command
        HOME={tmp_path}
        CRON_TZ = Asia/Tokyo
        WORD="two  words "
        # kickoff-name: words
        0 18 * * MON\techo "$WORD|100\\%|$PWD" # a comment for the shell
        WORD=$HOME
        # kickoff-name: input
        @hourly cat; echo "$WORD"%one%two \\%
        """,
    )
    assert folder.serve(timeline).warnings == []
    timeline.advance("10m")
    assert {item.name: (f"{item.slot:%H:%M}", item.output["stdout"]) for item in timeline.history()} == {
        "words": ("09:00", f"two  words |100%|{tmp_path}\n"),
        "input": ("09:00", "one\ntwo %\n$HOME\n"),
    }


def test_reboot_runs_each_time_a_first_node_starts(timeline, folder):
    folder.write("crontab", "@reboot true")
    folder.serve(timeline)
    timeline.outage(until="2027-01-05T00:00Z")
    folder.serve(timeline)
    assert [(item.slot.day, item.outcome) for item in timeline.history()] == [(4, "completed"), (5, "completed")]


def test_names_do_not_depend_on_other_lines(folder):
    backup = "0 2 * * * cd /srv && LANG=C nice -n 5 /usr/bin/python3 bin/backup.py --all"
    folder.write("crontab", backup)
    [name] = folder.schedules()
    assert name.startswith("crontab-backup-")
    others = f"A=b\n{backup.replace('2', '3')}\n@daily true\n@daily true"
    folder.write("crontab", f"\N{BYTE ORDER MARK}{others}\r\n  {backup.replace(' ', '  ')} \r\n".encode())
    schedules = folder.schedules()
    assert (len(schedules), schedules[name]["cron"]) == (4, "0 2 * * *")


def test_variables_with_a_meaning(folder):
    fields = only(folder, "SHELL=/bin/bash\nMAILTO=a@example.com, b@example.com\nRANDOM_DELAY=5\n@daily ls")
    assert (fields["command"], fields["jitter"]) == (["/bin/bash", "-c", "ls"], "PT5M")
    assert fields["alert"] == ["mailto:a@example.com", "mailto:b@example.com"]
    assert "alert" not in only(folder, 'MAILTO=a@example.com\nMAILTO=""\n@daily ls')


@pytest.mark.parametrize(("name", "user"), [("cron.d/backup", ME), ("crontab", "root")])
def test_a_system_crontab_has_a_user_column(folder, name, user):
    assert only(folder, f"17 * * * *\t{user}    cd / && ls", name)["command"] == "cd / && ls"


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("-0 5 * * * ls", {"cron": "0 5 * * *", "command": "ls"}),
        ("-@daily ls", {"cron": "@daily", "command": "ls"}),
        ("0 5 * * * -n ls -n", {"command": "ls -n"}),
        ("-0 5 * * * root -n ls", {"user": "root", "command": "ls"}),
        ("*/90 */48 * * * ls", {"cron": "0 0 * * *"}),
        ("0 0 */45 * 1 ls", {"cron": "0 0 */31 * 1"}),
        ("0 5 31 2 * ls", {"manual": True, "command": "ls"}),
    ],
)
def test_lines_that_cron_takes_are_read_as_it_reads_them(folder, line, fields):
    assert fields.items() <= only(folder, line).items()


def test_a_tilde_draws_one_value_for_each_line_and_keeps_it(folder):
    folder.write("crontab", "\n".join(f"~/20 2~4 ~ * mon~Wed echo {number}" for number in range(60)))
    crons = [fields["cron"] for fields in folder.schedules().values()]
    assert crons == [fields["cron"] for fields in folder.schedules().values()]
    minutes, hours, days, _, weekdays = map(set, zip(*map(str.split, crons), strict=True))
    assert (hours, weekdays) == ({"2", "3", "4"}, {"1", "2", "3"})
    assert minutes <= {f"{first},{first + 20},{first + 40}" for first in range(20)}
    assert len(days) > 10
    assert max(map(int, days)) <= 28


def test_a_word_that_may_be_a_user_or_a_program_is_not_run(timeline, folder, tmp_path):
    program = tmp_path / "idx-mirror"
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)
    folder.write("crontab", f"PATH={tmp_path}\n0 * * * * idx-mirror idx-mirror --all\n0 * * * * nice /bin/true")
    [warning] = folder.warnings()
    assert "idx-mirror could be a user or a program" in warning
    folder.serve(timeline)
    timeline.advance("1h")
    assert {item.name.split("-")[1]: item.outcome for item in timeline.history()}["idx"] == "faulted"


def test_a_job_keeps_its_user_whoever_reads_the_file(folder, monkeypatch):
    for uid in (0, 54321):
        monkeypatch.setattr(os, "geteuid", lambda uid=uid: uid)
        assert only(folder, "@daily nobody ls", "cron.d/web")["user"] == "nobody"
    assert folder.warnings() == ["cron.d/web:1: its runs will fault on a node that runs as neither nobody nor root"]


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("@daily date +%F", "% ends the command"),
        ("TZ=Europe/Berlin", "only CRON_TZ moves the times"),
        ("MAILTO=root", "only to addresses with an @"),
        ("PGPASSWORD=hunter2", "write PGPASSWORD=${env:PGPASSWORD}"),
        ("@daily nobody ls", "if it is a user"),
        ("@daily idx-mirror /usr/lib/idx/sync --all", "if it is a user"),
        ("0 5 31 2 * ls", "never fires, since none of its months has such a day; it runs only by hand"),
        ("*/90 * * * * ls", "the minute */90 means only 0"),
    ],
)
def test_warnings(folder, line, warning):
    folder.write("crontab", f"#\n{line}")
    [found] = folder.warnings()
    assert found.startswith("crontab:2: ")
    assert warning in found


@pytest.mark.parametrize(
    ("line", "error"),
    [
        (b"61 * * * * ls", ".cron: "),
        (b"* * * * *", "neither NAME=value nor five time fields and a command"),
        (b"0 0 2 * * ? ls", "more than five time fields"),
        (b"@dayly ls", "did you mean '@daily'?"),
        (b"0~61 * * * * ls", "not a valid minute"),
        (b"CRON_TZ=Berlin\n@daily ls", "Berlin"),
        (b"@daily echo \xfc", "save the file as UTF-8"),
    ],
)
def test_errors(folder, line, error):
    folder.write("crontab", b"#\n" + line)
    [found] = folder.errors()
    assert found.startswith("crontab:2: ")
    assert error in found
