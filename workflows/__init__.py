"""The built-in process definitions."""
