"""What `Engine` does, one subject to a module."""
