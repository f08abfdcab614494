"""Data services: named SQL operations on users' own databases."""
