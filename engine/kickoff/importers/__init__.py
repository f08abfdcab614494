"""Other schedulers' files, read as schedules."""
