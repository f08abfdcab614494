"""The activity tree and its interpreter. Pure: no I/O, no clock, no threads."""
