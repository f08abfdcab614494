"""Pools at work: calls join a line, nodes take permits from it, and give the places back."""
