"""Processes written in YAML."""
