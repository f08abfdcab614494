"""The activity `task`: users' Python code."""
