"""Jinja expressions, in a sandbox."""
