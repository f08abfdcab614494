"""Messages to and from a process's partners."""
