"""`check`, `deploy` and `definitions`."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, get_args

import click

from kickoff.cli.common import command, db_option, emit, json_option, open_engine, table, with_engine
from kickoff.model.clock import Clock
from kickoff.model.definition import DefinitionKind
from kickoff.model.deployment import Problem, Report
from kickoff.model.errors import NotFound

if TYPE_CHECKING:
    from kickoff.engine import Engine

_paths_argument = click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True))


@command()
@_paths_argument
@click.option("--db", hidden=True, expose_value=False)
@json_option
def check(paths: tuple[str, ...], as_json: bool) -> None:
    """Check definition files and folders, with no database. Exits 2 unless every file can be deployed."""
    from kickoff.management.files import loading

    report = loading.check(paths, Clock().now())
    _finish(report, as_json, f"{_count(len(report.definitions), 'definition')} can be deployed.")


@command()
@_paths_argument
@click.option("--dry-run", is_flag=True, help="Say what would change, and replay live Python workflows.")
@click.option("--take-over", is_flag=True, help="Replace what files elsewhere define under the same names.")
@db_option
@json_option
def deploy(paths: tuple[str, ...], dry_run: bool, take_over: bool, db: str, as_json: bool) -> None:
    """Store definition files and folders. Schedules that are gone from them are paused."""
    try:
        engine = open_engine(db, create=not dry_run)
    except NotFound:
        # There is no database yet, and a dry run must leave none behind.
        scratch = click.get_current_context().with_resource(TemporaryDirectory())
        engine = open_engine(f"sqlite:///{scratch}/kickoff.db", create=True)
    report = engine.definitions.deploy(paths, dry_run=dry_run, take_over=take_over)
    changed = [it for it in report.definitions if it.change != "unchanged"]
    counts = Counter(it.change for it in report.definitions)
    summary = ", ".join(f"{count:,} {change}" for change, count in counts.items()) or "no definitions"
    lines = table((), [(it.change, it.kind, it.name, _short(it.file)) for it in changed])
    for it in (it for it in report.definitions if it.on_older_versions):
        count = _count(it.on_older_versions, "live instance")
        lines += f"\n{it.name} has {count} on older versions; `kickoff migrate {it.name}` moves those that can."
    _finish(report, as_json, f"{lines}\n{'Dry run, nothing stored' if dry_run else 'Deployed'}: {summary}.".lstrip())


@command()
@click.option("--kind", type=click.Choice(get_args(DefinitionKind)))
@json_option
@with_engine()
def definitions(engine: "Engine", kind: DefinitionKind | None, as_json: bool) -> None:
    """List the deployed processes, data services and data sources, and the files that failed to load."""
    found = engine.definitions.list(kind)
    rows = [(it.name, it.kind, it.version, it.created_at, it.source and _short(it.source)) for it in found]
    emit(as_json, {"items": found, "next": None}, table(("NAME", "KIND", "VERSION", "DEPLOYED", "FILE"), rows))
    _complain("error", engine.definitions.problems())


def _finish(report: Report, as_json: bool, text: str) -> None:
    if not as_json:
        _complain("warning", report.warnings)
        _complain("error", report.errors)
    failed = len({problem.file for problem in report.errors})
    if report.unmatched:
        lines = table((), [(it.instance, it.workflow, it.reason) for it in report.unmatched])
        text = f"{lines}\n{text} {_count(len(report.unmatched), 'live instance')} would not match the code."
    emit(as_json, report, f"{text} {_count(failed, 'file')} cannot be loaded." if failed else text)
    if failed or report.unmatched:
        click.get_current_context().exit(2)


def _complain(severity: str, problems: list[Problem]) -> None:
    for problem in problems:
        shown = problem.model_copy(update={"file": _short(problem.file), "message": f"{severity}: {problem.message}"})
        click.echo("".join(c if c.isprintable() else repr(c)[1:-1] for c in str(shown)), err=True)


def _short(file: str) -> str:
    return file.removeprefix(f"{Path.cwd()}/")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
