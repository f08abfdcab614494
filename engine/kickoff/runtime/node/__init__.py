"""A node: it claims instances, advances them, commits, and shows that it is alive."""
