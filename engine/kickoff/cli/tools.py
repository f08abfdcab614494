"""What editors and shells need."""

import click
from click.shell_completion import get_completion_class

from kickoff.cli.common import emit


@click.command()
def schema() -> None:
    """Print the JSON Schema of YAML definition files, for an editor."""
    from kickoff.management.files.json_schema import json_schema

    emit(True, json_schema(), "")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a completion script. For bash, put this in ~/.bashrc: eval "$(kickoff completion bash)" """
    if completer := get_completion_class(shell):
        click.echo(completer(context.find_root().command, {}, "kickoff", "_KICKOFF_COMPLETE").source())
