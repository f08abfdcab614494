"""Expressions and queries, bound to a process's variables."""
