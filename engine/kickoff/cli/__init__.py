"""The `kickoff` command."""

import os
from importlib import import_module

import click

from kickoff.model.errors import KickoffError, StoreError, suggestion

# By section: each command's module, and its line in `kickoff --help`, which therefore imports none of them.
_COMMANDS = {
    "Run": {
        "serve": ("serve", "Run a node and the console."),
        "schedule": ("scheduling", "Create or update a schedule."),
        "edit": ("scheduling", "Change some of a schedule's fields."),
        "revert": ("control", "Give an edited schedule its file's fields again."),
        "start": ("scheduling", "Start an instance of a process."),
        "send": ("send", "Send a message to a process."),
        "call": ("call", "Call an operation of a data service."),
    },
    "Look": {
        "list": ("listing", "List schedules or instances."),
        "show": ("listing", "Show a schedule or an instance."),
        "history": ("listing", "List what has run and what was skipped."),
        "logs": ("logs", "Print what a run has logged and printed."),
        "steps": ("steps", "List an instance's calls, waits and receives."),
        "changes": ("listing", "List who changed a schedule, and how."),
        "messages": ("send", "List or drop the messages that are kept."),
        "why": ("insight", "Explain what a schedule did at a given time."),
        "status": ("insight", "Show the nodes, and what needs attention."),
        "pools": ("pools", "List, hold or change pools."),
        "next": ("scheduling", "Show the slots that a rule gives."),
        "simulate": ("simulate", "Play definitions over a date range, touching nothing."),
    },
    "Act": {
        "pause": ("control", "Hold schedules until they are resumed."),
        "run": ("control", "Run a schedule's activity now."),
        "backfill": ("control", "Run a range of past slots."),
        "backfills": ("repair", "Watch or cancel a schedule's backfills."),
        "stop": ("control", "Stop the current run, and keep the schedule."),
        "abort": ("repair", "End chains for good."),
        "delete": ("repair", "End a schedule, and free its name."),
    },
    "Repair": {
        "resume": ("repair", "Go on at the failed step, or after a pause."),
        "retry": ("repair", "Start a failed run anew."),
        "unrepaired": ("repair", "List a schedule's failed slots."),
        "dismiss": ("repair", "Leave failed runs as they are."),
        "migrate": ("repair", "Move live instances to the newest version."),
    },
    "Definitions": {
        "check": ("definitions", "Check definition files, with no database."),
        "deploy": ("definitions", "Store definition files."),
        "definitions": ("definitions", "List what is deployed."),
        "schema": ("tools", "Print the JSON Schema of definition files."),
    },
    "Administer": {
        "user": ("access", "Manage the console's users."),
        "token": ("access", "Manage API tokens."),
        "audit": ("access", "List who did what."),
        "db": ("db", "Upgrade or copy the database."),
        "completion": ("tools", "Print a shell's completion script."),
    },
}
_MODULES = {name: module for section in _COMMANDS.values() for name, (module, _) in section.items()}


class _Kickoff(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_MODULES]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing:
                return None
            raise click.UsageError(f"there is no command {cmd_name!r}{suggestion(cmd_name, _MODULES)}", ctx)
        members = vars(import_module(f"kickoff.cli.{_MODULES[cmd_name]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in _COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:11}", summary) for name, (_, summary) in section.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KickoffError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(1 if isinstance(error, StoreError) else 2)


@click.group(cls=_Kickoff, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="timer-kickoff", prog_name="kickoff")
@click.option("--db", hidden=True)
def main(db: str | None) -> None:
    """Kickoff, a durable workflow engine and job scheduler."""
    if db:
        os.environ["KICKOFF_DB"] = db  # `--db` may come before the command too
