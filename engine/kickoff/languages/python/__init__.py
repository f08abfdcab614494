"""Workflows and jobs that are plain Python functions."""
