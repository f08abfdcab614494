"""Alembic's entry point. `kickoff.store.schema` hands it a connection that holds the migration lock."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
