"""The Alembic history of Kickoff's tables."""
