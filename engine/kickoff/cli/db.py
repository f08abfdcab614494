"""`kickoff db`."""

from typing import TYPE_CHECKING

import click

from kickoff.cli.common import emit, json_option, table, with_engine

if TYPE_CHECKING:
    from kickoff.engine import Engine


@click.group()
def db() -> None:
    """Upgrade or copy the database."""


@db.command()
@with_engine(create=True)
def upgrade(engine: "Engine") -> None:
    """Create the tables, or bring them up to date. Every other command does this too."""
    click.echo(f"{engine.core.database.address} is up to date (schema {engine.maintenance.schema_revision}).")


@db.command()
@click.argument("url")
@json_option
@with_engine()
def copy(engine: "Engine", url: str, as_json: bool) -> None:
    """Copy everything into the empty database at URL. Stop the nodes first."""
    counts = engine.maintenance.copy_to(url)
    advice = "Start nodes on the copy only: with nodes on both databases, everything would run twice."
    emit(as_json, counts, f"{table(('TABLE', 'ROWS'), counts.items())}\n{advice}")
