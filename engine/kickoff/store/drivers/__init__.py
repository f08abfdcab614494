"""The servers' drivers, with a deadline for every answer, and with statements that travel together."""
